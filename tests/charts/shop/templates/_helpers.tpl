{{- define "shop.flags" -}}
{{- range $name, $value := .options }}
{{- if kindIs "map" $value }}
{{- include "shop.flags" (dict "prefix" (printf "%s%s." $.prefix $name) "options" $value) }}
{{- else }}
- --{{ $.prefix }}{{ $name }}={{ $value }}
{{- end }}
{{- end }}
{{- end }}

{{- define "shop.workerPod" }}
metadata:
  labels: {{- include "toolbox.labels" (dict "own" .Values.worker.podLabels "root" $) | nindent 4 }}
spec:
  nodeSelector: {{- toYaml .Values.worker.nodeSelector | nindent 4 }}
  terminationGracePeriodSeconds: 30
  containers:
    - name: worker
      image: {{ include "toolbox.image" (dict "image" .Values.worker.image "global" .Values.global) }}
      imagePullPolicy: {{ .Values.worker.image.pullPolicy }}
      args: ["--queue={{ .Values.worker.queue }}", "--threads={{ .Values.worker.threads }}", "--retries=3"]
      resources: {{- include "toolbox.yaml" (dict "value" .Values.worker.resources "root" $) | nindent 8 }}
{{- end }}
