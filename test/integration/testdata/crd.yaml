# Stands in for Ascend Operator's CRD: its names, subresource and fields. Of pod templates, only init
# containers are spelled out, and in part.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ascendjobs.mindxdl.gitee.com
spec:
  group: mindxdl.gitee.com
  scope: Namespaced
  names: {kind: AscendJob, listKind: AscendJobList, plural: ascendjobs, singular: ascendjob, shortNames: [acjob]}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [replicaSpecs]
            properties:
              schedulerName: {type: string}
              successPolicy: {type: string}
              replicaSpecs:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    replicas: {type: integer, format: int32}
                    restartPolicy: {type: string}
                    template:
                      type: object
                      properties:
                        metadata: {type: object, x-kubernetes-preserve-unknown-fields: true}
                        spec:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            initContainers:
                              type: array
                              items:
                                type: object
                                properties: {name: {type: string}, image: {type: string}, resources: {type: object}}
              runPolicy:
                type: object
                properties:
                  activeDeadlineSeconds: {type: integer, format: int64}
                  backoffLimit: {type: integer, format: int32}
                  cleanPodPolicy: {type: string}
                  ttlSecondsAfterFinished: {type: integer, format: int32}
                  schedulingPolicy:
                    type: object
                    properties:
                      minAvailable: {type: integer, format: int32}
                      priorityClass: {type: string}
                      queue: {type: string}
                      minResources: {type: object, additionalProperties: {x-kubernetes-int-or-string: true}}
          status:
            type: object
            required: [conditions, replicaStatuses]
            properties:
              startTime: {type: string, format: date-time}
              completionTime: {type: string, format: date-time}
              lastReconcileTime: {type: string, format: date-time}
              conditions:
                type: array
                items:
                  type: object
                  required: [type, status]
                  properties:
                    type: {type: string}
                    status: {type: string}
                    reason: {type: string}
                    message: {type: string}
                    lastUpdateTime: {type: string, format: date-time}
                    lastTransitionTime: {type: string, format: date-time}
              replicaStatuses:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    active: {type: integer, format: int32}
                    succeeded: {type: integer, format: int32}
                    failed: {type: integer, format: int32}
