{{- if .Values.dashboards.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "priorwatch.name" . }}-dashboards
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "priorwatch.labels" . | nindent 4 }}
    {{- with .Values.dashboards.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
data:
  {{- /* The sidecar puts the dashboards of every chart in one directory. */}}
  {{- range $path, $_ := .Files.Glob "files/dashboards/*.json" }}
  priorwatch-{{ base $path }}: |
    {{- $.Files.Get $path | nindent 4 }}
  {{- end }}
{{- end }}
