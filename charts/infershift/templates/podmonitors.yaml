{{- if .Values.podMonitors.enabled }}
{{- $name := include "infershift.name" . }}
{{- $labels := merge (include "infershift.labels" . | fromYaml) .Values.podMonitors.labels }}
{{- $watched := empty .Values.watchNamespaces | ternary (dict "any" true) (dict "matchNames" .Values.watchNamespaces) }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "infershift.selector" . | nindent 6 }}
  # Its series grow with the number of workloads.
  sampleLimit: 100000
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .Values.podMonitors.interval }}
      # Its series name their workload's namespace, which must not become exported_namespace.
      honorLabels: true
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}-gateways
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  namespaceSelector: {{ toJson $watched }}
  selector:
    matchLabels:
      infershift.dev/component: gateway
  sampleLimit: {{ int64 .Values.podMonitors.sampleLimit }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .Values.podMonitors.interval }}
      relabelings:
        # A sidecar may have a port of the same name.
        - action: keep
          sourceLabels: [__meta_kubernetes_pod_container_port_number]
          regex: "8082"
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}-models
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  namespaceSelector: {{ toJson $watched }}
  selector:
    matchExpressions:
      - {key: infershift.dev/workload, operator: Exists}
  sampleLimit: {{ int64 .Values.podMonitors.sampleLimit }}
  podMetricsEndpoints:
    # The port differs by runtime and need not be declared, so it comes from an annotation. Each of a pod's
    # containers and ports then gives the same address and labels, and Prometheus merges them into one target.
    - interval: {{ .Values.podMonitors.interval }}
      relabelings:
        - action: keep
          sourceLabels: &address
            - __meta_kubernetes_pod_ip
            - __meta_kubernetes_pod_annotation_infershift_dev_metrics_port
          regex: '.+;\d+'
        - action: replace
          sourceLabels: *address
          regex: '([^:]+);(\d+)'
          targetLabel: __address__
          replacement: $1:$2
        - action: replace
          sourceLabels: *address
          regex: '(.*:.*);(\d+)'
          targetLabel: __address__
          replacement: '[$1]:$2'
        - action: labeldrop
          regex: container
{{- end }}
