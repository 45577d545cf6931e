{{- define "douse.name" -}}
{{- $name := ternary .Release.Name (printf "%s-douse" .Release.Name) (contains "douse" .Release.Name) -}}
{{- $name | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{- define "douse.selector" -}}
app.kubernetes.io/name: douse
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "douse.labels" -}}
{{ include "douse.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* YAML reads a bare `off` as false, and Helm prints a large number as 1e+06. */}}
{{- define "douse.variables" -}}
{{- range $name, $value := . }}
{{- if kindIs "string" $value }}
{{ $name }}: {{ toJson $value }}
{{- else if kindIs "bool" $value }}
{{ $name }}: {{ ternary "true" "off" $value | quote }}
{{- else if not (kindIs "invalid" $value) }}
{{ $name }}: {{ toJson $value | quote }}
{{- end }}
{{- end }}
{{- end }}
