type: object
properties:
  status: {type: object, x-kubernetes-preserve-unknown-fields: true}
  spec:
    type: object
    properties:
      size: {type: integer}
      mode: {type: string, default: auto}
      cpu: {type: string}
      enabled: {type: boolean}
      args: {type: array, items: {type: string}}
      tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}
      atomicMap: {type: object, x-kubernetes-map-type: atomic, additionalProperties: {type: string}}
      granularMap: {type: object, additionalProperties: {type: string}}
      defaulted: {type: object, properties: {level: {type: integer, default: 3}}}
      free: {type: object, x-kubernetes-preserve-unknown-fields: true}
      rules:
        type: array
        x-kubernetes-list-type: map
        x-kubernetes-list-map-keys: [id, weight]
        items:
          type: object
          required: [id]
          properties:
            id: {x-kubernetes-int-or-string: true}
            weight: {type: number, default: 1}
            value: {type: string}
            note: {type: string}
