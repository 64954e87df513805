apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  BANNER: {{ tpl .Values.settings.banner . | quote }}
  CURRENCY: {{ .Values.settings.currency | quote }}
  shop.ini: |
    retries = 3
    timeout = {{ .Values.settings.timeout }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  password: {{ .Values.password | b64enc }}
