# Chart values for redis-workers.yaml, applied in the namespace "batch".
prometheus:
  url: http://prometheus.monitoring.svc:9090
queueSources:
  redis-jobs:
    namespaces: [batch]
    # The namespace label keeps out another team's Redis with the same keys.
    depth:
      metric: redis_key_size
      labels: {namespace: batch, key: "jobs:waiting"}
    inProgress:
      metric: redis_key_size
      labels: {namespace: batch, key: "jobs:running"}
    finished:
      metric: redis_key_value
      labels: {namespace: batch, key: "jobs:finished"}
