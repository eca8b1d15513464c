apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "rollcall.name" . }}
  labels:
    {{- include "rollcall.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "rollcall.selector" . | nindent 6 }}
