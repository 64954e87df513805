# Manifests in the spellings that people use and the server rewrites.
apiVersion: apps/v1
kind: Deployment
metadata: {name: a, creationTimestamp: null, labels: {}, annotations: null}
spec:
  paused: false
  minReadySeconds: 0
  replicas: null
  strategy: {}
  selector: {matchLabels: {app: a}, matchExpressions: []}
  template: &pod
    metadata: {creationTimestamp: null, labels: {app: a}}
    spec: &pod-spec
      hostNetwork: false
      serviceAccount: default
      dnsPolicy: ""
      tolerations: []
      nodeSelector: {}
      imagePullSecrets: [{}]
      containers:
      - name: app
        image: app
        args: []
        ports: [{containerPort: 80, protocol: "", hostPort: 0}, {containerPort: 53}]
        env:
        - {name: EMPTY, value: ""}
        - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
        resources: {requests: {cpu: 0.5, memory: 1024Mi, ephemeral-storage: 1.5Gi}, limits: {cpu: 1, memory: 2e9}}
        readinessProbe: {httpGet: {port: 80}, initialDelaySeconds: 0, periodSeconds: 0}
        volumeMounts: [{name: tmp, mountPath: /tmp, readOnly: false}]
      - {name: tiny, image: "app:1", resources: {requests: {cpu: "0.0001"}}, securityContext: {}}
      volumes:
      - {name: tmp}
      - {name: config, configMap: {name: a, defaultMode: 0644}}
      - {name: info, downwardAPI: {items: [{path: a, fieldRef: {fieldPath: metadata.name}}]}}
      - {name: token, projected: {sources: [{serviceAccountToken: {path: token}}]}}
status: {replicas: 7}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: a}
spec:
  serviceName: a
  replicas: 0
  selector: {matchLabels: {app: b}}
  template: {metadata: {labels: {app: b}}, spec: {containers: [{name: app, image: app}]}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: a}
spec:
  selector: {matchLabels: {app: c}}
  updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  template: {metadata: {labels: {app: c}}, spec: {containers: [{name: app, image: app}], tolerations: [{operator: Exists, effect: ""}]}}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: a}
spec: {replicas: 0, selector: {matchLabels: {app: d}}, template: {metadata: {labels: {app: d}}, spec: {containers: [{name: app, image: app}]}}}
---
apiVersion: v1
kind: ReplicationController
metadata: {name: a}
spec: {replicas: 0, selector: {}, template: {metadata: {labels: {app: e}}, spec: {containers: [{name: app, image: app}]}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: a}
spec: {suspend: true, backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: a}
spec:
  schedule: "0 0 1 1 *"
  concurrencyPolicy: ""
  jobTemplate: {metadata: {}, spec: {template: {metadata: {}, spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}}
---
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  tolerations: [{key: mine, operator: Exists}]
  containers: [{name: app, image: app, resources: {limits: {cpu: 1000m}}}]
---
apiVersion: v1
kind: Service
metadata: {name: a}
spec: {type: NodePort, clusterIP: "", externalIPs: [], selector: {app: a}, ports: [{port: 80, nodePort: 0, targetPort: 0, name: ""}]}
---
apiVersion: v1
kind: Endpoints
metadata: {name: manual}
subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 80}]}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: a}
data: {empty: "", nothing: null, file: "a\nb\n"}
binaryData: {wrapped: "aGVs\nbG8="}
---
apiVersion: v1
kind: Secret
metadata: {name: a}
type: ""
data: {both: b2xk, wrapped: "aGVs\nbG8=\n"}
stringData: {both: new, empty: ""}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: a}
automountServiceAccountToken: false
secrets: []
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: a}
spec: {accessModes: [ReadWriteOnce], storageClassName: "", volumeName: "", resources: {requests: {storage: 0.5Gi}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: untouched, namespace: untouched}
spec: {accessModes: [ReadWriteOnce], storageClassName: "", capacity: {storage: 2048Mi}, hostPath: {path: /tmp}}
---
apiVersion: v1
kind: LimitRange
metadata: {name: a}
spec: {limits: [{type: Container, max: {cpu: 4000m, memory: 8192Mi}}]}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: a}
spec: {hard: {count/jobs.batch: 1000, requests.storage: 1024Gi}}
---
apiVersion: v1
kind: Namespace
metadata: {name: untouched}
spec: {}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: a}
spec: {tls: [], rules: [{host: "", http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: a, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: a}
spec: {podSelector: {}, egress: [], ingress: [{from: [{namespaceSelector: {matchLabels: {}}}], ports: [{port: 80}]}, {}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: a}
spec: {maxUnavailable: 0, selector: {}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: a}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: absent}
  maxReplicas: 3
  behavior: {scaleDown: {stabilizationWindowSeconds: 0}}
  metrics: [{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 0.5Gi}}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: a}
rules: [{apiGroups: [""], resources: [pods], verbs: [get], resourceNames: []}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: a}
roleRef: {apiGroup: "", kind: Role, name: a}
subjects: [{kind: User, name: someone}, {kind: ServiceAccount, name: a, apiGroup: ""}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: untouched}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}}]}
rules: []
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: untouched}
provisioner: example.com/none
parameters: {}
allowVolumeExpansion: false
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: untouched}
value: 0
globalDefault: false
description: ""
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: a}
spec: {renewTime: "2024-01-01T02:00:00.000000+02:00"}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.untouched.example.com}
spec:
  group: untouched.example.com
  scope: Namespaced
  preserveUnknownFields: false
  names: {plural: things, kind: Thing}
  versions:
  - name: v1
    served: true
    storage: true
    deprecated: false
    schema: {openAPIV3Schema: {type: object, required: [], properties: {spec: {type: object, nullable: false, properties: {size: {type: integer, minimum: 0, default: 0}}}}}}
