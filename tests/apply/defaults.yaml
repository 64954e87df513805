# Updates of the objects in kinds.yaml, written as in validation.yaml, and some of what is then stored.

# The two spellings of a service account
- kind: Deployment
  before: {pod: {serviceAccountName: one}}
  change: {pod: {serviceAccountName: null}}
  stored: {/spec/template/spec/serviceAccountName: one}
- kind: Deployment
  before: {pod: {serviceAccountName: one}}
  change: {pod: {serviceAccountName: two}}
  stored: {/spec/template/spec/serviceAccount: two}

# Zero values, defaults and spellings
- kind: Deployment
  change: {spec: {replicas: 0, paused: false}, pod: {dnsPolicy: "", volumes: [{name: v}]}}
  stored:
    /spec/replicas: 0
    /spec/paused: null
    /spec/template/spec/dnsPolicy: ClusterFirst
    /spec/template/spec/volumes/0/emptyDir: {}
- kind: Deployment
  change:
    container:
      resources:
        limits: {cpu: 0.5, memory: 1.5Gi, ephemeral-storage: 2000000000, example.com/a: "1e4"}
        requests: {cpu: "0.0001", memory: 1024Mi, ephemeral-storage: 0.5Ki}
  stored:
    /spec/template/spec/containers/0/resources:
      limits: {cpu: 500m, memory: 1536Mi, ephemeral-storage: 2G, example.com/a: "10e3"}
      requests: {cpu: 1m, memory: 1Gi, ephemeral-storage: "512"}
- kind: StatefulSet
  change: {spec: {updateStrategy: {rollingUpdate: null}}}
  stored: {/spec/updateStrategy: {type: RollingUpdate}}
- kind: StatefulSet
  before: &claims
    spec:
      volumeClaimTemplates: [{metadata: {name: v}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
  change: *claims
  stored:
    /spec/volumeClaimTemplates/0/kind: PersistentVolumeClaim
    /spec/volumeClaimTemplates/0/spec/volumeMode: Filesystem
    /spec/volumeClaimTemplates/0/status: {phase: Pending}
- kind: HorizontalPodAutoscaler
  change: {spec: {behavior: {scaleUp: {selectPolicy: Min}, scaleDown: {stabilizationWindowSeconds: 0}}}}
  stored:
    /spec/behavior/scaleUp/policies/0/type: Pods
    /spec/behavior/scaleDown/policies/0/type: Percent
    /spec/behavior/scaleDown/stabilizationWindowSeconds: 0
- kind: NetworkPolicy
  change: {spec: {policyTypes: null, egress: [{}]}}
  stored: {/spec/policyTypes: [Ingress, Egress]}
- kind: Secret
  change: {data: {b: "b25l\n"}, stringData: {a: two}}
  stored: {/data: {a: dHdv, b: b25l}, /stringData: null}

# What one kind alone gets
- kind: Namespace
  change: {spec: {finalizers: [example.com/a]}, metadata: {labels: null}}
  stored: {/spec/finalizers: [kubernetes]}
- kind: Job
  change: {spec: {backoffLimit: null, parallelism: null, suspend: null}}
  stored: {/spec/backoffLimit: 6, /spec/parallelism: 1, /spec/suspend: false}
- kind: Pod
  before: {pod: {hostNetwork: true}, container: {ports: [{containerPort: 80}], resources: {limits: {cpu: 1}}}}
  change: {container: {ports: [{containerPort: 80}], resources: {requests: null}}}
  stored: {/spec/containers/0/ports/0/hostPort: 80, /spec/containers/0/resources/requests/cpu: "1"}
- kind: DaemonSet
  before: {metadata: {annotations: {deprecated.daemonset.template.generation: "1"}}}
  change: {metadata: {annotations: null}}
  stored: {/metadata/annotations/deprecated.daemonset.template.generation: "1"}
- kind: PersistentVolumeClaim
  before: {spec: {dataSource: {kind: PersistentVolumeClaim, name: absent}}}
  change: {spec: {dataSourceRef: null}}
  stored: {/spec/dataSourceRef/name: absent}

# A Service's allocations
- kind: Service
  before: {spec: {clusterIP: None}}
  change: {spec: {clusterIP: null, clusterIPs: null, ipFamilies: null, ipFamilyPolicy: null}}
  stored: {/spec/clusterIP: None, /spec/clusterIPs: [None]}
- kind: Service
  before: {spec: {type: NodePort, ports: [{name: http, port: 80, nodePort: 30011}]}}
  change: {spec: {type: LoadBalancer, ports: [{name: http, port: 81}]}}
  stored: {/spec/ports/0/nodePort: 30011, /spec/allocateLoadBalancerNodePorts: true}
- kind: Service
  before: {spec: {type: LoadBalancer, ports: [{name: http, port: 80, nodePort: 30012}]}}
  change: {spec: {allocateLoadBalancerNodePorts: false, ports: [{name: http, port: 80}]}}
  stored: {/spec/ports/0/nodePort: null}
- kind: Service
  before: {spec: {type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 30013}}
  change: {spec: {healthCheckNodePort: null}}
  stored: {/spec/healthCheckNodePort: 30013}
- kind: Service
  before: {spec: {type: LoadBalancer, externalTrafficPolicy: Local, sessionAffinity: ClientIP}}
  change: {spec: {type: ClusterIP, sessionAffinity: None}}
  stored:
    /spec/ports/0/nodePort: null
    /spec/healthCheckNodePort: null
    /spec/externalTrafficPolicy: null
    /spec/allocateLoadBalancerNodePorts: null
    /spec/sessionAffinityConfig: null
- kind: Service
  change: {spec: {type: ExternalName, externalName: example.com}}
  stored: {/spec/clusterIP: null, /spec/ipFamilies: null, /spec/internalTrafficPolicy: null}
