# Objects into which the server, admission and the controllers each put something. Nothing here is a default.
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, labels: {team: shop}}
  spec:
    replicas: 0
    selector: {matchLabels: {app: web}}
    strategy: {rollingUpdate: {maxSurge: 2}}
    template:
      metadata: {labels: {app: web}}
      spec:
        serviceAccountName: web
        containers:
        - name: app
          image: app:1
          imagePullPolicy: Always
          securityContext: {}
          ports: [{containerPort: 53, name: dns}, {containerPort: 8125, protocol: UDP}]
          readinessProbe: {httpGet: {port: 80}}
          env: [{name: B, value: "1"}, {name: A, value: $(B)}]
        - {name: latest, image: app, imagePullPolicy: IfNotPresent}
        volumes:
        - {name: scratch, emptyDir: {}}
        - {name: settings, configMap: {name: web}}
        - {name: facts, downwardAPI: {}}
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: db}
  spec:
    replicas: 0
    serviceName: db
    selector: {matchLabels: {app: db}}
    updateStrategy: {type: RollingUpdate}
    template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: "db:1"}]}}
- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: agent}
  spec:
    selector: {matchLabels: {app: agent}}
    template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: agent, image: "agent:1"}]}}
- apiVersion: batch/v1
  kind: Job
  metadata: {name: migrate}
  spec:
    suspend: true
    template: {spec: {restartPolicy: Never, containers: [{name: migrate, image: "migrate:1"}]}}
- apiVersion: batch/v1
  kind: Job
  metadata: {name: queue, labels: {team: shop}}
  spec:
    suspend: true
    parallelism: 1
    template: {metadata: {labels: {app: queue}}, spec: {restartPolicy: Never, containers: [{name: queue, image: "queue:1"}]}}
- apiVersion: batch/v1
  kind: CronJob
  metadata: {name: nightly}
  spec:
    schedule: 0 0 31 2 *
    jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: job, image: "job:1"}]}}}}
- apiVersion: v1
  kind: Pod
  metadata: {name: shell}
  spec: {containers: [{name: shell, image: "shell:1"}]}
- apiVersion: v1
  kind: Service
  metadata: {name: web}
  spec: {selector: {app: web}, ports: [{port: 80, name: http}, {port: 81, name: admin, targetPort: 9000}]}
- apiVersion: v1
  kind: Service
  metadata: {name: edge}
  spec: {type: LoadBalancer, externalTrafficPolicy: Local, selector: {app: web}, ports: [{port: 443}]}
- apiVersion: v1
  kind: Service
  metadata: {name: db}
  spec: {clusterIP: None, selector: {app: db}}
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: uploads}
  spec: {storageClassName: manifests, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
- apiVersion: v1
  kind: ServiceAccount
  metadata: {name: web}
  automountServiceAccountToken: false
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: web}
  data:
    "on": "no"
    octal: "0755"
    empty: ""
    time: "12:30"
    script: "set -e\n\nrun # it\n"
    indented: "  a\n\tb \n\n"
    odd: "\u001b[0m \u2028 \ufeff \U000e0041 é"
    lines: "a\u2028b\nc\n"
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata: {name: web}
  spec:
    maxReplicas: 4
    scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
    metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}}]
    behavior: {scaleDown: {stabilizationWindowSeconds: 60}}
- apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  metadata: {name: closed}
  spec: {podSelector: {}, policyTypes: [Ingress]}
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: web}
  spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: web}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
  subjects: [{kind: ServiceAccount, name: web}]
