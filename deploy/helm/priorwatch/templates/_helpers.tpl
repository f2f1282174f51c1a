{{/* It always holds "priorwatch": it becomes the `job` label, by which the rules find the instances. */}}
{{- define "priorwatch.name" -}}
{{- if contains "priorwatch" .Release.Name -}}
{{ .Release.Name }}
{{- else -}}
{{ .Release.Name | trunc 52 | trimSuffix "-" }}-priorwatch
{{- end -}}
{{- end -}}

{{- define "priorwatch.selector" -}}
app.kubernetes.io/name: priorwatch
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "priorwatch.labels" -}}
{{ include "priorwatch.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end -}}

{{- define "priorwatch.toml" -}}
{{- if and .Values.kafka.secretProperties (not .Values.existingSecret) -}}
{{- fail "kafka.secretProperties needs existingSecret, the Secret that holds its keys" -}}
{{- end -}}
[kafka]
brokers = {{ required "set kafka.brokers" .Values.kafka.brokers | quote }}
prefix = {{ .Values.kafka.prefix | quote }}

[kafka.properties]
{{- range $name, $value := .Values.kafka.properties }}
{{- /* Helm reads numbers as floats, and `quote` alone would write 1e+06. */}}
{{ quote $name }} = {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
{{- end }}

[kafka.property_files]
{{- range $name, $key := .Values.kafka.secretProperties }}
{{ quote $name }} = {{ printf "/etc/priorwatch/secrets/%s" $key | quote }}
{{- end }}

[http]
listen = "0.0.0.0:9847"

{{ required "set config to at least one [monitors.NAME] table" .Values.config }}
{{- end -}}
