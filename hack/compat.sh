#!/usr/bin/env bash
# usage: compat.sh VERSION...
# Runs the main scenarios, and installs the chart, on each of these Kubernetes versions from conda-forge.
# SUITES selects among chart, embedded and cluster. The last two are the main scenarios on that back end.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/.tools
HELM=$(hack/helm.sh)
export HELM

tests=(
  TestJobSucceeds TestJobFails TestDeletedObjectsComeBack TestJobSaysWhyVolcanoHoldsItBack
  TestAllMistakesAreRefusedAtOnce
  TestFromManifestToTableWithKubectl TestTableListAndWatch TestFileHasETagAndGzip TestDeliveryFollowsTheTable
  TestDeploymentKeepsItsRanks TestAgentWaitsForAllPods TestOnlyAJobsPodsGetItsTable TestRoles
  TestNamespaceWithJobsIsDeleted TestDeletingAJobRemovesItsObjects
  TestClustersOpenAPIStillParses TestWatchFromTheFutureIsGone TestStoreGuard TestMigration
  TestUninstallOutlastsTheGarbageCollectorsMemory
)
pattern="^($(IFS='|' && echo "${tests[*]}"))\$"

# shellcheck disable=SC2086 # ARGS is several words.
run_suite() {
  local go_test=(go test -tags compat -count=1 -timeout=20m)
  case $1 in
  chart) "${go_test[@]}" ${ARGS:-} ./test/compat ;;
  embedded) ASCENDJOB_TEST_STORAGE='' "${go_test[@]}" -run "$pattern" ${ARGS:-} ./test/integration ;;
  cluster) ASCENDJOB_TEST_STORAGE=cluster "${go_test[@]}" -run "$pattern" ${ARGS:-} ./test/integration ;;
  *) echo "SUITES has '$1', but only chart, embedded and cluster exist" >&2 && exit 2 ;;
  esac
}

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
  for suite in ${SUITES:-chart embedded cluster}; do
    echo "Kubernetes $version: $suite"
    KUBEBUILDER_ASSETS=$directory/bin run_suite "$suite" || failed+=("$version ($suite)")
  done
done
((${#failed[@]} == 0)) || { echo "Failed on Kubernetes ${failed[*]}" >&2 && exit 1; }
