{{- with .Values.store }}
{{- if and (not .postgres.secret) .volume.enabled (not .volume.existingClaim) }}
{{- if gt (mul 5 (include "checkrein.bytes" .retention.bytes)) (mul 2 (include "checkrein.bytes" .volume.size)) }}
{{- fail "store.volume.size must be at least 2.5 times store.retention.bytes, since a full volume denies every enforced call: raise the first or lower the second" }}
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
