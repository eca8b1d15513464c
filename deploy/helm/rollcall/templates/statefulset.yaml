{{- $scheme := empty .Values.tlsSecret | ternary "HTTP" "HTTPS" -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "rollcall.name" . }}
  labels:
    {{- include "rollcall.labels" . | nindent 4 }}
spec:
  serviceName: {{ include "rollcall.name" . }}-peers
  replicas: {{ .Values.replicas }}
  # A cluster is founded only when all of its nodes run.
  podManagementPolicy: Parallel
  # Clients return to a restarted node before the next one stops.
  minReadySeconds: 15
  selector:
    matchLabels:
      {{- include "rollcall.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "rollcall.labels" . | nindent 8 }}
      {{- $scrape := dict "prometheus.io/scrape" "true" "prometheus.io/port" "8848" "prometheus.io/scheme" (lower $scheme) }}
      {{- with merge dict .Values.podAnnotations (ternary $scrape dict .Values.publicMetrics) }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- if .Values.withoutRBAC }}
      automountServiceAccountToken: false
      {{- else }}
      serviceAccountName: {{ include "rollcall.name" . }}
      {{- end }}
      # They would set ROLLCALL_* variables, which are flags.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      {{- range $key, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "rollcall.selector" . | nindent 20 }}
      {{- end }}
      containers:
        - name: rollcall
          image: {{ required "set image to the one that you built from Rollcall's Dockerfile" .Values.image | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args:
            - serve
            - --listen=0.0.0.0:8848
            - --advertise=$(POD_NAME).{{ include "rollcall.domain" . }}:8848
            - --data-dir=/var/lib/rollcall/{{ .Values.storage.directory }}
            - --auth={{ .Values.auth }}
            {{- if .Values.backups.enabled }}
            - --backup-dir=/var/lib/rollcall-backups
            - --backup-every={{ .Values.backups.every }}
            - --backup-keep={{ int .Values.backups.keep }}
            {{- with .Values.backups.recipients }}
            - --backup-recipients={{ join "," . }}
            {{- end }}
            {{- end }}
            {{- if .Values.tlsSecret }}
            - --tls-cert=/etc/rollcall/tls/tls.crt
            - --tls-key=/etc/rollcall/tls/tls.key
            {{- end }}
            {{- if .Values.publicMetrics }}
            - --public-metrics
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ . | quote }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            {{- if not .Values.withoutRBAC }}
            - name: ROLLCALL_STATEFULSET_POD
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            {{- end }}
            - name: ROLLCALL_PEERS
              valueFrom:
                configMapKeyRef: { name: {{ include "rollcall.name" . }}-peers, key: peers }
            - name: ROLLCALL_CLUSTER_SECRET
              valueFrom:
                secretKeyRef: { name: {{ include "rollcall.secret" . | quote }}, key: cluster-secret }
            - name: ROLLCALL_ADMIN_PASSWORD
              valueFrom:
                secretKeyRef: { name: {{ include "rollcall.secret" . | quote }}, key: admin-password }
            {{- range list "data-key" "old-data-key" "old-cluster-secret" }}
            - name: ROLLCALL_{{ . | upper | replace "-" "_" }}
              valueFrom:
                secretKeyRef: { name: {{ include "rollcall.secret" $ | quote }}, key: {{ . }}, optional: true }
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - { name: http, containerPort: 8848 }
            - { name: grpc, containerPort: 9848 }
            - { name: peer, containerPort: 9849 }
          # Only readiness depends on the others: a node that waits for them must not be killed.
          startupProbe:
            httpGet: { path: /nacos/v1/console/health/liveness, port: http, scheme: {{ $scheme }} }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /nacos/v1/console/health/liveness, port: http, scheme: {{ $scheme }} }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /nacos/v1/console/health/readiness, port: http, scheme: {{ $scheme }} }
            periodSeconds: 3
            timeoutSeconds: 3
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/rollcall }
            {{- if .Values.backups.enabled }}
            - { name: backups, mountPath: /var/lib/rollcall-backups }
            {{- end }}
            {{- if .Values.tlsSecret }}
            - { name: tls, mountPath: /etc/rollcall/tls, readOnly: true }
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      {{- if or .Values.tlsSecret .Values.extraVolumes }}
      volumes:
        {{- if .Values.tlsSecret }}
        - name: tls
          secret: { secretName: {{ .Values.tlsSecret | quote }} }
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
      {{- end }}
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        {{- include "rollcall.claim" .Values.storage | nindent 8 }}
    {{- if .Values.backups.enabled }}
    - metadata: { name: backups }
      spec:
        {{- include "rollcall.claim" .Values.backups | nindent 8 }}
    {{- end }}
