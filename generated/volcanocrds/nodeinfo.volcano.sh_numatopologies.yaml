---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: numatopologies.nodeinfo.volcano.sh
spec:
  group: nodeinfo.volcano.sh
  names:
    kind: Numatopology
    listKind: NumatopologyList
    plural: numatopologies
    shortNames:
    - numatopo
    singular: numatopology
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              cpuDetail:
                additionalProperties:
                  properties:
                    core:
                      minimum: 0
                      type: integer
                    numa:
                      minimum: 0
                      type: integer
                    socket:
                      minimum: 0
                      type: integer
                  type: object
                type: object
              numares:
                additionalProperties:
                  properties:
                    allocatable:
                      type: string
                    capacity:
                      type: integer
                  type: object
                type: object
              policies:
                additionalProperties:
                  type: string
                type: object
              resReserved:
                additionalProperties:
                  type: string
                type: object
            type: object
        type: object
    served: true
    storage: true
