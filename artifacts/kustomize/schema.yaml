# With this schema, a patch merges the lists in a pod template by name. Without it, the patch replaces them.
definitions:
  AscendJob:
    type: object
    x-kubernetes-group-version-kind:
    - {group: mindxdl.gitee.com, version: v1, kind: AscendJob}
    properties:
      spec:
        type: object
        properties:
          replicaSpecs:
            type: object
            additionalProperties:
              type: object
              properties:
                template:
                  $ref: '#/definitions/io.k8s.api.core.v1.PodTemplateSpec'
