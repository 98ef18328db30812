#!/usr/bin/env bash
# Renders the chart's defaults into deploy, its objects for cluster storage into clusterstore, and those for Kueue into
# kueue. These directories are in artifacts, or in the directory $1.
set -euo pipefail
cd "$(dirname "$0")/.."
out=${1:-artifacts}
mkdir -p "$out/deploy" "$out/clusterstore" "$out/kueue"
values=storage=
helm=$(hack/helm.sh)
namespace=ascendjob-system

header() { printf '# Rendered from artifacts/chart by `make generate`. For Kubernetes %s and later.\n' "$1"; }

# Versions of helm differ in their blank lines.
render() { # kubernetes template...
  local template
  for template in "${@:2}"; do
    "$helm" template ascendjob artifacts/chart --namespace $namespace --kube-version "$1" --set $values \
      --show-only "templates/$template.yaml"
  done | grep -v -e '^# Source: ' -e '^ *$'
}

{
  header 1.17
  # The chart has no Namespace, because an uninstall would take the data with it.
  printf 'apiVersion: v1\nkind: Namespace\nmetadata:\n  name: %s\n' $namespace
  render 1.17.0 rbac priorityclass
} >"$out/deploy/rbac.yaml"
{
  header 1.19
  echo '# Apply rbac.yaml first. To uninstall and keep the data, run'
  echo '# `kubectl delete clusterrole ascendjob-apiserver:uninstall`, and then delete what is in this file.'
  render 1.19.0 service workload apiservice
} >"$out/deploy/server.yaml"
{
  header 1.29
  render 1.29.0 flowcontrol
} >"$out/deploy/flowcontrol.yaml"

values=storage=cluster
{
  header 1.17
  render 1.17.0 store
} >"$out/clusterstore/store.yaml"
{
  header 1.29
  render 1.29.0 storeflowcontrol
} >"$out/clusterstore/flowcontrol.yaml"

values=kueue.enabled=true
{
  header 1.17
  render 1.17.0 kueue
} >"$out/kueue/rbac.yaml"
