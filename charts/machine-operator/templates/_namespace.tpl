{{- define "machine-operator.coreNamespace" -}}
{{- default .Release.Namespace .Values.reservations.namespace -}}
{{- end }}
