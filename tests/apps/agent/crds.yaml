apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: checks.agent.example.com}
spec:
  group: agent.example.com
  scope: Namespaced
  names: {kind: Check, plural: checks}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              interval: {type: string}
              enabled: {type: boolean}
              retries: {type: integer, default: 3}
              arguments: {type: array, items: {type: string}}
              labels: {type: object, additionalProperties: {type: string}}
              targets:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name]
                  properties:
                    name: {type: string}
                    port: {type: integer}
                    scheme: {type: string, default: http}
