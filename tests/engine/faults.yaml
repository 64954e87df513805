# Updates of the objects in kinds.yaml. `before` and `change` are merge patches, in which `pod` stands for the pod spec
# and `container` for its container. `fault` is the rule and the end of its path; without one, the write is accepted.

# One of several fields
- kind: Deployment
  change: {container: {env: [{name: A, value: x, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}}
  fault: OneOf env[name="A"]
- kind: Deployment
  change: {container: {env: [{name: A, value: '', valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}}
- kind: Deployment
  change: {container: {env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}, secretKeyRef: {name: s, key: k}}}]}}
  fault: OneOf .valueFrom
- kind: Deployment
  change: {container: {env: [{name: A, valueFrom: {configMapKeyRef: {name: c, key: k}, resourceFieldRef: {resource: limits.cpu}}}]}}
  fault: OneOf .valueFrom
- {kind: Deployment, change: {container: {env: [{name: A, valueFrom: {}}]}}, fault: Required .valueFrom}
- kind: Deployment
  change: {container: {envFrom: [{configMapRef: {name: c}, secretRef: {name: s}}]}}
  fault: OneOf envFrom[0]
- {kind: Deployment, change: {container: {envFrom: [{configMapRef: {name: c}}, {secretRef: {name: s}}]}}}
- kind: Deployment
  change: {container: {livenessProbe: {httpGet: {port: 80}, tcpSocket: {port: 80}}}}
  fault: OneOf .livenessProbe
- kind: Deployment
  change: {container: {startupProbe: {exec: {command: [x]}, grpc: {port: 80}}}}
  fault: OneOf .startupProbe
- kind: Deployment
  change: {container: {readinessProbe: {periodSeconds: 5}}}
  fault: Required .readinessProbe
- {kind: Deployment, change: {container: {readinessProbe: {grpc: {port: 80}}}}}
- kind: Deployment
  change: {container: {lifecycle: {preStop: {exec: {command: [x]}, sleep: {seconds: 1}}}}}
  fault: OneOf .preStop
- kind: Deployment
  change: {container: {lifecycle: {postStart: {httpGet: {port: 80}, tcpSocket: {port: 80}}}}}
  fault: OneOf .postStart
- {kind: Deployment, change: {container: {lifecycle: {preStop: {}}}}, fault: Required .preStop}
- {kind: Deployment, change: {container: {lifecycle: {preStop: {sleep: {seconds: 1}}}}}}
- {kind: Deployment, change: {container: {image: null}}, fault: 'Required containers[name="web"]'}
- {kind: Deployment, change: {pod: {containers: []}}, fault: Required .template.spec}
- kind: Deployment
  change: {pod: {volumes: [{name: v, emptyDir: {}, configMap: {name: c}}]}}
  fault: OneOf volumes[name="v"]
- kind: Deployment
  change: {pod: {volumes: [{name: v, hostPath: {path: /a}, persistentVolumeClaim: {claimName: c}}]}}
  fault: OneOf volumes[name="v"]
- {kind: Deployment, change: {pod: {volumes: [{name: v}]}}}
- kind: Deployment
  change: {pod: {volumes: [{name: v, projected: {sources: [{secret: {name: s}, configMap: {name: c}}]}}]}}
  fault: OneOf sources[0]
- kind: Deployment
  change: {pod: {volumes: [{name: v, projected: {sources: [{secret: {name: s}}, {configMap: {name: c}}]}}]}}
- kind: Deployment
  change: {pod: {volumes: [{name: v, downwardAPI: {items: [{path: p, fieldRef: {fieldPath: metadata.name}, resourceFieldRef: {containerName: web, resource: limits.cpu}}]}}]}}
  fault: OneOf items[0]
- kind: Deployment
  change: {pod: {volumes: [{name: v, downwardAPI: {items: [{path: p, fieldRef: {fieldPath: metadata.name}}]}}]}}
- kind: Deployment
  before: {pod: {volumes: [{name: v}]}}
  change: {container: {volumeMounts: [{name: v, mountPath: /a, subPath: a, subPathExpr: b}]}}
  fault: OneOf [mountPath="/a"]
