{{- define "toolbox.image" -}}
{{ .global.imageRegistry | default .image.registry }}/{{ .image.repository }}:{{ .image.tag }}
{{- end }}

{{- define "toolbox.yaml" -}}
{{ tpl (toYaml .value) .root }}
{{- end }}

{{- define "toolbox.labels" -}}
{{ merge (dict "release" .root.Release.Name) .own .root.Values.commonLabels | toYaml }}
{{- end }}
