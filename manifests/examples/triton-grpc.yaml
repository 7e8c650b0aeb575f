# gRPC, with nothing of infershift's in the request path. Callers use vision:8001.
# Triton has no latency histogram, so the tier is pinned, and it is scaled on its queue and mean request time.
apiVersion: infershift.dev/v1alpha1
kind: InferenceWorkload
metadata:
  name: vision
spec:
  latency:
    p95: 500ms
  runtime: Triton
  routing: Direct
  port: 8001
  placement:
    mode: GPU
  template:
    spec:
      containers:
        - name: server
          image: example.com/vision-triton:1 # Triton, with your models in /models.
          command: [tritonserver, --model-repository=/models]
          ports:
            - {name: http, containerPort: 8000}
            - {name: grpc, containerPort: 8001}
            - {name: metrics, containerPort: 8002}
  cpu:
    resources:
      requests: {cpu: "4", memory: 8Gi}
  gpu: {}
