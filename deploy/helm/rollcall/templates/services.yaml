apiVersion: v1
kind: Service
metadata:
  name: {{ include "rollcall.name" . }}
  labels:
    {{- include "rollcall.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "rollcall.selector" . | nindent 4 }}
  ports:
    {{- range $name, $offset := dict "http" 0 "grpc" 1000 }}
    - name: {{ $name }}
      # A mesh must pass gRPC on as TCP: a node knows a client by its connection.
      appProtocol: {{ eq $name "grpc" | ternary "tcp" (empty $.Values.tlsSecret | ternary "http" "https") }}
      port: {{ add $.Values.service.port $offset }}
      targetPort: {{ $name }}
      {{- if eq $.Values.service.type "NodePort" }}
      nodePort: {{ add $.Values.service.nodePort $offset }}
      {{- end }}
    {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "rollcall.name" . }}-peers
  labels:
    {{- include "rollcall.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # No node is ready before it has found the others.
  publishNotReadyAddresses: true
  selector:
    {{- include "rollcall.selector" . | nindent 4 }}
  ports:
    - { name: peer, appProtocol: tcp, port: 9849, targetPort: peer }