- {kind: PodDisruptionBudget, change: {spec: {maxUnavailable: 0}}, fault: OneOf .spec}
- {kind: PodDisruptionBudget, change: {spec: {maxUnavailable: 0, minAvailable: null}}}
- kind: Ingress
  change: {spec: {defaultBackend: {resource: {kind: Bucket, name: b}}}}
  fault: OneOf .defaultBackend
- {kind: Ingress, change: {spec: {defaultBackend: {service: {port: {name: http}}}}}, fault: OneOf .port}
- {kind: Ingress, change: {spec: {defaultBackend: {service: {port: {name: http, number: 0}}}}}}

# A field that another rules out
- {kind: Deployment, change: {spec: {strategy: {type: Recreate}}}, fault: RuledOut .strategy}
- {kind: Deployment, change: {spec: {strategy: {type: Recreate, rollingUpdate: null}}}}
- {kind: StatefulSet, change: {spec: {updateStrategy: {type: OnDelete}}}, fault: RuledOut .updateStrategy}
- {kind: StatefulSet, change: {spec: {updateStrategy: {type: OnDelete, rollingUpdate: null}}}}
- {kind: DaemonSet, change: {spec: {updateStrategy: {type: OnDelete}}}}
- kind: Deployment
  change: {container: {securityContext: {seccompProfile: {type: RuntimeDefault, localhostProfile: p}}}}
  fault: RuledOut .seccompProfile
- kind: Deployment
  change: {container: {securityContext: {seccompProfile: {type: Localhost, localhostProfile: p}}}}
- kind: Deployment
  change: {container: {securityContext: {privileged: true, allowPrivilegeEscalation: false}}}
  fault: RuledOut .securityContext
- kind: Deployment
  change: {container: {securityContext: {privileged: false, allowPrivilegeEscalation: false}}}
- {kind: Service, change: {spec: {ports: [{port: 80, nodePort: 30001}]}}, fault: RuledOut .spec}
- {kind: Service, before: {spec: {type: NodePort}}, change: {spec: {type: ClusterIP}}}
- kind: Service
  before: {spec: {type: LoadBalancer, loadBalancerClass: example.com/a}}
  change: {spec: {type: ClusterIP}}
- kind: Service
  before: {spec: {type: LoadBalancer}}
  change: {spec: {type: ClusterIP, allocateLoadBalancerNodePorts: false}}
  fault: RuledOut .spec
- {kind: Service, change: {spec: {loadBalancerClass: example.com/a}}, fault: RuledOut .spec}
- kind: Service
  before: {spec: {type: LoadBalancer, loadBalancerSourceRanges: [192.0.2.0/24]}}
  change: {spec: {type: ClusterIP}}
  fault: RuledOut .spec
- {kind: Service, change: {spec: {type: ExternalName, externalName: example.com}}}
- kind: Service
  change: {spec: {type: ExternalName, externalName: example.com, clusterIP: None, clusterIPs: [None]}}
  fault: RuledOut .spec

# Duplicates
- kind: Service
  change: {spec: {ports: [{name: http, port: 80}, {name: http, port: 81}]}}
  fault: DuplicateName .ports
- kind: Service
  change: {spec: {ports: [{name: a, port: 80}, {name: b, port: 80}]}}
  fault: DuplicateValue .ports
- {kind: Service, change: {spec: {ports: [{name: a, port: 80}, {name: b, port: 80, protocol: UDP}]}}}
- kind: Service
  before: {spec: {type: NodePort}}
  change: {spec: {ports: [{name: a, port: 80, nodePort: 30002}, {name: b, port: 81, nodePort: 30002}]}}
  fault: DuplicateValue .ports
- kind: Service
  before: {spec: {type: NodePort}}
  change: {spec: {ports: [{name: a, port: 80, nodePort: 30002}, {name: b, port: 80, nodePort: 30002, protocol: UDP}]}}
- {kind: Service, change: {spec: {ports: [{name: http, port: 80}, {port: 81}]}}, fault: UnnamedPorts .ports}
- {kind: Service, change: {spec: {ports: [{port: 81}]}}}
- {kind: Service, change: {spec: {ports: null}}, fault: Required .spec}
- {kind: Service, before: {spec: {clusterIP: None}}, change: {spec: {ports: null}}}
- kind: Deployment
  change: {container: {ports: [{name: a, containerPort: 80}, {name: a, containerPort: 81}]}}
  fault: DuplicateName .ports
