apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-worker
spec:
  replicas: {{ .Values.worker.replicas }}
  selector:
    matchLabels: {release: {{ .Release.Name }}}
  template: {{ include "shop.workerPod" . | fromYaml | toYaml | nindent 4 }}
