{{- range $name, $value := .Values.settings }}
{{- if and $value (or (regexMatch "__(PASSWORD|API_KEY)$" $name) (and (eq $name "DOUSE_REDIS__URL") (regexMatch "@|password=" (toString $value)))) }}
{{- fail (printf "%s holds a secret: move it from settings to secrets or existingSecret" $name) }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "douse.name" . }}
  labels: {{- include "douse.labels" . | nindent 4 }}
data: {{- include "douse.variables" .Values.settings | trim | nindent 2 }}
{{- if .Values.secrets }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "douse.name" . }}-values
  labels: {{- include "douse.labels" . | nindent 4 }}
data:
  {{- range $name, $value := .Values.secrets }}
  {{ $name }}: {{ b64enc $value | quote }}
  {{- end }}
{{- end }}