- {kind: Deployment, change: {container: {ports: [{containerPort: 80}, {containerPort: 80}]}}}
- kind: Deployment
  change: {container: {ports: [{containerPort: 80, hostPort: 80}, {containerPort: 81, hostPort: 80}]}}
  fault: DuplicateValue .ports
- kind: Deployment
  change: {container: {ports: [{containerPort: 80, hostPort: 80}, {containerPort: 81, hostPort: 80, protocol: UDP}]}}
- kind: Deployment
  change: {pod: {initContainers: [{name: i, image: i, ports: [{containerPort: 80, hostPort: 80}, {containerPort: 81, hostPort: 80}]}]}}
  fault: DuplicateValue .ports
- {kind: Deployment, change: {container: {env: [{name: A}, {name: A}]}}}
- kind: Deployment
  change: {pod: {initContainers: [{name: web, image: i}]}}
  fault: DuplicateName .template.spec
- {kind: Deployment, change: {pod: {volumes: [{name: v}, {name: v}]}}, fault: DuplicateName .volumes}
- kind: Deployment
  before: {pod: {volumes: [{name: v}]}}
  change: {container: {volumeMounts: [{name: v, mountPath: /a}, {name: v, mountPath: /a}]}}
  fault: DuplicateValue .volumeMounts
- kind: Deployment
  before: {pod: {volumes: [{name: v}]}}
  change: {container: {volumeMounts: [{name: v, mountPath: /a}, {name: v, mountPath: /b}]}}
- kind: Deployment
  change: {pod: {topologySpreadConstraints: [{topologyKey: z, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}, {topologyKey: z, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]}}
  fault: DuplicateValue .topologySpreadConstraints
- kind: Deployment
  change: {pod: {topologySpreadConstraints: [{topologyKey: z, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}, {topologyKey: z, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}]}}

# Parts that must agree
- kind: Deployment
  change: {container: {volumeMounts: [{name: v, mountPath: /a}]}}
  fault: MissingVolume [mountPath="/a"]
- kind: DaemonSet
  change: {container: {volumeMounts: [{name: v, mountPath: /a}]}}
  fault: MissingVolume [mountPath="/a"]
- kind: StatefulSet
  change: {container: {volumeMounts: [{name: v, mountPath: /a}]}}
  fault: MissingVolume [mountPath="/a"]
- kind: StatefulSet
  before: {spec: {volumeClaimTemplates: [{metadata: {name: v}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}
  change: {container: {volumeMounts: [{name: v, mountPath: /a}]}}
- {kind: StatefulSet, change: {container: {livenessProbe: {}}}, fault: Required .livenessProbe}
- kind: Deployment
  change: {spec: {template: {metadata: {labels: {app: other}}}}}
  fault: SelectorMismatch .spec
- kind: DaemonSet
  change: {spec: {template: {metadata: {labels: {app: other}}}}}
  fault: SelectorMismatch .spec
- kind: ReplicaSet
  change: {spec: {template: {metadata: {labels: {app: other}}}}}
  fault: SelectorMismatch .spec
- kind: StatefulSet
  change: {spec: {template: {metadata: {labels: {app: other}}}}}
  fault: SelectorMismatch .spec
- {kind: Deployment, change: {spec: {template: {metadata: {labels: {more: x}}}}}}
- kind: Deployment
  before: {spec: {selector: {matchExpressions: [{key: tier, operator: NotIn, values: [db]}]}}}
  change: {spec: {template: {metadata: {labels: {tier: db}}}}}
  fault: SelectorMismatch .spec
- kind: Deployment
  before: {spec: {selector: {matchExpressions: [{key: tier, operator: NotIn, values: [db]}]}}}
  change: {spec: {template: {metadata: {labels: {tier: web}}}}}
- kind: Deployment
  change: {container: {resources: {requests: {memory: 1Gi}, limits: {memory: 1G}}}}
  fault: AboveLimit .resources
- {kind: Deployment, change: {container: {resources: {requests: {memory: 1Gi}, limits: {memory: 1024Mi}}}}}
- {kind: HorizontalPodAutoscaler, change: {spec: {minReplicas: 4}}, fault: AboveLimit .spec}
- {kind: HorizontalPodAutoscaler, change: {spec: {minReplicas: 3}}}

# Other kinds with a pod template
- {kind: StatefulSet, change: {pod: {volumes: [{name: v}, {name: v}]}}, fault: DuplicateName .volumes}
- kind: StatefulSet
  change: {pod: {volumes: [{name: v, emptyDir: {}, secret: {secretName: s}}]}}
  fault: OneOf volumes[name="v"]
- {kind: StatefulSet, change: {container: {image: null}}, fault: 'Required containers[name="web"]'}
- kind: CronJob
  change:
    spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: c, image: i, volumeMounts: [{name: v, mountPath: /a}]}]}}}}}
  fault: MissingVolume [mountPath="/a"]
