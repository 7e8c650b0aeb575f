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
{{- end }}
