# One image serves as the operator, the gateways and the drain sidecars. None is published: build the
# Dockerfile, and push it where your nodes can pull it.
image:
  repository: infershift
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
# Secrets of these names must also exist in each namespace that has workloads.
imagePullSecrets: []

# Namespaces to manage. Empty means all of them. With a list, the operator gets rights in those only,
# apart from reading nodes.
watchNamespaces: []

# Give no GPU to a workload without a GPUPool. Otherwise, until a pool offers nvidia.com/gpu, a GPU tier
# simply asks for that resource.
requireGPUPool: false

crds:
  # Install and upgrade the CustomResourceDefinition with the release.
  enabled: true
  # Leave it on uninstall, and the gateways' role with it. Removing it deletes every workload.
  keep: true

rbac:
  # Let the built-in view role read InferenceWorkloads, and edit and admin write them.
  aggregateRoles: true

# A source of signals, for workloads that ask for it. Thanos and Mimir serve too.
prometheus:
  # Such as http://prometheus.monitoring.svc:9090. Empty turns the source off.
  url: ""
  # Sent in tenantHeader, if set. Thanos calls that header THANOS-TENANT.
  tenant: ""
  tenantHeader: X-Scope-OrgID
  timeoutSeconds: 10
  pollSeconds: 5
  # An older sample is stale. Keep this above twice the scrape interval.
  maxSampleAgeSeconds: 90
  # The labels that name a scraped pod.
  namespaceLabel: namespace
  podLabel: pod
  # What follows names objects in the release's namespace. The kubelet mounts them and keeps them up to date.
  ca:
    configMap: ""
    secret: ""
    key: ca.crt
  bearerToken:
    secret: ""
    key: token
    # Send the operator's own token instead, as OpenShift expects. Only over https.
    serviceAccount: false
  basicAuth:
    secret: ""
    usernameKey: username
    passwordKey: password

# Job queues that workloads may name in signals.queue. Needs prometheus.url.
queueSources: {}
#  redis-jobs:
#    # The namespaces whose workloads may use it.
#    namespaces: [batch]
#    # Jobs that wait.
#    depth: {metric: redis_key_size, labels: {namespace: batch, key: "jobs:waiting"}}
#    # Optional: jobs that workers hold. Without it, workers never go to zero.
#    inProgress: {metric: redis_key_size, labels: {namespace: batch, key: "jobs:running"}}
#    # Optional: a counter of finished jobs.
#    finished: {metric: redis_key_value, labels: {namespace: batch, key: "jobs:finished"}}

# Have the Prometheus Operator scrape this operator, the gateways and the model pods.
podMonitors:
  enabled: false
  # What your Prometheus selects PodMonitors by, such as release: kube-prometheus-stack.
  labels: {}
  interval: 15s
  # A gateway or model pod with more series than this fails its scrape.
  sampleLimit: 10000

# For clusters that deny traffic by default: policies for the operator, and for each workload's own hops.
networkPolicy:
  enabled: false
  # The API server's own addresses and ports, as `kubectl get endpointslice kubernetes` shows them.
  # Required when enabled.
  apiServerCIDRs: []
  apiServerPorts: [443, 6443]
  # NetworkPolicy peers that may call a workload. The default is every pod in its namespace.
  callers:
    - podSelector: {}
  # NetworkPolicy peers that may scrape the operator, the gateways and the model pods.
  monitoring: []
  # NetworkPolicy peers behind prometheus.url, which the operator may call.
  prometheus: []
  # NetworkPolicy peers for the pods of your own Deployments (deploymentRef), which the operator may scrape.
  existingDeployments: []

# debug, info, warning or error. Logs are JSON.
logLevel: info

# These apply to the operator's pod.
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
