# A pod reads this when it starts. In the pod's template, a new list would restart every pod.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "rollcall.name" . }}-peers
  labels:
    {{- include "rollcall.labels" . | nindent 4 }}
data:
  peers: {{ include "rollcall.peers" . | quote }}
