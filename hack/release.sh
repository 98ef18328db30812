#!/usr/bin/env bash
# usage: release.sh VERSION DIRECTORY OS/ARCH...
# Writes a release. DIRECTORY is replaced only when the new release is complete.
set -euo pipefail
cd "$(dirname "$0")/.."
export LC_ALL=C
version=$1
out=$2
shift 2
fail() { printf '%s\n' "$@" >&2 && exit 2; }

# Helm and krew need a semantic version. An image's tag cannot have a "+", and a label has at most 63 characters.
number='(0|[1-9][0-9]*)'
part="($number|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
usage='Usage: make release VERSION=v1.2.3'
[[ -n $version ]] || fail 'VERSION is not set.' "$usage"
[[ $version =~ ^v$number\.$number\.$number(-$part(\.$part)*)?$ && ${#version} -le 63 ]] ||
  fail "VERSION is '$version'. It must look like v1.2.3 or v1.2.3-rc.1, with at most 63 characters." "$usage"

arches=()
for platform in "$@"; do
  [[ $platform =~ ^(linux|darwin|windows)/(amd64|arm64)$ ]] ||
    fail "PLATFORMS has '$platform'. Each must be linux, darwin or windows, a slash, and amd64 or arm64."
  [[ $platform != linux/* || " ${arches[*]:-} " == *" ${platform#*/} "* ]] || arches+=("${platform#*/}")
done
((${#arches[@]})) || fail 'PLATFORMS must have linux/amd64 or linux/arm64, because a release needs images.'

helm=$(hack/helm.sh)
mkdir -p .tools "$(dirname "$out")"
work=$(mktemp -d "$PWD/.tools/release.XXXXXX")
trap 'rm -rf "$work"' EXIT
go -C hack/image build -o "$work/image" .
go -C hack/release build -o "$work/assemble" .

for platform in "$@"; do
  echo "Building for $platform (about 2 to 4 minutes on two cores the first time)"
  commands=(./cmd/kubectl-acjob)
  [[ $platform != linux/* ]] || commands+=(./cmd/ascendjob-apiserver ./cmd/ranktable-agent)
  hack/build-static.sh "$platform" -ldflags="-s -w -X $(go list -m)/pkg/version.release=$version" \
    -o "$work/binaries/$platform/" "${commands[@]}"
done

for binary in ascendjob-apiserver ranktable-agent; do
  builds=()
  for arch in $(printf '%s\n' "${arches[@]}" | sort); do builds+=("$arch=$work/binaries/linux/$arch/$binary"); done
  "$work/image" -quiet -oci -out "$work/release/images" "ascendjob.local/$binary:$version" "${builds[@]}"
done
"$work/assemble" -version "$version" -helm "$helm" -binaries "$work/binaries" -out "$work/release"

# The first move may be a copy between file systems. The second is a rename, which cannot stop halfway.
rm -rf "$out.partial"
mv "$work/release" "$out.partial"
[[ ! -e $out ]] || mv "$out" "$work/previous"
mv "$out.partial" "$out"
echo "$out has the release $version. Its README.md says how to install it."
