# The smallest valid object of each kind that the tables use.
Deployment:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: sample}
  spec: &workload
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec: &pod {containers: [{name: web, image: "web:1"}]}
DaemonSet: {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: sample}, spec: *workload}
ReplicaSet: {apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: sample}, spec: *workload}
StatefulSet: {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: sample}, spec: *workload}
Pod: {apiVersion: v1, kind: Pod, metadata: {name: sample}, spec: *pod}
Job:
  apiVersion: batch/v1
  kind: Job
  metadata: {name: sample}
  spec: &job {template: {spec: {restartPolicy: Never, containers: [{name: web, image: "web:1"}]}}}
CronJob:
  apiVersion: batch/v1
  kind: CronJob
  metadata: {name: sample}
  spec: {schedule: "@yearly", suspend: true, jobTemplate: {spec: *job}}
Service: {apiVersion: v1, kind: Service, metadata: {name: sample}, spec: {ports: [{name: http, port: 80}]}}
ConfigMap: {apiVersion: v1, kind: ConfigMap, metadata: {name: sample}, data: {a: one}}
Secret: {apiVersion: v1, kind: Secret, metadata: {name: sample}, data: {a: b25l}}
Namespace: {apiVersion: v1, kind: Namespace, metadata: {name: sample}}
PersistentVolumeClaim:
  apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: sample}
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
PersistentVolume:
  apiVersion: v1
  kind: PersistentVolume
  metadata: {name: sample}
  spec: {accessModes: [ReadOnlyMany], capacity: {storage: 1Mi}, storageClassName: unused, hostPath: {path: /a}}
PodDisruptionBudget: {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: sample}, spec: {minAvailable: 1}}
HorizontalPodAutoscaler:
  apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata: {name: sample}
  spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: absent}}
Ingress:
  apiVersion: networking.k8s.io/v1
  kind: Ingress
  metadata: {name: sample}
  spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}
IngressClass: {apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: sample}, spec: {controller: example.com/a}}
NetworkPolicy: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: sample}, spec: {podSelector: {}}}
EndpointSlice: {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: sample}, addressType: IPv4}
RoleBinding:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: sample}
  roleRef: {kind: Role, name: absent}
ClusterRoleBinding:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: sample}
  roleRef: {kind: ClusterRole, name: absent}
RuntimeClass: {apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: sample}, handler: a}
PriorityClass: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: sample}, value: 1}
CSIDriver: {apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: sample}, spec: {}}
StorageClass: {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: sample}, provisioner: example.com/a}
ResourceQuota: {apiVersion: v1, kind: ResourceQuota, metadata: {name: sample}, spec: {hard: {pods: "1000"}}}
Node: {apiVersion: v1, kind: Node, metadata: {name: sample}, spec: {unschedulable: true}}
VolumeAttributesClass:
  apiVersion: storage.k8s.io/v1
  kind: VolumeAttributesClass
  metadata: {name: sample}
  driverName: a.example.com
  parameters: {a: one}
Gadget: {apiVersion: engine.example.com/v1, kind: Gadget, metadata: {name: sample}, spec: {}}
