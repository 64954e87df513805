# A web shop with a database.
apiVersion: v1
kind: ServiceAccount
metadata: {name: web, labels: {app: web}}
automountServiceAccountToken: false
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web, labels: {app: web}, annotations: {example.com/owner: shop}}
data:
  greeting: "Hello, {{ .Customer }}"
  web.conf: |
    workers = 4
    timeout = 30
---
apiVersion: v1
kind: Secret
metadata: {name: database, labels: {app: database}}
stringData: {user: shop, word: not-a-secret}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {app: web, app.kubernetes.io/part-of: shop}}
spec:
  replicas: 2
  strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      serviceAccountName: web
      securityContext: {runAsNonRoot: true, fsGroup: 1000}
      initContainers:
      - {name: migrate, image: "web:1.4", args: [migrate]}
      containers:
      - name: web
        image: web:1.4
        args: [serve, --port=8080]
        ports: [{name: http, containerPort: 8080}]
        env:
        - {name: MODE, value: live}
        - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: WORD, valueFrom: {secretKeyRef: {name: database, key: word}}}
        resources: {requests: {cpu: 0.1, memory: 64Mi}, limits: {memory: 1024Mi}}
        livenessProbe: {httpGet: {path: /healthz, port: http}}
        readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 5}
        securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
        volumeMounts: [{name: config, mountPath: /etc/web}, {name: scratch, mountPath: /tmp}]
      volumes:
      - {name: config, configMap: {name: web}}
      - {name: scratch, emptyDir: {}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: mailer}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: mailer}}
  template:
    metadata: {labels: {app: mailer}, annotations: {example.com/scrape: "true"}}
    spec:
      containers:
      - {name: mailer, image: mailer, resources: {}, env: [{name: QUEUE, value: mail}]}
---
apiVersion: v1
kind: Service
metadata: {name: web, labels: {app: web}}
spec:
  selector: {app: web}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec:
  rules:
  - host: shop.example.com
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {name: http}}}}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: database}
spec:
  replicas: 1
  serviceName: database
  selector: {matchLabels: {app: database}}
  template:
    metadata: {labels: {app: database}}
    spec:
      containers:
      - name: database
        image: database:16
        ports: [{name: sql, containerPort: 5432}]
        readinessProbe: {tcpSocket: {port: sql}}
        volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: database}
spec:
  clusterIP: None
  selector: {app: database}
  ports: [{name: sql, port: 5432}]
