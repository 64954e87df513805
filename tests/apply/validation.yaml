# Updates of the objects in kinds.yaml. `before` and `change` are merge patches, in which `pod` stands for the pod spec
# and `container` for its container. `error` is the rule and the end of its path; without one, the write is accepted.

# One of several fields
- kind: Deployment
  change: {container: {env: [{name: A, value: x, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}}
  error: OneOf env[name="A"]
- kind: Deployment
  change: {container: {env: [{name: A, value: '', valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}}
- kind: Deployment
  change: {container: {env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}, secretKeyRef: {name: s, key: k}}}]}}
  error: OneOf .valueFrom
- kind: Deployment
  change: {container: {env: [{name: A, valueFrom: {configMapKeyRef: {name: c, key: k}, resourceFieldRef: {resource: limits.cpu}}}]}}
  error: OneOf .valueFrom
- {kind: Deployment, change: {container: {env: [{name: A, valueFrom: {}}]}}, error: Required .valueFrom}
- kind: Deployment
  change: {container: {envFrom: [{configMapRef: {name: c}, secretRef: {name: s}}]}}
  error: OneOf envFrom[0]
- {kind: Deployment, change: {container: {envFrom: [{configMapRef: {name: c}}, {secretRef: {name: s}}]}}}
- kind: Deployment
  change: {container: {livenessProbe: {httpGet: {port: 80}, tcpSocket: {port: 80}}}}
  error: OneOf .livenessProbe
- kind: Deployment
  change: {container: {startupProbe: {exec: {command: [x]}, grpc: {port: 80}}}}
  error: OneOf .startupProbe
- kind: Deployment
  change: {container: {readinessProbe: {periodSeconds: 5}}}
  error: Required .readinessProbe
- {kind: Deployment, change: {container: {readinessProbe: {grpc: {port: 80}}}}}
- kind: Deployment
  change: {container: {lifecycle: {preStop: {exec: {command: [x]}, sleep: {seconds: 1}}}}}
  error: OneOf .preStop
- kind: Deployment
  change: {container: {lifecycle: {postStart: {httpGet: {port: 80}, tcpSocket: {port: 80}}}}}
  error: OneOf .postStart
- {kind: Deployment, change: {container: {lifecycle: {preStop: {}}}}, error: Required .preStop}
- {kind: Deployment, change: {container: {lifecycle: {preStop: {sleep: {seconds: 1}}}}}}
- {kind: Deployment, change: {container: {image: null}}, error: 'Required containers[name="web"]'}
- {kind: Deployment, change: {pod: {containers: []}}, error: Required .template.spec}
- kind: Deployment
  change: {pod: {volumes: [{name: v, emptyDir: {}, configMap: {name: c}}]}}
  error: OneOf volumes[name="v"]
- kind: Deployment
  change: {pod: {volumes: [{name: v, hostPath: {path: /a}, persistentVolumeClaim: {claimName: c}}]}}
  error: OneOf volumes[name="v"]
- {kind: Deployment, change: {pod: {volumes: [{name: v}]}}}
- kind: Deployment
  change: {pod: {volumes: [{name: v, projected: {sources: [{secret: {name: s}, configMap: {name: c}}]}}]}}
  error: OneOf sources[0]
- kind: Deployment
  change: {pod: {volumes: [{name: v, projected: {sources: [{secret: {name: s}}, {configMap: {name: c}}]}}]}}
- kind: Deployment
  change: {pod: {volumes: [{name: v, downwardAPI: {items: [{path: p, fieldRef: {fieldPath: metadata.name}, resourceFieldRef: {containerName: web, resource: limits.cpu}}]}}]}}
  error: OneOf items[0]
- kind: Deployment
  change: {pod: {volumes: [{name: v, downwardAPI: {items: [{path: p, fieldRef: {fieldPath: metadata.name}}]}}]}}
- kind: Deployment
  before: {pod: {volumes: [{name: v}]}}
  change: {container: {volumeMounts: [{name: v, mountPath: /a, subPath: a, subPathExpr: b}]}}
  error: OneOf [mountPath="/a"]
