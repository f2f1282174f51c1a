{{- if and .Values.references.configMap .Values.references.volume }}
{{- fail "give references.configMap or references.volume, not both" }}
{{- end }}
{{- $references := .Values.references.volume }}
{{- with .Values.references.configMap }}
{{- $references = dict "configMap" (dict "name" .) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "priorwatch.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "priorwatch.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "priorwatch.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "priorwatch.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        checksum/config: {{ include "priorwatch.toml" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15
      securityContext: {{ toJson .Values.podSecurityContext }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      containers:
        - name: priorwatch
          image: "{{ required "set image.repository" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run, --config, /etc/priorwatch/config/priorwatch.toml]
          env: {{ toJson .Values.env }}
          envFrom: {{ toJson .Values.envFrom }}
          resources: {{ toJson .Values.resources }}
          ports:
            - name: http
              containerPort: 9847
          # Fitting a large reference can take a while.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/priorwatch/config, readOnly: true}
            {{- if $references }}
            - {name: references, mountPath: /etc/priorwatch/references, readOnly: true}
            {{- end }}
            {{- if .Values.existingSecret }}
            - {name: secrets, mountPath: /etc/priorwatch/secrets, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "priorwatch.name" . }}
        {{- with $references }}
        - name: references
          {{- toYaml . | nindent 10 }}
        {{- end }}
        {{- with .Values.existingSecret }}
        - name: secrets
          secret:
            secretName: {{ quote . }}
            defaultMode: 288 # 0440
        {{- end }}
