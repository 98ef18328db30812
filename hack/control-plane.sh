#!/usr/bin/env bash
# Puts kube-apiserver, kube-controller-manager and kubectl (1.32 or later) into the directory $1.
#
# Each is taken from $KUBEBUILDER_ASSETS or PATH if it is there. The rest come from conda-forge if
# micromamba is installed, and are otherwise built with Go. CONTROL_PLANE=conda or =go skips the
# search and forces that method.
set -euo pipefail
mkdir -p "$1"
target=$(cd "$1" && pwd)
cd "$(dirname "$0")"
method=${CONTROL_PLANE:-}

usable() { # name path
  [[ -x $2 && ! -d $2 ]] || return 1
  [[ $1 != kubectl ]] && return 0
  # An older kubectl refuses --subresource=ranktable. A dispatcher may run any other version of kubectl.
  local version
  version=$("$2" version --client 2>/dev/null) || return 1
  [[ $version != *dispatcher* && $version =~ v1\.([0-9]+) ]] && ((BASH_REMATCH[1] >= 32))
}

missing=()
for name in kube-apiserver kube-controller-manager kubectl; do
  candidates=()
  [[ -n $method ]] ||
    candidates=("${KUBEBUILDER_ASSETS:-/nonexistent}/$name" "$(command -v "$name" || true)" "$target/$name")
  found=
  for candidate in ${candidates[@]+"${candidates[@]}"}; do
    if usable "$name" "$candidate"; then
      found=$(cd "$(dirname "$candidate")" && pwd)/$name
      break
    fi
  done
  if [[ -z $found ]]; then
    missing+=("$name")
  elif [[ ! $found -ef $target/$name ]]; then
    ln -sf "$found" "$target/$name"
  fi
done
((${#missing[@]})) || exit 0

from_conda() {
  echo "Fetching ${missing[*]} from conda-forge (about a minute, once)"
  rm -rf "$target.conda"
  micromamba create --yes --quiet --prefix "$target.conda" --override-channels --channel conda-forge \
    'kubernetes-server>=1.32' 'kubernetes-client>=1.32' >/dev/null && source=$target.conda/bin
}

from_go() {
  echo "Building ${missing[*]} with Go (about 10 minutes on two cores, once)"
  local version flags=
  version=$(go -C kubernetes list -m -f '{{.Version}}' k8s.io/kubernetes)
  IFS=. read -r major minor _ <<<"${version#v}"
  # Without these flags the binaries report the version v0.0.0, and `kubectl version` fails.
  for setting in gitVersion="$version" gitMajor="$major" gitMinor="$minor"; do
    flags+=" -X k8s.io/component-base/version.$setting -X k8s.io/client-go/pkg/version.$setting"
  done
  source=$target.go
  go -C kubernetes build -ldflags "-s -w$flags" -o "$source/" "${missing[@]/#/k8s.io/kubernetes/cmd/}"
}

case $method in
conda) from_conda ;;
go) from_go ;;
"") if ! command -v micromamba >/dev/null || ! from_conda; then from_go; fi ;;
*)
  echo "CONTROL_PLANE is '$method'; it must be conda, go or empty" >&2
  exit 2
  ;;
esac
for name in "${missing[@]}"; do
  [[ -x $source/$name ]] || { echo "Could not download or build $name" >&2 && exit 1; }
  ln -sf "$source/$name" "$target/$name"
done
