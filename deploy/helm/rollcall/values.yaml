# The image that you built from the Dockerfile and pushed. Required.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# Three or five. Changing it restarts no pod, and those that go leave the cluster first.
replicas: 3
# For those who may not make a Role. Pods then cannot tell a scale-down from a restart,
# so run `rollcall cluster remove` for each before lowering replicas.
withoutRBAC: false
clusterDomain: cluster.local

# on, observe or off.
auth: "on"
# A Secret with the keys cluster-secret, admin-password and data-key, and during a change
# old-cluster-secret or old-data-key. Without one, Helm makes it once and keeps it. Tools
# that only render the chart, as Argo CD does, need one. Keep a copy of data-key elsewhere.
existingSecret: ""
# A Secret of type kubernetes.io/tls. HTTP and gRPC then accept only TLS.
tlsSecret: ""
# Serve /metrics without a login, and mark the pods for Prometheus.
publicMetrics: false

service:
  type: ClusterIP
  # gRPC is always at this port plus 1000, where SDKs look for it.
  port: 8848
  # For type NodePort; gRPC is again at this plus 1000.
  nodePort: 30848
  annotations: {}

storage:
  size: 5Gi
  className: ""
  # The data directory within the volume. A restore makes a new one beside it.
  directory: data

# Scheduled backups, on a second volume of each pod.
backups:
  enabled: true
  every: 1h
  keep: 48
  # Public age keys for which the backups are encrypted, in place of the data key.
  recipients: []
  size: 5Gi
  className: ""

# Further flags of `rollcall serve`, variables, and volumes with the files that they name.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

resources:
  requests: { cpu: 250m, memory: 256Mi }
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
# Replaces the preference for one pod on each machine.
affinity: {}
