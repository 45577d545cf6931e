image:
  repository: douse
  # Empty: the chart's appVersion.
  tag: ""
  pullSecrets: []

# DOUSE_* variables, from three places. Each overrides those before it.
settings:
  DOUSE_KAFKA__BROKERS: kafka:9092
  DOUSE_REDIS__URL: redis://redis:6379/0
# Kept in a Secret: DOUSE_KAFKA__PASSWORD, DOUSE_HTTP__API_KEY, a DOUSE_REDIS__URL with a password.
secrets: {}
# The name of a Secret of your own, whose keys are DOUSE_* variables.
existingSecret: ""

kafkaTls:
  # The name of a Secret with ca.crt and, for a client certificate, tls.crt and tls.key.
  secret: ""
  clientCertificate: false

# The text of a file of house rules, as with --set-file rules=rules.toml. An edit restarts no pod.
rules: ""

# For a model's folder or the feedback file. They go into every pod.
volumes: []
volumeMounts: []

worker:
  enabled: true
  replicas: 2
  # Takes one NVIDIA GPU for each pod. Needs the CUDA image.
  gpu: false
  resources:
    requests: {cpu: 1, memory: 1280Mi}
    # Unless set here, the memory limit is 2Gi, or 6Gi with a GPU.
    limits: {}
  nodeSelector: {}
  tolerations: []

serve:
  # Needs DOUSE_HTTP__API_KEY. With DOUSE_DESK__ENABLED in settings, it serves the moderators' desk.
  enabled: false
  replicas: 2
  gpu: false
  resources:
    requests: {cpu: 1, memory: 1280Mi}
    # Unless set here, the memory limit is 2Gi, or 6Gi with a GPU.
    limits: {}
  nodeSelector: {}
  tolerations: []

# Scales the workers on lag. Needs KEDA 2.13 or later.
keda:
  enabled: false
  minReplicas: 1
  # More workers than partitions would sit idle.
  maxReplicas: 6
  lagPerReplica: 10000

# A PodMonitor and a PrometheusRule for the Prometheus Operator, and the dashboard as a ConfigMap.
monitoring:
  enabled: false
  # What your Prometheus selects on, as in `release: prometheus`.
  labels: {}
