{{- define "infershift.name" -}}
{{- ternary .Release.Name (printf "%s-infershift" .Release.Name) (contains "infershift" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{- define "infershift.selector" -}}
app.kubernetes.io/name: infershift
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "infershift.labels" -}}
{{ include "infershift.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "infershift.image" -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion -}}
{{ .Values.image.repository }}:{{ kindIs "string" $tag | ternary $tag (int64 $tag) }}
{{- end }}

{{/* The peers of every NetworkPolicy, as JSON. */}}
{{- define "infershift.networkPeers" -}}
{{- $values := .Values.networkPolicy -}}
{{- if not $values.apiServerCIDRs -}}
{{- fail "networkPolicy.apiServerCIDRs is required: list the addresses from `kubectl get endpointslice kubernetes`, such as 10.0.0.1/32" -}}
{{- end -}}
{{- $apiServer := list -}}
{{- range $values.apiServerCIDRs }}{{ $apiServer = append $apiServer (dict "ipBlock" (dict "cidr" .)) }}{{ end -}}
{{- $operator := dict
  "namespaceSelector" (dict "matchLabels" (dict "kubernetes.io/metadata.name" .Release.Namespace))
  "podSelector" (dict "matchLabels" (include "infershift.selector" . | fromYaml)) -}}
{{- dict "operator" (list $operator) "apiServer" $apiServer "apiServerPorts" $values.apiServerPorts
  "callers" $values.callers "monitoring" $values.monitoring | toJson -}}
{{- end }}