- {kind: PodDisruptionBudget, change: {spec: {maxUnavailable: 0}}, error: OneOf .spec}
- {kind: PodDisruptionBudget, change: {spec: {maxUnavailable: 0, minAvailable: null}}}
- kind: Ingress
  change: {spec: {defaultBackend: {resource: {kind: Bucket, name: b}}}}
  error: OneOf .defaultBackend
- {kind: Ingress, change: {spec: {defaultBackend: {service: {port: {name: http}}}}}, error: OneOf .port}
- {kind: Ingress, change: {spec: {defaultBackend: {service: {port: {name: http, number: 0}}}}}}

# A field that another rules out
- {kind: Deployment, change: {spec: {strategy: {type: Recreate}}}, error: RuledOut .strategy}
- {kind: Deployment, change: {spec: {strategy: {type: Recreate, rollingUpdate: null}}}}
- {kind: StatefulSet, change: {spec: {updateStrategy: {type: OnDelete}}}, error: RuledOut .updateStrategy}
- {kind: StatefulSet, change: {spec: {updateStrategy: {type: OnDelete, rollingUpdate: null}}}}
- {kind: DaemonSet, change: {spec: {updateStrategy: {type: OnDelete}}}}
- kind: Deployment
  change: {container: {securityContext: {seccompProfile: {type: RuntimeDefault, localhostProfile: p}}}}
  error: RuledOut .seccompProfile
- kind: Deployment
  change: {container: {securityContext: {seccompProfile: {type: Localhost, localhostProfile: p}}}}
- kind: Deployment
  change: {container: {securityContext: {privileged: true, allowPrivilegeEscalation: false}}}
  error: RuledOut .securityContext
- kind: Deployment
  change: {container: {securityContext: {privileged: false, allowPrivilegeEscalation: false}}}
- {kind: Service, change: {spec: {ports: [{port: 80, nodePort: 30001}]}}, error: RuledOut .spec}
- {kind: Service, before: {spec: {type: NodePort}}, change: {spec: {type: ClusterIP}}}
- kind: Service
  before: {spec: {type: LoadBalancer, loadBalancerClass: example.com/a}}
  change: {spec: {type: ClusterIP}}
- kind: Service
  before: {spec: {type: LoadBalancer}}
  change: {spec: {type: ClusterIP, allocateLoadBalancerNodePorts: false}}
  error: RuledOut .spec
- {kind: Service, change: {spec: {loadBalancerClass: example.com/a}}, error: RuledOut .spec}
- kind: Service
  before: {spec: {type: LoadBalancer, loadBalancerSourceRanges: [192.0.2.0/24]}}
  change: {spec: {type: ClusterIP}}
  error: RuledOut .spec
- {kind: Service, change: {spec: {type: ExternalName, externalName: example.com}}}
- kind: Service
  change: {spec: {type: ExternalName, externalName: example.com, clusterIP: None, clusterIPs: [None]}}
  error: RuledOut .spec

# Duplicates
- kind: Service
  change: {spec: {ports: [{name: http, port: 80}, {name: http, port: 81}]}}
  error: DuplicateName .ports
- kind: Service
  change: {spec: {ports: [{name: a, port: 80}, {name: b, port: 80}]}}
  error: DuplicateValue .ports
- {kind: Service, change: {spec: {ports: [{name: a, port: 80}, {name: b, port: 80, protocol: UDP}]}}}
- kind: Service
  before: {spec: {type: NodePort}}
  change: {spec: {ports: [{name: a, port: 80, nodePort: 30002}, {name: b, port: 81, nodePort: 30002}]}}
  error: DuplicateValue .ports
- kind: Service
  before: {spec: {type: NodePort}}
  change: {spec: {ports: [{name: a, port: 80, nodePort: 30002}, {name: b, port: 80, nodePort: 30002, protocol: UDP}]}}
- {kind: Service, change: {spec: {ports: [{name: http, port: 80}, {port: 81}]}}, error: UnnamedPorts .ports}
- {kind: Service, change: {spec: {ports: [{port: 81}]}}}
- {kind: Service, change: {spec: {ports: null}}, error: Required .spec}
- {kind: Service, before: {spec: {clusterIP: None}}, change: {spec: {ports: null}}}
- kind: Deployment
  change: {container: {ports: [{name: a, containerPort: 80}, {name: a, containerPort: 81}]}}
  error: DuplicateName .ports
