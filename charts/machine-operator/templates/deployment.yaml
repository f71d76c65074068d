{{- define "machine-operator.pod" }}
args:
  - --slot-hold={{ .Values.slots.hold }}
  - --slot-guard={{ .Values.slots.guard }}
  - {{ printf "--reservation-image=%s" .Values.reservations.image | quote }}
  {{- range .Values.reservations.pullSecrets }}
  - {{ printf "--reservation-pull-secret=%s" . | quote }}
  {{- end }}
env:
  - {name: IMPERATOR_CORE_NAMESPACE, value: {{ include "machine-operator.coreNamespace" . | quote }}}
{{- end }}
{{- include "keelson.deployment" (dict "root" . "own" (include "machine-operator.pod" .)) }}