- {kind: CronJob, change: {spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: c, image: i}]}}}}}}}

# Immutable fields
- kind: Deployment
  change: {spec: {selector: {matchExpressions: [{key: app, operator: Exists}]}}}
  fault: Immutable .selector
- kind: DaemonSet
  change: {spec: {selector: {matchExpressions: [{key: app, operator: Exists}]}}}
  fault: Immutable .selector
- kind: ReplicaSet
  change: {spec: {selector: {matchExpressions: [{key: app, operator: Exists}]}}}
  fault: Immutable .selector
- kind: StatefulSet
  change: {spec: {selector: {matchExpressions: [{key: app, operator: Exists}]}}}
  fault: Immutable .selector
- {kind: StatefulSet, change: {spec: {serviceName: other}}, fault: Immutable .serviceName}
- {kind: StatefulSet, change: {spec: {podManagementPolicy: Parallel}}, fault: Immutable .podManagementPolicy}
- kind: StatefulSet
  before: {spec: {volumeClaimTemplates: [{metadata: {name: v}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}
  change: {spec: {volumeClaimTemplates: [{metadata: {name: v}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}]}}
  fault: Immutable .volumeClaimTemplates
- kind: StatefulSet
  before: {spec: {volumeClaimTemplates: [{metadata: {name: v}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}
  change: {spec: {volumeClaimTemplates: [{metadata: {name: v}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}]}}
- {kind: StatefulSet, change: {spec: {replicas: 0, minReadySeconds: 1}, container: {image: other}}}
- {kind: Job, change: {container: {image: other}}, fault: Immutable .image}
- {kind: Job, change: {spec: {completions: 2}}, fault: Immutable .completions}
- {kind: Job, change: {spec: {completionMode: Indexed}}, fault: Immutable .completionMode}
- {kind: Job, change: {spec: {parallelism: 2, backoffLimit: 1}}}
- {kind: Job, before: {spec: {completionMode: Indexed}}, change: {spec: {completions: 2, parallelism: 2}}}
- {kind: Job, before: {spec: {suspend: true}}, change: {pod: {nodeSelector: {a: b}}}}
- {kind: Pod, change: {container: {env: [{name: Q, value: x}]}}, fault: Immutable .env}
- {kind: Pod, change: {container: {resources: {requests: {cpu: 1}}}}, fault: Immutable .requests}
- {kind: Pod, change: {pod: {nodeSelector: {a: b}}}, fault: Immutable .nodeSelector}
- {kind: Pod, before: {pod: {schedulingGates: [{name: g}]}}, change: {pod: {nodeSelector: {a: b}}}}
- kind: Pod
  change: {container: {image: 'web:2'}, pod: {activeDeadlineSeconds: 900}, metadata: {labels: {a: b}}}
- kind: Pod
  change: {pod: {priority: null, preemptionPolicy: null, enableServiceLinks: null, dnsPolicy: null}}
- kind: Service
  before: {spec: {clusterIP: None}}
  change: {spec: {clusterIP: 10.0.0.9}}
  fault: Immutable .clusterIP
- {kind: Service, before: {spec: {clusterIP: None}}, change: {spec: {clusterIP: '', clusterIPs: null}}}
- {kind: ConfigMap, before: {immutable: true}, change: {data: {a: two}}, fault: Immutable .data.a}
- {kind: ConfigMap, before: {immutable: true}, change: {binaryData: {b: b25l}}, fault: Immutable .binaryData}
- {kind: ConfigMap, before: {immutable: true}, change: {immutable: false}, fault: Immutable .immutable}
- {kind: ConfigMap, before: {immutable: true}, change: {metadata: {labels: {a: b}}}}
- {kind: ConfigMap, change: {data: {a: two}, immutable: true}}
- {kind: Secret, change: {type: example.com/other}, fault: Immutable .type}
- {kind: Secret, before: {immutable: true}, change: {stringData: {a: two}}, fault: Immutable .data.a}
- {kind: Secret, before: {immutable: true}, change: {immutable: null}, fault: Immutable .immutable}
- {kind: Secret, before: {immutable: true}, change: {stringData: {a: one}, type: null}}
- {kind: PersistentVolumeClaim, change: {spec: {accessModes: [ReadWriteMany]}}, fault: Immutable .accessModes}
- {kind: PersistentVolumeClaim, change: {spec: {volumeMode: Block}}, fault: Immutable .volumeMode}
- {kind: PersistentVolumeClaim, change: {spec: {selector: {matchLabels: {a: b}}}}, fault: Immutable .selector}
- kind: PersistentVolumeClaim
  before: {spec: {volumeName: absent}}
  change: {spec: {volumeName: ''}}
  fault: Immutable .volumeName
- {kind: PersistentVolumeClaim, change: {spec: {volumeName: absent}}}
- kind: PersistentVolumeClaim
  before: {spec: {storageClassName: a}}
  change: {spec: {storageClassName: b}}
  fault: Immutable .storageClassName
- {kind: PersistentVolumeClaim, change: {spec: {storageClassName: b}}}
- {kind: PersistentVolume, change: {spec: {hostPath: {path: /b}}}, fault: Immutable .path}
- kind: PersistentVolume
  before: {spec: {hostPath: null, nfs: {server: example.com, path: /a}}}
  change: {spec: {nfs: {path: /b}}}
  fault: Immutable .path
- {kind: PersistentVolume, change: {spec: {volumeMode: Block}}, fault: Immutable .volumeMode}
- {kind: PersistentVolume, change: {spec: {capacity: {storage: 2Mi}}}}
- {kind: RoleBinding, change: {roleRef: {name: other}}, fault: Immutable .roleRef}
- {kind: ClusterRoleBinding, change: {roleRef: {name: other}}, fault: Immutable .roleRef}
- {kind: RoleBinding, change: {roleRef: {apiGroup: ''}, subjects: [{kind: User, name: u}]}}
- {kind: EndpointSlice, change: {addressType: IPv6}, fault: Immutable .addressType}
- {kind: IngressClass, change: {spec: {controller: example.com/b}}, fault: Immutable .controller}
- {kind: RuntimeClass, change: {handler: b}, fault: Immutable .handler}
- {kind: PriorityClass, change: {value: 2}, fault: Immutable .value}
- {kind: PriorityClass, change: {preemptionPolicy: Never}, fault: Immutable .preemptionPolicy}
- {kind: PriorityClass, change: {description: other}}
- {kind: CSIDriver, change: {spec: {attachRequired: false}}, fault: Immutable .attachRequired}
- kind: CSIDriver
  change: {spec: {volumeLifecycleModes: [Persistent, Ephemeral]}}
  fault: Immutable [="Ephemeral"]
- {kind: CSIDriver, change: {spec: {requiresRepublish: true}}}
- {kind: StorageClass, change: {parameters: {a: b}}, fault: Immutable .parameters}
- {kind: StorageClass, change: {provisioner: example.com/b}, fault: Immutable .provisioner}
- {kind: StorageClass, change: {reclaimPolicy: Retain}, fault: Immutable .reclaimPolicy}
- {kind: StorageClass, change: {volumeBindingMode: WaitForFirstConsumer}, fault: Immutable .volumeBindingMode}
- {kind: StorageClass, change: {allowVolumeExpansion: true}}
- {kind: VolumeAttributesClass, change: {parameters: {a: two}}, fault: Immutable .parameters.a}
- {kind: VolumeAttributesClass, change: {driverName: b.example.com}, fault: Immutable .driverName}
- {kind: Node, before: {spec: {providerID: "a://1"}}, change: {spec: {providerID: "a://2"}}, fault: Immutable .providerID}
- {kind: Node, change: {spec: {providerID: "a://1"}}}
- {kind: ResourceQuota, change: {spec: {scopes: [BestEffort]}}, fault: Immutable .scopes}
- {kind: ResourceQuota, change: {spec: {hard: {pods: "2000"}}}}
- {kind: PersistentVolumeClaim, change: {spec: {resources: {limits: {storage: 2Gi}}}}, fault: Immutable .limits}
- kind: PersistentVolumeClaim
  change: {spec: {dataSource: {kind: PersistentVolumeClaim, name: other}}}
  fault: Immutable .dataSource
- kind: PersistentVolume
  before: {spec: {hostPath: null, csi: {driver: a.example.com, volumeHandle: one}}}
  change: {spec: {csi: {volumeHandle: two}}}
  fault: Immutable .volumeHandle
- kind: PersistentVolume
  before: {spec: {hostPath: null, csi: {driver: a.example.com, volumeHandle: one}}}
  change: {spec: {csi: {controllerExpandSecretRef: {name: a, namespace: a}}}}
- kind: PersistentVolume
  before: {spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}]}}}}
  change: {spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: b, operator: Exists}]}]}}}}
  fault: Immutable .required
