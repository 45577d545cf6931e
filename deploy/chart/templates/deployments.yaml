{{- $name := include "douse.name" . }}
{{- /* Apart from the settings, whose checksum restarts the pods: they reload this by themselves. */}}
{{- if .Values.rules }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-rules
  labels: {{- include "douse.labels" . | nindent 4 }}
data:
  rules.toml: {{ toJson .Values.rules }}
{{- end }}
{{- range $command := list "worker" "serve" }}
{{- $own := get $.Values $command }}
{{- $serves := eq $command "serve" }}
{{- if $own.enabled }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-{{ $command }}
  labels: {{- include "douse.labels" $ | nindent 4 }}
spec:
  {{- if or $serves (not $.Values.keda.enabled) }}
  replicas: {{ $own.replicas }}
  {{- end }}
  {{- if and $own.gpu (not $serves) }}
  # A surge would wait for a spare GPU. Comments wait in Kafka meanwhile.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels:
      {{- include "douse.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $command }}
  template:
    metadata:
      labels:
        {{- include "douse.labels" $ | nindent 8 }}
        app.kubernetes.io/component: {{ $command }}
      annotations:
        checksum/settings: {{ include (print $.Template.BasePath "/settings.yaml") $ | sha256sum }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
      nodeSelector: {{ toJson $own.nodeSelector }}
      tolerations: {{ toJson $own.tolerations }}
      containers:
        - name: {{ $command }}
          image: "{{ $.Values.image.repository }}:{{ $.Values.image.tag | default $.Chart.AppVersion }}"
          args: [{{ $command }}]
          envFrom:
            - configMapRef: {name: {{ $name }}}
            {{- if $.Values.secrets }}
            - secretRef: {name: {{ $name }}-values}
            {{- end }}
            {{- with $.Values.existingSecret }}
            - secretRef: {name: {{ quote . }}}
            {{- end }}
          env:
            - {name: DOUSE_METRICS__HOST, value: "0.0.0.0"}
            - {name: DOUSE_METRICS__PORT, value: "9464"}
            {{- if $serves }}
            - {name: DOUSE_HTTP__HOST, value: "0.0.0.0"}
            - {name: DOUSE_HTTP__PORT, value: "8080"}
            {{- end }}
            {{- if $.Values.rules }}
            - {name: DOUSE_RULES, value: /etc/douse/rules/rules.toml}
            {{- end }}
            {{- if $own.gpu }}
            - {name: DOUSE_DEVICE, value: cuda}
            {{- end }}
            {{- if $.Values.kafkaTls.secret }}
            - {name: DOUSE_KAFKA__CA_FILE, value: /etc/douse/kafka/ca.crt}
            {{- if $.Values.kafkaTls.clientCertificate }}
            - {name: DOUSE_KAFKA__CERT_FILE, value: /etc/douse/kafka/tls.crt}
            - {name: DOUSE_KAFKA__KEY_FILE, value: /etc/douse/kafka/tls.key}
            {{- end }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 9464}
            {{- if $serves }}
            - {name: http, containerPort: 8080}
            {{- end }}
          # The port opens once the model has loaded.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 100
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- if $serves }}
          # The Service goes on sending requests for a moment after a pod is told to stop.
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
          {{- end }}
          {{- $limits := ternary (dict "nvidia.com/gpu" 1 "memory" "6Gi") (dict "memory" "2Gi") $own.gpu }}
          resources: {{ merge (deepCopy $own.resources) (dict "limits" $limits) | toJson }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if $.Values.kafkaTls.secret }}
            - {name: kafka-tls, mountPath: /etc/douse/kafka, readOnly: true}
            {{- end }}
            {{- if $.Values.rules }}
            # The whole folder: a file mounted by subPath is never updated.
            - {name: rules, mountPath: /etc/douse/rules, readOnly: true}
            {{- end }}
            {{- range $.Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- with $.Values.kafkaTls.secret }}
        - {name: kafka-tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- if $.Values.rules }}
        - {name: rules, configMap: {name: {{ $name }}-rules}}
        {{- end }}
        {{- range $.Values.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
{{- end }}
