{{- define "keelson.webhookService" -}}
{{- include "keelson.fullname" . }}-webhook
{{- end }}

{{/* The webhooks' Service, and the rights to the Secret in which the operator keeps their certificate. */}}
{{- define "keelson.webhookServing" -}}
---
apiVersion: v1
kind: Service
metadata: {{- merge (dict "name" (include "keelson.webhookService" .)) (include "keelson.metadata" . | fromYaml) | toYaml | nindent 2 }}
spec:
  selector: {{- include "keelson.selectorLabels" . | nindent 4 }}
  ports:
    - {name: webhook, port: {{ .Values.webhook.port }}, targetPort: webhook}
    {{- if .Values.webhook.hookPort }}
    - {name: hooks, port: 443, targetPort: hooks}
    {{- end }}
{{- if not .Values.webhook.certSecret }}
{{ include "keelson.role" (dict "root" . "suffix" "certificate" "namespace" .Release.Namespace "rules" (include "keelson.certificateRules" .)) }}
{{- end }}
{{- end }}

{{- define "keelson.certificateRules" -}}
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ include "keelson.webhookService" . }}-tls]
  verbs: [get, update]
{{- end }}

{{/* The head of a webhook configuration. Takes a dict: root, kind and name. */}}
{{- define "keelson.webhookConfiguration" -}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ .kind }}
metadata:
  name: {{ .name }}
  labels: {{- include "keelson.labels" .root | nindent 4 }}
  {{- with .root.Values.webhook.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* What all webhooks have in common; the operator adds caBundle. Takes a dict: root and path. */}}
{{- define "keelson.webhook" -}}
admissionReviewVersions: [v1]
sideEffects: None
failurePolicy: {{ .root.Values.webhook.failurePolicy }}
clientConfig:
  service:
    namespace: {{ .root.Release.Namespace | quote }}
    name: {{ include "keelson.webhookService" .root }}
    port: {{ .root.Values.webhook.port }}
    path: {{ .path }}
{{- end }}
