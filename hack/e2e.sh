#!/usr/bin/env bash
# usage: e2e.sh [TEST-FLAG...] | e2e.sh --exec COMMAND... | e2e.sh --prepare
# Runs test/e2e: a release on a real kubelet and containerd, in new Linux namespaces, so that the host does not
# change. With --exec, it runs a command in such a cluster instead. With --prepare, it only builds and downloads.
# If prerequisites are missing, the script lists them and exits with 3.
set -euo pipefail
caller=$PWD
cd "$(dirname "$0")/.."
tools=$PWD/.tools

exec_mode=
if [[ ${1:-} == --exec ]]; then
  exec_mode=1
  shift
  (($#)) || { echo "Usage: hack/e2e.sh --exec COMMAND..." >&2 && exit 2; }
  # Standard input and output are kept for the command.
  exec 3<&0 4>&1 </dev/null >&2
fi
export E2E_TRAINING_IMAGE=$tools/e2e-images/training.tar

missing=()
[[ $(uname -s) == Linux && $(id -u) == 0 ]] || missing+=("root on Linux")
for need in containerd:containerd ctr:containerd runc:runc iptables:iptables ip:iproute2 \
  unshare:util-linux setpriv:util-linux busybox:busybox-static skopeo:skopeo; do
  command -v "${need%:*}" >/dev/null || missing+=("${need%:*} (Debian's ${need#*:})")
done
! ldd "$(command -v busybox || true)" &>/dev/null ||
  missing+=("a busybox that is statically linked (Debian's busybox-static)")
export CNI_PATH=${CNI_PATH:-/usr/lib/cni}
[[ -x $CNI_PATH/bridge ]] || missing+=("CNI plugins in \$CNI_PATH (Debian's containernetworking-plugins)")
[[ -x $tools/e2e-node/bin/kubelet && -e $E2E_TRAINING_IMAGE ]] || command -v micromamba >/dev/null ||
  missing+=("micromamba, to fetch the kubelet and PyTorch from conda-forge")
command -v micromamba >/dev/null || python3 -c 'import ensurepip' &>/dev/null ||
  missing+=("Python with venv, to install the wheel (Debian's python3-venv)")
((${#missing[@]})) || unshare -nmpCuf true || missing+=("permission to create namespaces")
if ((${#missing[@]})); then
  printf 'The end-to-end tests cannot run here. They need:\n' >&2
  printf '  - %s\n' "${missing[@]}" >&2
  exit 3
fi

hack/conda.sh "$tools/e2e-node" kubelet 'kubernetes-server>=1.32' 'kubernetes-client>=1.32'
HELM=$(hack/helm.sh)
E2E_PYTHON=$(hack/python.sh python3 -c 'import sys; print(sys.executable)')

export HELM E2E_PYTHON KUBEBUILDER_ASSETS=$tools/e2e-node/bin
export E2E_RELEASE=$tools/e2e-release E2E_REGISTRY=$tools/registry

arch=$(go env GOARCH)
hack/release.sh v0.0.1-e2e "$E2E_RELEASE" "linux/$arch"
# E2E_BIN has the tools of a user who has installed the release.
export E2E_BIN=$tools/e2e-bin ASCENDJOB_PLUGIN=$tools/e2e-bin/kubectl-acjob
mkdir -p "$E2E_BIN"
ln -sf "$KUBEBUILDER_ASSETS/kubectl" "$HELM" "$E2E_BIN"
tar -C "$E2E_BIN" -xzf "$E2E_RELEASE/kubectl-acjob-linux-$arch.tar.gz" kubectl-acjob
go -C hack/image build -o "$tools/" . ./registry
# The second image plays the training image of the offline guide.
for image in ascendjob.local/busybox:dev registry.example.com/npu/train:1; do
  "$tools/image" -quiet -out "$tools/e2e-images" -link bin/sh -args "sleep 2147483647" \
    $image "$arch=$(command -v busybox)"
done
hack/e2e-image.sh "$tools/e2e-images/bash.tar" ascendjob.local/bash:dev
export E2E_IMAGES=$tools/e2e-images/busybox-$arch.tar:$tools/e2e-images/train-$arch.tar:$tools/e2e-images/bash.tar
[[ -e $E2E_TRAINING_IMAGE ]] || hack/e2e-image.sh "$E2E_TRAINING_IMAGE" ascendjob.local/training:dev \
  pytorch-cpu numpy ray-default coreutils grep sed procps-ng
go test -c -tags e2e -o "$tools/e2e.test" ./test/e2e
[[ ${1:-} != --prepare || $exec_mode ]] || exit 0

runs=$(mktemp -d /var/tmp/ascendjob-e2e.XXXXXX)

# containerd leaves empty cgroups behind. The script removes those that did not exist before this run, unless
# another run uses them.
cgroups() {
  find /sys/fs/cgroup -depth -type d \
    \( -path '*/k8s.io*' -o -path '*/kubepods*' -o -path '*/ascendjob-e2e*' \) 2>/dev/null || true
}
before=$(cgroups)
clean_up() {
  cgroups | { grep -vxFf <(echo "$before") || true; } | xargs -r rmdir 2>/dev/null || true
  rm -rf "$runs"
}
trap clean_up EXIT

isolated=(unshare -nmpCuf --mount-proc --kill-child hack/e2e-host.sh)

if [[ $exec_mode ]]; then
  export E2E_DIR=$runs/exec
  # The shell handles signals only while it waits for a background job. Such a job would ignore Ctrl-C by default.
  (trap - INT QUIT && exec setpriv --pdeathsig KILL "${isolated[@]}" \
    hack/e2e-exec.sh "$tools/e2e.test" "$caller" "$@" <&3 >&4 3<&- 4>&-) &
  cluster=$!
  # The end of the namespaces' first process ends all others.
  stop() {
    xargs kill -KILL <"/proc/$cluster/task/$cluster/children" 2>/dev/null || kill -KILL $cluster 2>/dev/null || true
    wait $cluster || true
    exit "$1"
  }
  trap 'stop 129' HUP
  trap 'stop 130' INT
  trap 'stop 143' TERM
  wait $cluster
  exit
fi

# Each top-level test gets a new cluster, so the script splits -test.run into that level and the rest.
selected=.
args=()
while (($#)); do
  case $1 in
    -test.run) selected=$2 && shift ;;
    -test.run=*) selected=${1#*=} ;;
    *) args+=("$1") ;;
  esac
  shift
done
top=${selected%%/*}
tests=$("$tools/e2e.test" -test.list "${top:-.}" | sed /^TestClusterForExec$/d)
[[ -n $tests ]] || { echo "No test matches $selected" >&2 && exit 1; }

rm -rf "$tools/e2e-logs"
status=0
for test in $tests; do
  export E2E_DIR=$runs/$test
  "${isolated[@]}" \
    "$tools/e2e.test" -test.v -test.timeout=30m -test.run "^$test\$${selected#"$top"}" "${args[@]}" && continue
  status=1
  logs=$tools/e2e-logs/$test
  mkdir -p "$logs"
  cp -r "$E2E_DIR"/*.log "$E2E_DIR/log/pods" "$logs" 2>/dev/null || true
  echo "The logs are in $logs" >&2
done
exit $status
