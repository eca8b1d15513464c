{{- if not .Values.existingSecret }}
{{- $old := (lookup "v1" "Secret" .Release.Namespace (include "rollcall.name" .)).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "rollcall.name" . }}
  labels:
    {{- include "rollcall.labels" . | nindent 4 }}
  annotations:
    # The volumes outlive an uninstall, and the password and the key must stay with their data.
    helm.sh/resource-policy: keep
# A tool that only renders the chart draws new values, with which a restarted pod could not join.
immutable: true
data:
  cluster-secret: {{ get $old "cluster-secret" | default (randAlphaNum 48 | b64enc) | quote }}
  admin-password: {{ get $old "admin-password" | default (randAlphaNum 24 | b64enc) | quote }}
  {{- /* An upgrade adds no key: nobody would have been told to keep it. */}}
  {{- if or (not $old) (hasKey $old "data-key") }}
  data-key: {{ get $old "data-key" | default (randAlphaNum 48 | b64enc) | quote }}
  {{- end }}
{{- end }}
