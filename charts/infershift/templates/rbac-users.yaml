{{- if .Values.rbac.aggregateRoles }}
{{- /* A workload runs pods, so only roles that can already create Deployments may write one. */}}
{{- range $role, $verbs := dict "view" (list "get" "list" "watch") "edit" (list "create" "update" "patch" "delete" "deletecollection") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "infershift.name" $ }}-{{ $role }}
  labels:
    {{- include "infershift.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - apiGroups: [infershift.dev]
    resources: [inferenceworkloads]
    verbs: {{ toJson $verbs }}
{{- end }}
{{- end }}
