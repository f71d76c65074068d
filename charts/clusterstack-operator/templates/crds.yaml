{{- include "keelson.crds" . }}
