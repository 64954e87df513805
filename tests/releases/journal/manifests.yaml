# A blog, with objects in its own namespace, in another and in none.
apiVersion: v1
kind: ServiceAccount
metadata: {name: journal}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: journal, labels: {app: journal}}
data: {title: Notes, theme: plain}
---
apiVersion: v1
kind: Secret
metadata: {name: journal}
stringData: {word: not-a-secret}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: journal, labels: {app: journal}}
spec:
  replicas: 1
  selector: {matchLabels: {app: journal}}
  template:
    metadata: {labels: {app: journal}}
    spec:
      serviceAccountName: journal
      containers:
      - name: web
        image: journal:1
        envFrom: [{configMapRef: {name: journal}}]
        ports: [{name: http, containerPort: 8080}]
---
apiVersion: v1
kind: Service
metadata: {name: journal, labels: {app: journal}}
spec:
  selector: {app: journal}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: journal}
spec:
  podSelector: {matchLabels: {app: journal}}
  ingress: [{ports: [{port: http}]}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: journal-dashboard, namespace: journal-dashboards}
data: {panels: "[]"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: journal-reader}
rules: [{apiGroups: [""], resources: [namespaces], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: journal-reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: journal-reader}
subjects: [{kind: ServiceAccount, name: journal, namespace: journal}]
