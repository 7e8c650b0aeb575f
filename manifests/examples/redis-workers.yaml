# Workers that pull jobs from a Redis list, scale on its length, and go to zero when there is no work.
# Install the chart with redis-workers.values.yaml, which defines the queue source. Then:
#
#   kubectl create namespace batch
#   kubectl --namespace batch apply --filename redis-workers.yaml
#   kubectl --namespace batch exec deployment/redis -- redis-cli lpush jobs:waiting "first 20" "second 5"
#
# A job is a unique name and the seconds that it takes. This Redis has no password, and loses its jobs with
# its pod. The Prometheus Operator ignores the prometheus.io annotations: give it a PodMonitor for the port
# named "metrics".
apiVersion: apps/v1
kind: Deployment
metadata:
  name: redis
spec:
  # Two at once would be two queues.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: redis}
  template:
    metadata:
      labels: {app.kubernetes.io/name: redis}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9121"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:7.4
          command: [redis-server, --save, "", --protected-mode, "no"]
          ports:
            - {name: redis, containerPort: 6379}
          # This also creates the counter. The exporter reports a missing list as 0, but omits a missing value.
          readinessProbe:
            exec:
              command: [redis-cli, -e, setnx, "jobs:finished", "0"]
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 20m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
        - name: exporter
          image: oliver006/redis_exporter:v1.45.0
          # Not --check-keys, which searches, and so finds nothing once a list is empty.
          args: ["--check-single-keys=jobs:waiting,jobs:running,jobs:finished"]
          ports:
            - {name: metrics, containerPort: 9121}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: redis
spec:
  selector: {app.kubernetes.io/name: redis}
  ports:
    - {name: redis, port: 6379}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: redis-worker
data:
  # A worker that is killed outright leaves its job in jobs:running, which keeps the workload above zero.
  # To queue that job again: redis-cli lmove jobs:running jobs:waiting right right
  worker.sh: |
    redis() { redis-cli -e -h redis "$@"; }

    # The shell runs a trap only after the current command ends, so SIGTERM never cuts a job short.
    stopping=
    trap 'stopping=yes' TERM

    until [ "$stopping" ]; do
      # One atomic move, so that a job always counts as either waiting or in progress.
      job=$(redis blmove jobs:waiting jobs:running right left 1) || { sleep 1; continue; }
      [ "$job" ] || continue

      echo "working on $job"
      sleep "${job##* }" # Your model goes here.

      # Safe to repeat: only the call that removes the job records it.
      until redis eval "
        if redis.call('lrem', KEYS[1], 1, ARGV[1]) == 1 then
          redis.call('lpush', KEYS[2], ARGV[1])
          redis.call('incr', KEYS[3])
        end" 3 jobs:running jobs:done jobs:finished "$job" >/dev/null; do sleep 1; done
    done
---
apiVersion: infershift.dev/v1alpha1
kind: InferenceWorkload
metadata:
  name: workers
spec:
  routing: None
  signals:
    queue: redis-jobs
  latency:
    p95: 1m # The time to drain the backlog.
  placement:
    idleAfter: 2m
  admission:
    requestTimeout: 2m # The longest job: a worker gets this long to finish after SIGTERM.
  template:
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: redis:7.4
          command: [sh, /worker/worker.sh]
          volumeMounts:
            - {name: worker, mountPath: /worker}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      volumes:
        - name: worker
          configMap: {name: redis-worker}
  cpu:
    concurrency: 1
    maxReplicas: 4
    resources:
      requests: {cpu: 10m, memory: 32Mi}
