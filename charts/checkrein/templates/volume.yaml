{{- with .Values.store }}
{{- if and (not .postgres.secret) .volume.enabled (not .volume.existingClaim) }}
{{- if ge (include "checkrein.bytes" .retention.bytes | int64) (include "checkrein.bytes" .volume.size | int64) }}
{{- fail "store.retention.bytes must be less than store.volume.size: a full volume denies every enforced call" }}
{{- end -}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "checkrein.metadata" $ | nindent 2 }}
  annotations:
    {{- include "checkrein.keep" $ | nindent 4 }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .volume.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ .volume.size }}}
{{- end }}
{{- end }}