- kind: PersistentVolume
  change: {spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: b, operator: Exists}]}]}}}}
- {kind: Job, before: {spec: {suspend: true}}, change: {container: {image: other}}, fault: Immutable .image}
- {kind: Job, change: {spec: {managedBy: example.com/a}}, fault: Immutable .managedBy}
- kind: Job
  change: {spec: {podReplacementPolicy: Failed, podFailurePolicy: {rules: [{action: Ignore, onExitCodes: {operator: In, values: [1]}}]}}}
  fault: Immutable .podFailurePolicy

# Fields that change only in some ways
- {kind: Job, before: {spec: {completionMode: Indexed}}, change: {spec: {completions: 2}}, fault: RuledOut .spec}
- kind: Pod
  before: {pod: {activeDeadlineSeconds: 900}}
  change: {pod: {activeDeadlineSeconds: 901}}
  fault: OneWay(Increase) .activeDeadlineSeconds
- kind: Pod
  before: {pod: {activeDeadlineSeconds: 900}}
  change: {pod: {activeDeadlineSeconds: null}}
  fault: OneWay(Removal) .activeDeadlineSeconds
- {kind: Pod, before: {pod: {activeDeadlineSeconds: 900}}, change: {pod: {activeDeadlineSeconds: 899}}}
- kind: Pod
  before: {pod: {tolerations: [{key: a, operator: Exists}]}}
  change: {pod: {tolerations: [{key: b, operator: Exists}]}}
  fault: OneWay(Removal) .tolerations
- kind: Pod
  before: {pod: {tolerations: [{key: a, operator: Exists}]}}
  change: {pod: {tolerations: [{key: a, operator: Exists}, {key: b, operator: Exists}]}}
- {kind: Pod, change: {pod: {schedulingGates: [{name: g}]}}, fault: OneWay(Addition) .schedulingGates}
- {kind: Pod, before: {pod: {schedulingGates: [{name: g}]}}, change: {pod: {schedulingGates: null}}}
- kind: Service
  before: {spec: {type: LoadBalancer}}
  change: {spec: {loadBalancerClass: example.com/a}}
  fault: Immutable .loadBalancerClass
- {kind: Service, change: {spec: {type: LoadBalancer, loadBalancerClass: example.com/a}}}
- kind: Service
  before: {spec: {type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 30061}}
  change: {spec: {healthCheckNodePort: 30062}}
  fault: Immutable .healthCheckNodePort
- kind: Deployment
  change: {spec: {strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 0%}}}}
  fault: RuledOut .rollingUpdate
- {kind: Deployment, change: {spec: {strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}}}}
- {kind: Deployment, change: {spec: {minReadySeconds: 600}}, fault: RuledOut .spec}
- {kind: Deployment, change: {spec: {minReadySeconds: 599}}}
