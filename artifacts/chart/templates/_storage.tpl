{{/*
With --reuse-values, Helm uses the defaults of the installed chart. So every value that was added after the first
release can be absent.
*/}}

{{/* The back end: cluster, external or embedded. */}}
{{- define "ascendjob.storage" -}}
{{- if eq (toString .Values.storage) "cluster" }}cluster
{{- else if .Values.externalEtcd.servers }}external
{{- else }}embedded
{{- end }}
{{- end }}

{{- define "ascendjob.replicas" -}}
{{- $storage := include "ascendjob.storage" . }}
{{- if eq $storage "cluster" }}{{ (.Values.clusterStorage | default dict).replicas | default 2 | int }}
{{- else if eq $storage "external" }}{{ int .Values.externalEtcd.replicas }}
{{- else }}1
{{- end }}
{{- end }}

{{/* This fails if the values name two back ends, or one that does not have the site's jobs. */}}
{{- define "ascendjob.checkStorage" -}}
{{- $wantsCluster := eq (include "ascendjob.storage" .) "cluster" }}
{{- if and $wantsCluster .Values.externalEtcd.servers }}
{{- fail "storage=cluster cannot be used with externalEtcd.servers. Remove one of them. To leave an external etcd, use `ascendjob-apiserver move-store --to cluster`." }}
{{- end }}

{{- $record := (lookup "v1" "ConfigMap" .Release.Namespace "ascendjob-store").data | default dict }}
{{- $hasCluster := eq (get $record "storage") "cluster" }}
{{- /* The record is deleted with the namespace, but cluster storage is not. */}}
{{- if and (not (get $record "id")) (.Capabilities.APIVersions.Has "store.mindxdl.gitee.com/v1") }}
{{- $hasCluster = or $hasCluster (lookup "store.mindxdl.gitee.com/v1" "Envelope" "" "anchor") }}
{{- end }}
{{- $lost := "If the store is lost, see \"Change the back end\" in docs/reference/chart.md." }}
{{- if get $record "migration" }}
{{- /* The jobs are being moved, and the command that moves them decides when to switch. */}}
{{- else if and $hasCluster (not $wantsCluster) }}
{{- fail (printf "This site keeps its jobs in cluster storage, but the values do not have storage=cluster. If you forgot the value, add --set storage=cluster or --reuse-values. To move the jobs to an etcd, use `ascendjob-apiserver move-store`. %s" $lost) }}
{{- else if and $wantsCluster (get $record "id") (not $hasCluster) }}
{{- fail (printf "This site keeps its jobs in an etcd, and storage=cluster would start the server without them. To move the jobs, use `ascendjob-apiserver move-store --to cluster`. To keep the etcd, use --set storage=\"\". %s" $lost) }}
{{- end }}
{{- end }}

{{/* kube-apiserver would reject this change too, but only after Helm has upgraded the other objects. */}}
{{- define "ascendjob.checkClaim" -}}
{{- $live := lookup "apps/v1" "StatefulSet" .Release.Namespace "ascendjob-apiserver" }}
{{- if and $live (eq (include "ascendjob.storage" .) "embedded") }}
{{- $hasTemplate := not (empty $live.spec.volumeClaimTemplates) }}
{{- if ne $hasTemplate (empty .Values.embeddedEtcd.claimName) }}
{{- fail "An upgrade cannot add or remove embeddedEtcd.claimName, because a StatefulSet's volumeClaimTemplates cannot change. If you forgot the value, add it or --reuse-values. Otherwise see \"Change the volume\" in docs/reference/chart.md." }}
{{- end }}
{{- end }}
{{- end }}
