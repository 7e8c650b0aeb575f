# One CPU worker by day; at night, spot GPUs finish the backlog by 06:00. It needs the pool l4-spot from
# pools/gke.yaml, and a queue source named documents, defined as in redis-workers.values.yaml.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: checkpoints
spec:
  # A job that a lost node had begun is carried on by a worker on another.
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 100Gi}
---
apiVersion: infershift.dev/v1alpha1
kind: InferenceWorkload
metadata:
  name: overnight
spec:
  routing: None
  signals:
    queue: documents
  latency:
    p95: 48h # Long enough that the night's deadline is what counts.
  placement:
    idleAfter: 5m
  admission:
    requestTimeout: 2m # Time to write a checkpoint after SIGTERM.
  schedules:
    - name: night
      start: "0 22 * * *"
      end: "0 6 * * *"
      timeZone: Europe/Berlin
      placement: GPU
      finishBacklog: true
    - name: day
      start: "0 6 * * *"
      end: "0 22 * * *"
      timeZone: Europe/Berlin
      placement: CPU
  template:
    spec:
      containers:
        - name: worker
          image: example.com/summarize-worker:1
          volumeMounts:
            - {name: checkpoints, mountPath: /checkpoints}
      volumes:
        - name: checkpoints
          persistentVolumeClaim: {claimName: checkpoints}
  cpu:
    maxReplicas: 1
    resources:
      requests: {cpu: "2", memory: 8Gi}
  gpu:
    image: example.com/summarize-worker:1-cuda
    maxReplicas: 16
    pools:
      - name: l4-spot
