{{- if .Values.networkPolicy.enabled }}
{{- $peers := include "infershift.networkPeers" . | fromJson }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "infershift.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "infershift.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "infershift.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- with $peers.monitoring }}
  ingress:
    - from: {{ toJson . }}
      ports: [{port: 8080}]
  {{- end }}
  egress:
    - to: {{ toJson $peers.apiServer }}
      ports:
        {{- range $peers.apiServerPorts }}
        - port: {{ . }}
        {{- end }}
    - to:
        - namespaceSelector: {}
          podSelector:
            matchLabels:
              infershift.dev/component: gateway
      ports: [{port: 8082}]
    # Model servers, whose metrics may be on any port.
    - to:
        - namespaceSelector: {}
          podSelector:
            matchExpressions:
              - {key: infershift.dev/workload, operator: Exists}
    {{- with concat .Values.networkPolicy.prometheus .Values.networkPolicy.existingDeployments }}
    - to: {{ toJson . }}
    {{- end }}
    {{- if .Values.prometheus.url }}
    # To any address, because a node-local DNS cache is not a pod that a selector could name.
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- end }}
{{- end }}
