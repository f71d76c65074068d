{{- define "clusterstack-operator.pod" }}
args:
  - --source={{ .Values.source }}
  - --github-api-url={{ .Values.github.apiURL }}
  - --oci-plain-http={{ .Values.oci.plainHTTP }}
  - --capi-version={{ .Values.capiVersion }}
  - --resync-period={{ .Values.resyncPeriod }}
  - --hook-port={{ .Values.webhook.hookPort }}
  - --webhook-configuration={{ include "keelson.fullname" . }}
  {{- range .Values.allowedSources }}
  - {{ printf "--allowed-sources=%s" . | quote }}
  {{- end }}
  {{- range .Values.chartMirrors }}
  - {{ printf "--chart-mirror=%s" . | quote }}
  {{- end }}
  {{- if .Values.verifyKeySecret }}
  - --verify-key-file=/etc/keelson/verify/cosign.pub
  {{- end }}
env:
  {{- if eq .Values.source "github" }}
  - {name: GIT_PROVIDER, value: github}
  - {name: GIT_ORG_NAME, value: {{ quote .Values.github.owner }}}
  - {name: GIT_REPOSITORY_NAME, value: {{ quote .Values.github.repository }}}
  {{- else }}
  - {name: OCI_REGISTRY, value: {{ required "oci.repository is needed with source oci" .Values.oci.repository | splitList "/" | first | quote }}}
  - {name: OCI_REPOSITORY, value: {{ quote .Values.oci.repository }}}
  {{- end }}
  {{- with $secret := .Values.credentialsSecret }}
  {{- range list "GIT_ACCESS_TOKEN" "OCI_USERNAME" "OCI_PASSWORD" "OCI_ACCESS_TOKEN" }}
  - name: {{ . }}
    valueFrom:
      secretKeyRef: {name: {{ quote $secret }}, key: {{ . }}, optional: true}
  {{- end }}
  {{- end }}
volumes:
  - {name: tmp, emptyDir: {}}
  {{- with .Values.verifyKeySecret }}
  - name: verify
    secret: {secretName: {{ quote . }}}
  {{- end }}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  {{- if .Values.verifyKeySecret }}
  - {name: verify, mountPath: /etc/keelson/verify, readOnly: true}
  {{- end }}
{{- end }}
{{- include "keelson.deployment" (dict "root" . "own" (include "clusterstack-operator.pod" .)) }}
