# Step 1 of docs/migrating.md: watch the Deployment "vllm", which KEDA still scales, and change nothing.
apiVersion: infershift.dev/v1alpha1
kind: InferenceWorkload
metadata:
  name: chat
spec:
  latency:
    p95: 10s # One of vLLM's bucket edges, so it can be judged exactly.
  runtime: vLLM
  routing: Direct
  signals:
    source: Prometheus
  placement:
    mode: Recommend
  gpu:
    deploymentRef: {name: vllm}
    minReplicas: 0 # Lets it advise giving up the last GPU.
    costPerHour: 0.85
  cpu:
    resources:
      requests: {cpu: "8", memory: 16Gi}
