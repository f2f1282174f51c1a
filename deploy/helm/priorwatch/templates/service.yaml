apiVersion: v1
kind: Service
metadata:
  name: {{ include "priorwatch.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "priorwatch.labels" . | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "priorwatch.selector" . | nindent 4 }}
  ports:
    - name: http
      port: {{ .Values.service.port }}
      targetPort: http
