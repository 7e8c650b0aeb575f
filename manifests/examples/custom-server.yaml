# A server of your own, with no gateway. It is measured by the metrics that you name.
apiVersion: infershift.dev/v1alpha1
kind: InferenceWorkload
metadata:
  name: ranker
spec:
  latency:
    p95: 250ms # Give the histogram an edge here.
  routing: Direct
  signals:
    port: 9100
    metrics:
      waiting: ranker_requests_waiting
      running: ranker_requests_running
      latency: ranker_request_seconds
      errors: ranker_errors_total
  template:
    spec:
      containers:
        - name: server
          image: example.com/ranker:1
          ports:
            - containerPort: 8080
  cpu:
    resources:
      requests: {cpu: "2", memory: 2Gi}
  gpu:
    image: example.com/ranker:1-cuda
