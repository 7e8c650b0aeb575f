{{- include "infershift.checkPrometheus" . }}
{{- $mounts := include "infershift.prometheusMounts" . | fromJson }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "infershift.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "infershift.labels" . | nindent 4 }}
spec:
  # There is no leader election, so two operators must never run at once. Serving does not need one.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels: {{- include "infershift.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "infershift.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "infershift.name" . }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      {{- with pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- range $key, $value := . }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      {{- end }}
      containers:
        - name: operator
          image: {{ include "infershift.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --log-level={{ .Values.logLevel }}
            - operator
            - {{ printf "--image=%s" (include "infershift.image" .) | quote }}
            - --image-pull-policy={{ .Values.image.pullPolicy }}
            - --gateway-role={{ include "infershift.name" . }}-gateway
            {{- if .Values.requireGPUPool }}
            - --require-gpu-pool
            {{- end }}
            {{- range .Values.imagePullSecrets }}
            - {{ printf "--image-pull-secret=%s" .name | quote }}
            {{- end }}
            {{- range .Values.watchNamespaces }}
            - --namespace={{ . }}
            {{- end }}
            {{- if .Values.networkPolicy.enabled }}
            - {{ printf "--network-policy=%s" (include "infershift.networkPeers" .) | quote }}
            {{- end }}
            {{- if .Values.prometheus.url }}
            - {{ printf "--prometheus=%s" (include "infershift.prometheusSettings" .) | quote }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: 8080
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 3
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      {{- if $mounts }}
          # Whole volumes, since the kubelet never updates a subPath.
          volumeMounts:
            {{- range $volume, $_ := $mounts }}
            - name: prometheus-{{ $volume }}
              mountPath: /etc/infershift/prometheus/{{ $volume }}
              readOnly: true
            {{- end }}
      volumes:
        {{- range $volume, $mount := $mounts }}
        - name: prometheus-{{ $volume }}
          {{- if $mount.secret }}
          secret:
            secretName: {{ quote $mount.secret }}
          {{- else }}
          configMap:
            name: {{ quote $mount.configMap }}
          {{- end }}
            items:
              {{- range $file, $key := $mount.files }}
              - {key: {{ quote $key }}, path: {{ $file }}}
              {{- end }}
        {{- end }}
      {{- end }}