- {kind: Deployment, change: {container: {ports: [{containerPort: 80}, {containerPort: 80}]}}}
- kind: Deployment
  change: {container: {ports: [{containerPort: 80, hostPort: 80}, {containerPort: 81, hostPort: 80}]}}
  error: DuplicateValue .ports
- kind: Deployment
  change: {container: {ports: [{containerPort: 80, hostPort: 80}, {containerPort: 81, hostPort: 80, protocol: UDP}]}}
- kind: Deployment
  change: {pod: {initContainers: [{name: i, image: i, ports: [{containerPort: 80, hostPort: 80}, {containerPort: 81, hostPort: 80}]}]}}
  error: DuplicateValue .ports
- {kind: Deployment, change: {container: {env: [{name: A}, {name: A}]}}}
- kind: Deployment
  change: {pod: {initContainers: [{name: web, image: i}]}}
  error: DuplicateName .template.spec
- {kind: Deployment, change: {pod: {volumes: [{name: v}, {name: v}]}}, error: DuplicateName .volumes}
- kind: Deployment
  before: {pod: {volumes: [{name: v}]}}
  change: {container: {volumeMounts: [{name: v, mountPath: /a}, {name: v, mountPath: /a}]}}
  error: DuplicateValue .volumeMounts
- kind: Deployment
  before: {pod: {volumes: [{name: v}]}}
  change: {container: {volumeMounts: [{name: v, mountPath: /a}, {name: v, mountPath: /b}]}}
- kind: Deployment
  change: {pod: {topologySpreadConstraints: [{topologyKey: z, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}, {topologyKey: z, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]}}
  error: DuplicateValue .topologySpreadConstraints
- kind: Deployment
  change: {pod: {topologySpreadConstraints: [{topologyKey: z, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}, {topologyKey: z, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}]}}

# Parts that must agree
- kind: Deployment
  change: {container: {volumeMounts: [{name: v, mountPath: /a}]}}
  error: MissingVolume [mountPath="/a"]
- kind: DaemonSet
  change: {container: {volumeMounts: [{name: v, mountPath: /a}]}}
  error: MissingVolume [mountPath="/a"]
- kind: StatefulSet
  change: {container: {volumeMounts: [{name: v, mountPath: /a}]}}
  error: MissingVolume [mountPath="/a"]
- kind: StatefulSet
  before: {spec: {volumeClaimTemplates: [{metadata: {name: v}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}
  change: {container: {volumeMounts: [{name: v, mountPath: /a}]}}
- {kind: StatefulSet, change: {container: {livenessProbe: {}}}, error: Required .livenessProbe}
- kind: Deployment
  change: {spec: {template: {metadata: {labels: {app: other}}}}}
  error: SelectorMismatch .spec
- kind: DaemonSet
  change: {spec: {template: {metadata: {labels: {app: other}}}}}
  error: SelectorMismatch .spec
- kind: ReplicaSet
  change: {spec: {template: {metadata: {labels: {app: other}}}}}
  error: SelectorMismatch .spec
- kind: StatefulSet
  change: {spec: {template: {metadata: {labels: {app: other}}}}}
  error: SelectorMismatch .spec
- {kind: Deployment, change: {spec: {template: {metadata: {labels: {more: x}}}}}}
- kind: Deployment
  before: {spec: {selector: {matchExpressions: [{key: tier, operator: NotIn, values: [db]}]}}}
  change: {spec: {template: {metadata: {labels: {tier: db}}}}}
  error: SelectorMismatch .spec
- kind: Deployment
  before: {spec: {selector: {matchExpressions: [{key: tier, operator: NotIn, values: [db]}]}}}
  change: {spec: {template: {metadata: {labels: {tier: web}}}}}
- kind: Deployment
  change: {container: {resources: {requests: {memory: 1Gi}, limits: {memory: 1G}}}}
  error: AboveLimit .resources
- {kind: Deployment, change: {container: {resources: {requests: {memory: 1Gi}, limits: {memory: 1024Mi}}}}}
- {kind: HorizontalPodAutoscaler, change: {spec: {minReplicas: 4}}, error: AboveLimit .spec}
- {kind: HorizontalPodAutoscaler, change: {spec: {minReplicas: 3}}}

# Other kinds with a pod template
- {kind: StatefulSet, change: {pod: {volumes: [{name: v}, {name: v}]}}, error: DuplicateName .volumes}
- kind: StatefulSet
  change: {pod: {volumes: [{name: v, emptyDir: {}, secret: {secretName: s}}]}}
  error: OneOf volumes[name="v"]
- {kind: StatefulSet, change: {container: {image: null}}, error: 'Required containers[name="web"]'}
- kind: CronJob
  change:
    spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: c, image: i, volumeMounts: [{name: v, mountPath: /a}]}]}}}}}
  error: MissingVolume [mountPath="/a"]
