#!/usr/bin/env bash
# Writes artifacts/kustomize/references.yaml. Kustomize's paths have no wildcard, so the file repeats each path for
# every role.
set -euo pipefail
cd "$(dirname "$0")/.."

references() { # kind path...
  local role path
  printf -- '- kind: %s\n  fieldSpecs:\n' "$1"
  for role in Master Scheduler Chief Worker; do
    for path in "${@:2}"; do
      printf '  - {kind: AscendJob, path: spec/replicaSpecs/%s/template/spec/%s}\n' $role "$path"
    done
  done
}

{
  echo '# Written by `make generate`. These fields follow an object that kustomize renames.'
  echo 'nameReference:'
  references ConfigMap volumes/{,projected/sources/}configMap/name \
    {containers,initContainers}/{env/valueFrom/configMapKeyRef,envFrom/configMapRef}/name
  references Secret volumes/{secret/secretName,projected/sources/secret/name} imagePullSecrets/name \
    {containers,initContainers}/{env/valueFrom/secretKeyRef,envFrom/secretRef}/name
  references PersistentVolumeClaim volumes/persistentVolumeClaim/claimName
  references ServiceAccount serviceAccountName
} >artifacts/kustomize/references.yaml
