# Step 2 of docs/migrating.md: scale the Deployment "vllm". Callers keep the Service that they have.
apiVersion: infershift.dev/v1alpha1
kind: InferenceWorkload
metadata:
  name: chat
spec:
  latency:
    p95: 10s
  runtime: vLLM
  routing: Direct
  signals:
    source: Prometheus
  gpu:
    deploymentRef: {name: vllm}
    costPerHour: 0.85
