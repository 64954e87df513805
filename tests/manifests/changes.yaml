# A later state of some of the saved objects, and one that is new.
apiVersion: apps/v1
kind: Deployment
metadata: {name: drifted, namespace: cases, labels: {tier: web}}
spec:
  replicas: 2
  selector: {matchLabels: {app: drifted}}
  template:
    metadata: {labels: {app: drifted}}
    spec:
      containers:
      - {name: app, image: "app:3", env: [{name: D, value: "4"}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: shared, namespace: cases}
data:
  both: other
  app.properties: "a=1\nb=3\n"
---
apiVersion: v1
kind: Secret
metadata: {name: client, namespace: cases}
stringData: {word: another}
---
apiVersion: v1
kind: Service
metadata: {name: ports, namespace: cases}
spec: {prots: []}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: new, namespace: cases}
