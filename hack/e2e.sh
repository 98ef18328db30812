#!/usr/bin/env bash
# Runs test/e2e: the images on a real kubelet and containerd, in new Linux namespaces, so that the host does not
# change. Arguments go to the test. If prerequisites are missing, the script lists them and exits with 3.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/.tools

missing=()
[[ $(uname -s) == Linux && $(id -u) == 0 ]] || missing+=("root on Linux")
for need in containerd:containerd ctr:containerd runc:runc iptables:iptables ip:iproute2 \
  unshare:util-linux busybox:busybox-static; do
  command -v "${need%:*}" >/dev/null || missing+=("${need%:*} (Debian's ${need#*:})")
done
! ldd "$(command -v busybox || true)" &>/dev/null ||
  missing+=("a busybox that is statically linked (Debian's busybox-static)")
export CNI_PATH=${CNI_PATH:-/usr/lib/cni}
[[ -x $CNI_PATH/bridge ]] || missing+=("CNI plugins in \$CNI_PATH (Debian's containernetworking-plugins)")
[[ -x $tools/e2e-node/bin/kubelet && -x $tools/e2e-torch/bin/python ]] || command -v micromamba >/dev/null ||
  missing+=("micromamba, to fetch the kubelet and PyTorch from conda-forge")
((${#missing[@]})) || unshare -nmpCuf true || missing+=("permission to create namespaces")
if ((${#missing[@]})); then
  printf 'The end-to-end tests cannot run here. They need:\n' >&2
  printf '  - %s\n' "${missing[@]}" >&2
  exit 3
fi

hack/conda.sh "$tools/e2e-node" kubelet 'kubernetes-server>=1.32' 'kubernetes-client>=1.32'
hack/conda.sh "$tools/e2e-torch" python pytorch-cpu
HELM=$(hack/helm.sh)

arch=$(go env GOARCH)
PUSH=0 hack/image.sh ascendjob.local dev "$arch"
"$tools/image" -out "$tools/e2e-images" -args "sleep 2147483647" \
  ascendjob.local/busybox:dev "$arch=$(command -v busybox)"
go test -c -tags e2e -o "$tools/e2e.test" ./test/e2e

export HELM KUBEBUILDER_ASSETS=$tools/e2e-node/bin E2E_TORCH=$tools/e2e-torch
export E2E_IMAGES=$PWD/bin/images/ascendjob-apiserver-$arch.tar:$PWD/bin/images/ranktable-agent-$arch.tar
E2E_IMAGES+=:$tools/e2e-images/busybox-$arch.tar
E2E_DIR=$(mktemp -d /var/tmp/ascendjob-e2e.XXXXXX)
export E2E_DIR

# containerd leaves empty cgroups behind. The script removes those that did not exist before this run.
cgroups() {
  find /sys/fs/cgroup -depth -type d \
    \( -path '*/k8s.io*' -o -path '*/kubepods*' -o -path '*/ascendjob-e2e*' \) 2>/dev/null || true
}
before=$(cgroups)
clean_up() {
  cgroups | { grep -vxFf <(echo "$before") || true; } | xargs -r rmdir || true
  rm -rf "$E2E_DIR"
}
trap clean_up EXIT

if ! unshare -nmpCuf --mount-proc --kill-child hack/e2e-host.sh \
  "$tools/e2e.test" -test.v -test.timeout=30m "$@"; then
  rm -rf "$tools/e2e-logs" && mkdir "$tools/e2e-logs"
  cp -r "$E2E_DIR"/*.log "$E2E_DIR/log/pods" "$tools/e2e-logs" 2>/dev/null || true
  echo "The logs are in $tools/e2e-logs" >&2
  exit 1
fi
