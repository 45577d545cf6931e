{{- if .Values.serve.enabled }}
{{- if not (or .Values.existingSecret .Values.secrets.DOUSE_HTTP__API_KEY) }}
{{- fail "serve needs a key: put DOUSE_HTTP__API_KEY in secrets or existingSecret" }}
{{- end }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "douse.name" . }}
  labels: {{- include "douse.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "douse.selector" . | nindent 4 }}
    app.kubernetes.io/component: serve
  ports:
    - {name: http, port: 8080, targetPort: http}
{{- end }}
