global:
  imageRegistry: ""
commonLabels: {}

web:
  replicas: 1
  image: {registry: registry.example.com, repository: shop/web, tag: 2.4.1, pullPolicy: IfNotPresent}
  podLabels: {}
  podAnnotations: {}
  resources: {}
  tolerations: []
  extraEnv: []
  extraArgs: []
  port: 8000
  options:
    log: {level: info}
    cache: {seconds: 15, path: /var/cache}

worker:
  replicas: 1
  image: {registry: registry.example.com, repository: shop/worker, tag: 2.4.1, pullPolicy: IfNotPresent}
  podLabels: {}
  resources: {}
  nodeSelector: {}
  queue: orders
  threads: 4

settings:
  currency: euro
  banner: "Welcome to {{ .Release.Name }}"
  timeout: 20
password: changeme

# No template reads these, so an equal value in the manifest is by chance.
unused: {replicas: 1, port: 8000, queue: orders, pullPolicy: IfNotPresent}
