apiVersion: v1
kind: Service
metadata:
  {{- include "checkrein.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "checkrein.selectorLabels" . | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https, appProtocol: https}
    - {name: admin, port: 8444, targetPort: admin, appProtocol: https}
    - {name: admission, port: 9443, targetPort: admission, appProtocol: https}
    - {name: metrics, port: 9090, targetPort: metrics, appProtocol: http}
    {{- if .Values.extAuthz.enabled }}
    - {name: ext-authz, port: 9191, targetPort: ext-authz, appProtocol: tls}
    {{- end }}
