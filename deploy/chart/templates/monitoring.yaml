{{- if .Values.monitoring.enabled }}
{{- $name := include "douse.name" . }}
{{- $labels := merge (include "douse.labels" . | fromYaml) .Values.monitoring.labels | toJson }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}
  labels: {{ $labels }}
spec:
  selector:
    matchLabels: {{- include "douse.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  labels: {{ $labels }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  labels:
    {{- include "douse.labels" . | nindent 4 }}
    grafana_dashboard: "1"
data:
  douse.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
