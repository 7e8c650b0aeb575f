# caller -> front -> small, which restates the question and routes it -> small or medium
apiVersion: infershift.dev/v1alpha1
kind: InferenceWorkload
metadata:
  name: front
spec:
  latency: {p95: 30s}
  admission: {maxInputTokens: 500}
  cpu:
    concurrency: 32 # It mostly waits.
  template:
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: python:3.13-slim
          command: [python, /stages/front.py]
          ports: [{containerPort: 8080}]
          volumeMounts: [{name: stages, mountPath: /stages}]
          resources:
            requests: {cpu: 20m, memory: 32Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      volumes:
        - name: stages
          configMap: {name: pipeline-stages}
---
apiVersion: infershift.dev/v1alpha1
kind: InferenceWorkload
metadata:
  name: small
spec:
  runtime: LlamaCpp
  latency: {p95: 10s}
  admission:
    maxInputTokens: 700
    maxOutputTokens: 64
    overBudget: Shorten
  cpu: {concurrency: 1, maxReplicas: 2}
  template:
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: llama-smollm2
          args: [--model, /models/smollm2-135m-instruct.gguf, --host, 0.0.0.0, --port, "8080",
                 --threads, "1", --parallel, "1", --ctx-size, "1024"]
          ports: [{containerPort: 8080}]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
apiVersion: infershift.dev/v1alpha1
kind: InferenceWorkload
metadata:
  name: medium
spec:
  runtime: LlamaCpp
  latency: {p95: 20s}
  admission:
    maxInputTokens: 700
    maxOutputTokens: 96
    overBudget: Shorten
  cpu: {concurrency: 1, maxReplicas: 2}
  gpu: {concurrency: 1, maxReplicas: 1}
  template:
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: llama-smollm2
          args: [--model, /models/smollm2-135m-instruct.gguf, --host, 0.0.0.0, --port, "8080",
                 --threads, "1", --parallel, "1", --ctx-size, "1024"]
          ports: [{containerPort: 8080}]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
