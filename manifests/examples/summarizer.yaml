# The shortest useful workload. Callers use http://summarizer:8080, wherever it runs.
apiVersion: infershift.dev/v1alpha1
kind: InferenceWorkload
metadata:
  name: summarizer
spec:
  latency:
    p95: 10s
  template:
    spec:
      containers:
        - name: server
          image: example.com/summarizer:1
          ports:
            - containerPort: 8080
  cpu:
    resources:
      requests: {cpu: "1", memory: 2Gi}
  gpu:
    image: example.com/summarizer:1-cuda