- {kind: CronJob, change: {spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: c, image: i}]}}}}}}}

# Immutable fields
- kind: Deployment
  change: {spec: {selector: {matchExpressions: [{key: app, operator: Exists}]}}}
  error: Immutable .selector
- kind: DaemonSet
  change: {spec: {selector: {matchExpressions: [{key: app, operator: Exists}]}}}
  error: Immutable .selector
- kind: ReplicaSet
  change: {spec: {selector: {matchExpressions: [{key: app, operator: Exists}]}}}
  error: Immutable .selector
- kind: StatefulSet
  change: {spec: {selector: {matchExpressions: [{key: app, operator: Exists}]}}}
  error: Immutable .selector
- {kind: StatefulSet, change: {spec: {serviceName: other}}, error: Immutable .serviceName}
- {kind: StatefulSet, change: {spec: {podManagementPolicy: Parallel}}, error: Immutable .podManagementPolicy}
- kind: StatefulSet
  before: {spec: {volumeClaimTemplates: [{metadata: {name: v}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}
  change: {spec: {volumeClaimTemplates: [{metadata: {name: v}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}]}}
  error: Immutable .volumeClaimTemplates
- kind: StatefulSet
  before: {spec: {volumeClaimTemplates: [{metadata: {name: v}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}
  change: {spec: {volumeClaimTemplates: [{metadata: {name: v}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}]}}
- {kind: StatefulSet, change: {spec: {replicas: 0, minReadySeconds: 1}, container: {image: other}}}
- {kind: Job, change: {container: {image: other}}, error: Immutable .image}
- {kind: Job, change: {spec: {completions: 2}}, error: Immutable .completions}
- {kind: Job, change: {spec: {completionMode: Indexed}}, error: Immutable .completionMode}
- {kind: Job, change: {spec: {parallelism: 2, backoffLimit: 1}}}
- {kind: Job, before: {spec: {completionMode: Indexed}}, change: {spec: {completions: 2, parallelism: 2}}}
- {kind: Job, before: {spec: {suspend: true}}, change: {pod: {nodeSelector: {a: b}}}}
- {kind: Pod, change: {container: {env: [{name: Q, value: x}]}}, error: Immutable .env}
- {kind: Pod, change: {container: {resources: {requests: {cpu: 1}}}}, error: Immutable .requests}
- {kind: Pod, change: {pod: {nodeSelector: {a: b}}}, error: Immutable .nodeSelector}
- {kind: Pod, before: {pod: {schedulingGates: [{name: g}]}}, change: {pod: {nodeSelector: {a: b}}}}
- kind: Pod
  change: {container: {image: 'web:2'}, pod: {activeDeadlineSeconds: 900}, metadata: {labels: {a: b}}}
- kind: Pod
  change: {pod: {priority: null, preemptionPolicy: null, enableServiceLinks: null, dnsPolicy: null}}
- kind: Service
  before: {spec: {clusterIP: None}}
  change: {spec: {clusterIP: 10.0.0.9}}
  error: Immutable .clusterIP
- {kind: Service, before: {spec: {clusterIP: None}}, change: {spec: {clusterIP: '', clusterIPs: null}}}
- {kind: ConfigMap, before: {immutable: true}, change: {data: {a: two}}, error: Immutable .data.a}
- {kind: ConfigMap, before: {immutable: true}, change: {binaryData: {b: b25l}}, error: Immutable .binaryData}
- {kind: ConfigMap, before: {immutable: true}, change: {immutable: false}, error: Immutable .immutable}
- {kind: ConfigMap, before: {immutable: true}, change: {metadata: {labels: {a: b}}}}
- {kind: ConfigMap, change: {data: {a: two}, immutable: true}}
- {kind: Secret, change: {type: example.com/other}, error: Immutable .type}
- {kind: Secret, before: {immutable: true}, change: {stringData: {a: two}}, error: Immutable .data.a}
- {kind: Secret, before: {immutable: true}, change: {immutable: null}, error: Immutable .immutable}
- {kind: Secret, before: {immutable: true}, change: {stringData: {a: one}, type: null}}
- {kind: PersistentVolumeClaim, change: {spec: {accessModes: [ReadWriteMany]}}, error: Immutable .accessModes}
- {kind: PersistentVolumeClaim, change: {spec: {volumeMode: Block}}, error: Immutable .volumeMode}
- {kind: PersistentVolumeClaim, change: {spec: {selector: {matchLabels: {a: b}}}}, error: Immutable .selector}
- kind: PersistentVolumeClaim
  before: {spec: {volumeName: absent}}
  change: {spec: {volumeName: ''}}
  error: Immutable .volumeName
- {kind: PersistentVolumeClaim, change: {spec: {volumeName: absent}}}
- kind: PersistentVolumeClaim
  before: {spec: {storageClassName: a}}
  change: {spec: {storageClassName: b}}
  error: Immutable .storageClassName
- {kind: PersistentVolumeClaim, change: {spec: {storageClassName: b}}}
- {kind: PersistentVolume, change: {spec: {hostPath: {path: /b}}}, error: Immutable .path}
- kind: PersistentVolume
  before: {spec: {hostPath: null, nfs: {server: example.com, path: /a}}}
  change: {spec: {nfs: {path: /b}}}
  error: Immutable .path
- {kind: PersistentVolume, change: {spec: {volumeMode: Block}}, error: Immutable .volumeMode}
- {kind: PersistentVolume, change: {spec: {capacity: {storage: 2Mi}}}}
- {kind: RoleBinding, change: {roleRef: {name: other}}, error: Immutable .roleRef}
- {kind: ClusterRoleBinding, change: {roleRef: {name: other}}, error: Immutable .roleRef}
- {kind: RoleBinding, change: {roleRef: {apiGroup: ''}, subjects: [{kind: User, name: u}]}}
- {kind: EndpointSlice, change: {addressType: IPv6}, error: Immutable .addressType}
- {kind: IngressClass, change: {spec: {controller: example.com/b}}, error: Immutable .controller}
- {kind: RuntimeClass, change: {handler: b}, error: Immutable .handler}
- {kind: PriorityClass, change: {value: 2}, error: Immutable .value}
- {kind: PriorityClass, change: {preemptionPolicy: Never}, error: Immutable .preemptionPolicy}
- {kind: PriorityClass, change: {description: other}}
- {kind: CSIDriver, change: {spec: {attachRequired: false}}, error: Immutable .attachRequired}
- kind: CSIDriver
  change: {spec: {volumeLifecycleModes: [Persistent, Ephemeral]}}
  error: Immutable [="Ephemeral"]
- {kind: CSIDriver, change: {spec: {requiresRepublish: true}}}
- {kind: StorageClass, change: {parameters: {a: b}}, error: Immutable .parameters}
- {kind: StorageClass, change: {provisioner: example.com/b}, error: Immutable .provisioner}
- {kind: StorageClass, change: {reclaimPolicy: Retain}, error: Immutable .reclaimPolicy}
- {kind: StorageClass, change: {volumeBindingMode: WaitForFirstConsumer}, error: Immutable .volumeBindingMode}
- {kind: StorageClass, change: {allowVolumeExpansion: true}}
- {kind: VolumeAttributesClass, change: {parameters: {a: two}}, error: Immutable .parameters.a}
- {kind: VolumeAttributesClass, change: {driverName: b.example.com}, error: Immutable .driverName}
- {kind: Node, before: {spec: {providerID: "a://1"}}, change: {spec: {providerID: "a://2"}}, error: Immutable .providerID}
- {kind: Node, change: {spec: {providerID: "a://1"}}}
- {kind: ResourceQuota, change: {spec: {scopes: [BestEffort]}}, error: Immutable .scopes}
- {kind: ResourceQuota, change: {spec: {hard: {pods: "2000"}}}}
- {kind: PersistentVolumeClaim, change: {spec: {resources: {limits: {storage: 2Gi}}}}, error: Immutable .limits}
- kind: PersistentVolumeClaim
  change: {spec: {dataSource: {kind: PersistentVolumeClaim, name: other}}}
  error: Immutable .dataSource
- kind: PersistentVolume
  before: {spec: {hostPath: null, csi: {driver: a.example.com, volumeHandle: one}}}
  change: {spec: {csi: {volumeHandle: two}}}
  error: Immutable .volumeHandle
- kind: PersistentVolume
  before: {spec: {hostPath: null, csi: {driver: a.example.com, volumeHandle: one}}}
  change: {spec: {csi: {controllerExpandSecretRef: {name: a, namespace: a}}}}
- kind: PersistentVolume
  before: {spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}]}}}}
  change: {spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: b, operator: Exists}]}]}}}}
  error: Immutable .required
