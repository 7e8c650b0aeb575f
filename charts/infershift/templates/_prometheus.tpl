{{/*
The credentials that the kubelet mounts, as JSON: for each volume, its source and its files. A file's name is
the operator's setting for it, less "File".
*/}}
{{- define "infershift.prometheusMounts" -}}
{{- $mounts := dict -}}
{{- with .Values.prometheus -}}
{{- if .url -}}
{{- if or .ca.configMap .ca.secret -}}
{{- $_ := set $mounts "ca" (dict "configMap" .ca.configMap "secret" .ca.secret "files" (dict "ca" .ca.key)) -}}
{{- end -}}
{{- if .bearerToken.secret -}}
{{- $_ := set $mounts "bearer" (dict "secret" .bearerToken.secret "files" (dict "token" .bearerToken.key)) -}}
{{- end -}}
{{- if .basicAuth.secret -}}
{{- $files := dict "username" .basicAuth.usernameKey "password" .basicAuth.passwordKey -}}
{{- $_ := set $mounts "basic" (dict "secret" .basicAuth.secret "files" $files) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- toJson $mounts -}}
{{- end }}

{{/* The operator's --prometheus argument. */}}
{{- define "infershift.prometheusSettings" -}}
{{- $values := .Values.prometheus -}}
{{- $settings := pick $values "url" "timeoutSeconds" "pollSeconds" "maxSampleAgeSeconds" "namespaceLabel" "podLabel" -}}
{{- $_ := set $settings "headers" (empty $values.tenant | ternary dict (dict $values.tenantHeader $values.tenant)) -}}
{{- range $volume, $mount := include "infershift.prometheusMounts" . | fromJson -}}
{{- range $file, $key := $mount.files -}}
{{- $_ := set $settings (printf "%sFile" $file) (printf "/etc/infershift/prometheus/%s/%s" $volume $file) -}}
{{- end -}}
{{- end -}}
{{- if $values.bearerToken.serviceAccount -}}
{{- $_ := set $settings "tokenFile" "/var/run/secrets/kubernetes.io/serviceaccount/token" -}}
{{- end -}}
{{- with .Values.queueSources -}}
{{- $_ := set $settings "queues" . -}}
{{- end -}}
{{- /* The kubelet would expand $(NAME) and $$. JSON's own escape passes through it unchanged. */ -}}
{{- toJson $settings | replace "$" "\\u0024" -}}
{{- end }}

{{/* The rules that the schema could not explain. */}}
{{- define "infershift.checkPrometheus" -}}
{{- if and .Values.queueSources (not .Values.prometheus.url) -}}
{{- fail "queueSources needs prometheus.url: queues are read from Prometheus" -}}
{{- end -}}
{{- with .Values.prometheus -}}
{{- if regexMatch "^[^/]*(//[^/]*)?@" .url -}}
{{- fail "prometheus.url must not hold credentials, which would show in the pod's arguments: put them in a Secret and name it in prometheus.basicAuth.secret" -}}
{{- end -}}
{{- if and .url (not (regexMatch "^https?://[^/?#\\s]+[^?#\\s]*$" .url)) -}}
{{- fail "prometheus.url must be an http:// or https:// address with no query, such as http://prometheus.monitoring.svc:9090" -}}
{{- end -}}
{{- if and .basicAuth.secret (or .bearerToken.secret .bearerToken.serviceAccount) -}}
{{- fail "set prometheus.bearerToken or prometheus.basicAuth, not both: a request has one Authorization header" -}}
{{- end -}}
{{- if and .bearerToken.secret .bearerToken.serviceAccount -}}
{{- fail "set prometheus.bearerToken.secret or prometheus.bearerToken.serviceAccount, not both" -}}
{{- end -}}
{{- if and .ca.configMap .ca.secret -}}
{{- fail "set prometheus.ca.configMap or prometheus.ca.secret, not both" -}}
{{- end -}}
{{- if and .url .bearerToken.serviceAccount (not (hasPrefix "https://" .url)) -}}
{{- fail "prometheus.bearerToken.serviceAccount needs an https:// prometheus.url: that token carries the operator's rights in the cluster" -}}
{{- end -}}
{{- end -}}
{{- end }}
