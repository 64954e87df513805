{{- $web := .Values.web }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-front
spec:
  replicas: {{ $web.replicas }}
  revisionHistoryLimit: 10
  selector:
    matchLabels: {release: {{ .Release.Name }}}
  template:
    metadata:
      labels: {{- include "toolbox.labels" (dict "own" $web.podLabels "root" $) | nindent 8 }}
      annotations: {{- include "toolbox.yaml" (dict "value" $web.podAnnotations "root" $) | nindent 8 }}
    spec:
      tolerations: {{- include "toolbox.yaml" (dict "value" $web.tolerations "root" $) | nindent 8 }}
      containers:
        - name: web
          image: {{ include "toolbox.image" (dict "image" $web.image "global" .Values.global) }}
          imagePullPolicy: {{ $web.image.pullPolicy }}
          args:
            - --metrics-port=8080
            {{- include "shop.flags" (dict "prefix" "" "options" $web.options) | nindent 12 }}
            {{- range $web.extraArgs }}
            - {{ . }}
            {{- end }}
          ports:
            - containerPort: {{ $web.port }}
          env:
            - name: REGION
              value: main
            {{- if $web.extraEnv }}
            {{- include "toolbox.yaml" (dict "value" $web.extraEnv "root" $) | nindent 12 }}
            {{- end }}
          envFrom:
            - configMapRef:
                name: {{ .Release.Name }}
          resources: {{- include "toolbox.yaml" (dict "value" $web.resources "root" $) | nindent 12 }}
