# The operator binds each workload's gateways to this, in that workload's namespace only.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "infershift.name" . }}-gateway
  labels: {{- include "infershift.labels" . | nindent 4 }}
  {{- if .Values.crds.keep }}
  annotations:
    # Workloads outlive an uninstall, and their gateways must keep following their pods.
    helm.sh/resource-policy: keep
  {{- end }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [infershift.dev]
    resources: [inferenceworkloads]
    verbs: [list, watch]
