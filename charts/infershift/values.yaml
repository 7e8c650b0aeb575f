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

crds:
  # Install and upgrade the CustomResourceDefinition with the release.
  enabled: true
  # Leave it on uninstall, and the gateways' role with it. Removing it deletes every workload.
  keep: true

rbac:
  # Let the built-in view role read InferenceWorkloads, and edit and admin write them.
  aggregateRoles: true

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
