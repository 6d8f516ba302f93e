{{/* The metadata of an object that Prometheus finds by its labels. */}}
{{- define "checkrein.monitoringMetadata" -}}
name: checkrein
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "checkrein.monitoringLabels" . | nindent 2 }}
{{- end }}

{{- define "checkrein.monitoringLabels" -}}
{{ merge (include "checkrein.labels" . | fromYaml) .Values.monitoring.labels | toYaml }}
{{- end }}

{{/* The PromQL matchers for this release's series. */}}
{{- define "checkrein.series" -}}
job="checkrein",namespace="{{ .Release.Namespace }}"
{{- end }}
