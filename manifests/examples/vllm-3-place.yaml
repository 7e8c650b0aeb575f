# Step 3 of docs/migrating.md: add the gateway and a CPU tier. Callers use http://chat:8000.
apiVersion: infershift.dev/v1alpha1
kind: InferenceWorkload
metadata:
  name: chat
spec:
  latency:
    p95: 10s
  runtime: vLLM
  gpu:
    deploymentRef: {name: vllm}
    minReplicas: 0
    concurrency: 64 # The gateway sends a replica no more, so match what yours can run at once.
    costPerHour: 0.85
  cpu:
    resources:
      requests: {cpu: "8", memory: 16Gi}
  template:
    spec:
      containers:
        - name: server
          image: vllm/vllm-openai-cpu:v0.31.0
          args: [--model, Qwen/Qwen2.5-0.5B-Instruct] # The model that "vllm" serves.
          ports:
            - containerPort: 8000
