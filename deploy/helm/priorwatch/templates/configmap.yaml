apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "priorwatch.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "priorwatch.labels" . | nindent 4 }}
data:
  priorwatch.toml: |
    {{- include "priorwatch.toml" . | nindent 4 }}
