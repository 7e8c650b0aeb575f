# What `make demo` applies: SmolLM2-135M-Instruct on llama-server, sized for a two-core machine.
# The demo's GPU node has no device, so its pods get more CPU instead. On a real one, give the gpu tier a
# CUDA image and --n-gpu-layers, and drop the short waits under placement.
apiVersion: infershift.dev/v1alpha1
kind: InferenceWorkload
metadata:
  name: smollm2
spec:
  latency:
    p95: 4s
  placement:
    promoteAfter: 10s
    demoteAfter: 30s
  template:
    spec:
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: llama-smollm2 # The demo builds this image, with the model inside.
          args:
            - --model
            - /models/smollm2-135m-instruct.gguf
            - --host
            - 0.0.0.0
            - --port
            - "8080"
            - --threads
            - "1"
            - --parallel
            - "1"
            - --ctx-size
            - "512"
          ports:
            - containerPort: 8080
          readinessProbe:
            httpGet: {path: /health, port: 8080}
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            requests: {cpu: 200m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
  cpu:
    concurrency: 1
    maxReplicas: 1
    resources:
      limits: {cpu: 300m}
  gpu:
    concurrency: 1
    maxReplicas: 2
    targetQueueDepth: 8
    resources:
      limits: {cpu: 600m}
