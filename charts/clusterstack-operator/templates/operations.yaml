{{- include "keelson.operations" . }}
