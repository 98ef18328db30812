{{- if eq .Values.certificate.source "cert-manager" -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: ascendjob-apiserver
  namespace: {{ .Release.Namespace }}
spec:
  secretName: ascendjob-apiserver-tls
  dnsNames:
  - {{ include "ascendjob.host" . }}
  usages: [digital signature, key encipherment, server auth]
  issuerRef: {{- .Values.certificate.issuerRef | default (dict "name" "ascendjob-apiserver") | toYaml | nindent 4 }}
{{- if not .Values.certificate.issuerRef }}
---
# This CA lasts longer than the certificate. A self-signed certificate would change the caBundle at each renewal,
# a minute before the pod sees its new key.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: ascendjob-apiserver
  namespace: {{ .Release.Namespace }}
spec:
  ca: {secretName: ascendjob-apiserver-issuer}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: ascendjob-apiserver-issuer
  namespace: {{ .Release.Namespace }}
spec:
  secretName: ascendjob-apiserver-issuer
  commonName: ascendjob-apiserver-issuer
  isCA: true
  duration: 87600h
  privateKey: {rotationPolicy: Never}
  issuerRef: {name: ascendjob-apiserver-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: ascendjob-apiserver-root
  namespace: {{ .Release.Namespace }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
