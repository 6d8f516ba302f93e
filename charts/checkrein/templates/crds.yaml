{{- /* Helm upgrades templates, but never a crds/ folder. Deleting a CRD would erase every policy, so they are kept. */}}
{{- if .Values.crds.enabled }}
{{- range $path, $_ := .Files.Glob "generated/checkrein.dev_*.yaml" }}
{{- $ours := dict "labels" (include "checkrein.labels" $ | fromYaml) "annotations" (include "checkrein.keep" $ | fromYaml) }}
---
{{ merge ($.Files.Get $path | fromYaml) (dict "metadata" $ours) | toYaml }}
{{- end }}
{{- end }}
