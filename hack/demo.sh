#!/usr/bin/env bash
# Runs the example job in a temporary sandbox, and shows each command and its output.
set -euo pipefail
cd "$(dirname "$0")/.."

dir=$(mktemp -d)
bin/ascendjob-sandbox --dir "$dir" > >(grep --line-buffered -v -e export -e '^$') &
sandbox=$!
trap 'kill $sandbox 2>/dev/null; wait $sandbox || true; rm -rf "$dir"' EXIT
until [[ -f $dir/kubeconfig ]]; do
  kill -0 $sandbox 2>/dev/null || exit 1
  sleep 0.1
done
export KUBECONFIG=$dir/kubeconfig KUBECACHEDIR=$dir/kubectl-cache PATH=$KUBEBUILDER_ASSETS:$PATH

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

show kubectl apply -f artifacts/examples/pytorch.yaml
show kubectl wait --for=condition=Completed ranktable/demo
show kubectl wait '--for=jsonpath={.status.readyPods}=2' ascendjob/demo
show kubectl get ascendjobs
show kubectl get pods -o wide
show kubectl get ascendjob demo --subresource=ranktable
show kubectl get --raw /apis/mindxdl.gitee.com/v1/namespaces/default/ascendjobs/demo/hccl
printf '\n\nThat is hccl.json. To try a manifest of your own: make sandbox\n'
