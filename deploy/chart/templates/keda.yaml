{{- if and .Values.worker.enabled .Values.keda.enabled }}
{{- $name := include "douse.name" . }}
{{- $known := include "douse.variables" (mergeOverwrite (deepCopy .Values.settings) .Values.secrets) | fromYaml }}
{{- $group := $known.DOUSE_KAFKA__GROUP | default "douse" }}
{{- $mechanism := $known.DOUSE_KAFKA__SASL_MECHANISM }}
{{- $tls := .Values.kafkaTls }}
{{- $authenticates := or $mechanism $tls.secret }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ $name }}
  labels: {{- include "douse.labels" . | nindent 4 }}
spec:
  scaleTargetRef: {name: {{ $name }}-worker}
  minReplicaCount: {{ .Values.keda.minReplicas }}
  maxReplicaCount: {{ .Values.keda.maxReplicas }}
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: {{ required "KEDA needs settings.DOUSE_KAFKA__BROKERS" $known.DOUSE_KAFKA__BROKERS | nospace | quote }}
        consumerGroup: {{ list $known.DOUSE_NAMESPACE $group | compact | join "." | quote }}
        topic: {{ $known.DOUSE_TOPICS__COMMENTS | default "comments" | quote }}
        offsetResetPolicy: {{ $known.DOUSE_KAFKA__START | default "earliest" }}
        lagThreshold: {{ int .Values.keda.lagPerReplica | quote }}
        {{- with $mechanism }}
        sasl: {{ get (dict "PLAIN" "plaintext" "SCRAM-SHA-256" "scram_sha256" "SCRAM-SHA-512" "scram_sha512") . }}
        {{- end }}
        {{- if or $tls.secret (has (lower (default "" $known.DOUSE_KAFKA__TLS)) (list "true" "1" "yes" "on")) }}
        tls: enable
        {{- end }}
      {{- if $authenticates }}
      authenticationRef: {name: {{ $name }}}
      {{- end }}
{{- if $authenticates }}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: {{ $name }}
  labels: {{- include "douse.labels" . | nindent 4 }}
spec:
  {{- $plainUser := and $mechanism .Values.settings.DOUSE_KAFKA__USERNAME }}
  {{- if $plainUser }}
  configMapTargetRef:
    - {parameter: username, name: {{ $name }}, key: DOUSE_KAFKA__USERNAME}
  {{- end }}
  secretTargetRef:
    {{- if $mechanism }}
    {{- range $parameter := ternary (list "username" "password") (list "password") (empty $plainUser) }}
    {{- $key := print "DOUSE_KAFKA__" (upper $parameter) }}
    {{- $secret := ternary (print $name "-values") $.Values.existingSecret (hasKey $.Values.secrets $key) }}
    - {parameter: {{ $parameter }}, name: {{ required (print "SASL needs " $key " in secrets or existingSecret") $secret | quote }}, key: {{ $key }}}
    {{- end }}
    {{- end }}
    {{- if $tls.secret }}
    - {parameter: ca, name: {{ quote $tls.secret }}, key: ca.crt}
    {{- if $tls.clientCertificate }}
    - {parameter: cert, name: {{ quote $tls.secret }}, key: tls.crt}
    - {parameter: key, name: {{ quote $tls.secret }}, key: tls.key}
    {{- end }}
    {{- end }}
{{- end }}
{{- end }}
