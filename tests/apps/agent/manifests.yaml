# A node agent with its rights, and the custom resources that configure it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: node-agent, labels: {app: agent}}
rules:
- {apiGroups: [""], resources: [nodes, pods], verbs: [get, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: node-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: node-agent}
subjects: [{kind: ServiceAccount, name: agent, namespace: agent}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, labels: {app: agent, app.kubernetes.io/managed-by: Helm}}
spec:
  selector: {matchLabels: {app: agent}}
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 1}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      hostPID: false
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists, effect: NoSchedule}]
      containers:
      - name: agent
        image: agent:2
        imagePullPolicy: IfNotPresent
        env: [{name: LEVEL, value: info}, {name: FLAGS, value: "--level=$(LEVEL)"}]
        livenessProbe: {httpGet: {path: /, port: 9100}, initialDelaySeconds: 0}
        volumeMounts: [{name: logs, mountPath: /logs, readOnly: true}]
      volumes: [{name: logs, hostPath: {path: /var/log}}]
---
apiVersion: v1
kind: Service
metadata: {name: resolver}
spec:
  selector: {app: agent}
  ports: [{name: dns-tcp, port: 53, protocol: TCP}, {name: dns, port: 53, protocol: UDP}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: sweep}
spec:
  schedule: 0 3 29 2 *
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers: [{name: sweep, image: "agent:2", args: [sweep]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: agent}
spec:
  podSelector: {matchLabels: {app: agent}}
  ingress: [{ports: [{port: 9100}]}]
---
apiVersion: agent.example.com/v1
kind: Check
metadata: {name: disks, labels: {app: agent}}
spec:
  interval: 60s
  enabled: true
  targets: [{name: root, port: 1}, {name: data, port: 2}]
  labels: {severity: page}
---
apiVersion: agent.example.com/v1
kind: Check
metadata: {name: clock}
spec:
  enabled: false
  retries: 5
  arguments: [--strict]
