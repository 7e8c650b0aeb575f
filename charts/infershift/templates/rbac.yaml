{{- $name := include "infershift.name" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "infershift.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "infershift.labels" . | nindent 4 }}
rules:
  - apiGroups: [infershift.dev]
    resources: [inferenceworkloads]
    verbs: [get, list, watch]
  - apiGroups: [infershift.dev]
    resources: [inferenceworkloads/status]
    verbs: [patch]
  # Some clusters demand this of whoever sets blockOwnerDeletion. The operator adds no finalizer.
  - apiGroups: [infershift.dev]
    resources: [inferenceworkloads/finalizers]
    verbs: [update]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: &manage [get, list, watch, create, patch, delete]
  # For a deploymentRef, whose replica count is all that changes.
  - apiGroups: [apps]
    resources: [deployments/scale]
    verbs: [patch]
  # To hold off while another autoscaler drives such a Deployment.
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [keda.sh]
    resources: [scaledobjects]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [services, serviceaccounts]
    verbs: *manage
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: *manage
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: *manage
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    {{- if .Values.networkPolicy.enabled }}
    verbs: *manage
    {{- else }}
    # To remove the ones made while networkPolicy was enabled.
    verbs: [list, watch, delete]
    {{- end }}
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [{{ $name }}-gateway]
    verbs: [bind]
  # patch sets the deletion cost, so that idle pods go first, and lets a pod into a capped pool.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch]
  # list and get are for naming what a stuck pod waits for.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, list]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get]
---
# To see that a node is about to be drained, and to share out the pools.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-nodes
  labels: {{- include "infershift.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [infershift.dev]
    resources: [gpupools]
    verbs: [list, watch]
  - apiGroups: [infershift.dev]
    resources: [gpupools/status]
    verbs: [patch]
{{- $bindings := list (dict "role" (printf "%s-nodes" $name)) }}
{{- range .Values.watchNamespaces | default (list "") }}
{{- $bindings = append $bindings (dict "role" $name "namespace" .) }}
{{- end }}
{{- range $bindings }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if .namespace }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ .role }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "infershift.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ .role }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