- kind: PersistentVolume
  change: {spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: b, operator: Exists}]}]}}}}
- {kind: Job, before: {spec: {suspend: true}}, change: {container: {image: other}}, error: Immutable .image}
- {kind: Job, change: {spec: {managedBy: example.com/a}}, error: Immutable .managedBy}
- kind: Job
  change: {spec: {podReplacementPolicy: Failed, podFailurePolicy: {rules: [{action: Ignore, onExitCodes: {operator: In, values: [1]}}]}}}
  error: Immutable .podFailurePolicy

# Fields that change only in some ways
- {kind: Job, before: {spec: {completionMode: Indexed}}, change: {spec: {completions: 2}}, error: RuledOut .spec}
- kind: Pod
  before: {pod: {activeDeadlineSeconds: 900}}
  change: {pod: {activeDeadlineSeconds: 901}}
  error: OneWay(Increase) .activeDeadlineSeconds
- kind: Pod
  before: {pod: {activeDeadlineSeconds: 900}}
  change: {pod: {activeDeadlineSeconds: null}}
  error: OneWay(Removal) .activeDeadlineSeconds
- {kind: Pod, before: {pod: {activeDeadlineSeconds: 900}}, change: {pod: {activeDeadlineSeconds: 899}}}
- kind: Pod
  before: {pod: {tolerations: [{key: a, operator: Exists}]}}
  change: {pod: {tolerations: [{key: b, operator: Exists}]}}
  error: OneWay(Removal) .tolerations
- kind: Pod
  before: {pod: {tolerations: [{key: a, operator: Exists}]}}
  change: {pod: {tolerations: [{key: a, operator: Exists}, {key: b, operator: Exists}]}}
- {kind: Pod, change: {pod: {schedulingGates: [{name: g}]}}, error: OneWay(Addition) .schedulingGates}
- {kind: Pod, before: {pod: {schedulingGates: [{name: g}]}}, change: {pod: {schedulingGates: null}}}
- kind: Service
  before: {spec: {type: LoadBalancer}}
  change: {spec: {loadBalancerClass: example.com/a}}
  error: Immutable .loadBalancerClass
- {kind: Service, change: {spec: {type: LoadBalancer, loadBalancerClass: example.com/a}}}
- kind: Service
  before: {spec: {type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 30061}}
  change: {spec: {healthCheckNodePort: 30062}}
  error: Immutable .healthCheckNodePort
- kind: Deployment
  change: {spec: {strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 0%}}}}
  error: RuledOut .rollingUpdate
- {kind: Deployment, change: {spec: {strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}}}}
- {kind: Deployment, change: {spec: {minReadySeconds: 600}}, error: RuledOut .spec}
- {kind: Deployment, change: {spec: {minReadySeconds: 599}}}
