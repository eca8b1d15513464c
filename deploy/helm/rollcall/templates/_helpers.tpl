{{/* A pod's revision label adds 11 characters to this, and may have 63. */}}
{{- define "rollcall.name" -}}
{{- contains "rollcall" .Release.Name | ternary .Release.Name (printf "%s-rollcall" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "rollcall.selector" -}}
app.kubernetes.io/name: rollcall
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "rollcall.labels" -}}
{{ include "rollcall.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "rollcall.secret" -}}
{{- .Values.existingSecret | default (include "rollcall.name" .) -}}
{{- end -}}

{{/* A pod's name in this domain follows it from address to address. */}}
{{- define "rollcall.domain" -}}
{{- printf "%s-peers.%s.svc.%s" (include "rollcall.name" .) .Release.Namespace .Values.clusterDomain -}}
{{- end -}}

{{- define "rollcall.peers" -}}
{{- range $i := until (int .Values.replicas) -}}
{{- if $i }},{{ end }}{{ include "rollcall.name" $ }}-{{ $i }}.{{ include "rollcall.domain" $ }}:8848
{{- end -}}
{{- end -}}

{{- define "rollcall.claim" -}}
accessModes: [ReadWriteOnce]
{{- with .className }}
storageClassName: {{ . | quote }}
{{- end }}
resources:
  requests:
    storage: {{ .size | quote }}
{{- end -}}
