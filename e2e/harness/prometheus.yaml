# install_prometheus fills in the image and the configuration.
apiVersion: v1
kind: ServiceAccount
metadata: {name: prometheus}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: test-prometheus}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: test-prometheus}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: test-prometheus}
subjects:
  - {kind: ServiceAccount, name: prometheus, namespace: $namespace}
---
apiVersion: v1
kind: Service
metadata: {name: prometheus}
spec:
  selector: {app.kubernetes.io/name: prometheus}
  ports: [{port: 9090}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: prometheus}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: prometheus}
  template:
    metadata:
      labels: {app.kubernetes.io/name: prometheus}
      # In the template, so that a change to it starts a new pod.
      annotations: {configuration: $configuration}
    spec:
      serviceAccountName: prometheus
      # The node that scenarios never drain, since its samples go with the pod.
      nodeSelector: {kubernetes.io/hostname: $node}
      containers:
        - name: prometheus
          image: $image
          args: [--config.file=/configuration/prometheus.json, --storage.tsdb.path=/data/samples]
          readinessProbe:
            httpGet: {path: /-/ready, port: 9090}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 10
          resources:
            requests: {cpu: 50m, memory: 128Mi}
          securityContext: $restricted
          volumeMounts:
            - {name: configuration, mountPath: /configuration}
            - {name: data, mountPath: /data}
        - name: discovery
          image: $image
          command: [python, /opt/prometheus/pod_discovery.py, $pods_file]
          securityContext: $restricted
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - name: configuration
          downwardAPI:
            items:
              - path: prometheus.json
                fieldRef: {fieldPath: "metadata.annotations['configuration']"}
        - name: data
          emptyDir: {}
