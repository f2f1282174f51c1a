{{- if .Values.prometheusRule.enabled }}
{{- $rules := .Files.Get "files/rules.yml" | fromYaml }}
{{- if not $rules.groups }}
{{- fail "files/rules.yml must link to deploy/prometheus/rules.yml; check out with symbolic links" }}
{{- end }}
{{- range $name, $value := .Values.prometheusRule.thresholds }}
{{- $known := false }}
{{- range (first $rules.groups).rules }}
{{- if eq (get . "record") (print "priorwatch:threshold:" $name) }}
{{- $known = set . "expr" (toString $value) }}
{{- end }}
{{- end }}
{{- if not $known }}
{{- fail (printf "prometheusRule.thresholds: the rules have no priorwatch:threshold:%s" $name) }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "priorwatch.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "priorwatch.labels" . | nindent 4 }}
    {{- with .Values.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- toYaml $rules | nindent 2 }}
{{- end }}
