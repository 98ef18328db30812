#!/usr/bin/env bash
# usage: compat.sh VERSION...
# Runs the main scenarios, and installs the chart, on each of these Kubernetes versions from conda-forge.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/.tools
HELM=$(hack/helm.sh)
export HELM

tests=(
  TestChart TestPlainManifests
  TestJobSucceeds TestJobFails TestDeletedObjectsComeBack TestJobSaysWhyVolcanoHoldsItBack
  TestAllMistakesAreRefusedAtOnce
  TestFromManifestToTableWithKubectl TestTableListAndWatch TestFileHasETagAndGzip TestDeliveryFollowsTheTable
  TestDeploymentKeepsItsRanks TestAgentWaitsForAllPods TestOnlyAJobsPodsGetItsTable TestRoles
  TestNamespaceWithJobsIsDeleted TestDeletingAJobRemovesItsObjects
  TestClustersOpenAPIStillParses TestWatchFromTheFutureIsGone TestStoreGuard TestMigration
  TestUninstallOutlastsTheGarbageCollectorsMemory
)
pattern="^($(IFS='|' && echo "${tests[*]}"))\$"

failed=()
for version in "$@"; do
  directory=$tools/kubernetes-$version
  package=kubernetes-server=$version
  [[ $version != newest ]] || package=kubernetes-server
  hack/conda.sh "$directory" kube-apiserver "$package" || {
    echo "Could not install $package. This needs micromamba." >&2
    exit 3
  }
  # An old kubectl refuses --subresource=ranktable, whatever the cluster.
  ln -sf "$tools/kubernetes/kubectl" "$directory/bin/kubectl"
  "$directory/bin/kube-apiserver" --version
  # shellcheck disable=SC2086 # ARGS is several words.
  KUBEBUILDER_ASSETS=$directory/bin go test -tags compat -p=1 -count=1 -timeout=10m -run "$pattern" ${ARGS:-} \
    ./test/compat ./test/integration || failed+=("$version")
done
((${#failed[@]} == 0)) || { echo "Failed on Kubernetes ${failed[*]}" >&2 && exit 1; }
