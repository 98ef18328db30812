#!/usr/bin/env bash
# usage: image.sh REGISTRY TAG ARCH...
# Writes the images of the server and the agent to bin/images, or with PUSH=1 pushes them.
set -euo pipefail
cd "$(dirname "$0")/.."
registry=$1
tag=$2
shift 2

# --version needs the commit. Some machines turn its recording off in GOFLAGS.
if git rev-parse --verify --quiet HEAD >/dev/null 2>&1; then stamp=true; else stamp=false; fi

go -C hack/image build -o "$PWD/.tools/image" .
for arch in "$@"; do
  echo "Building for linux/$arch (about 4 minutes on two cores the first time)"
  hack/build-static.sh "linux/$arch" -buildvcs=$stamp -ldflags='-s -w' -o ".tools/linux-$arch/" \
    ./cmd/ascendjob-apiserver ./cmd/ranktable-agent
done
for binary in ascendjob-apiserver ranktable-agent; do
  builds=()
  for arch in "$@"; do builds+=("$arch=.tools/linux-$arch/$binary"); done
  .tools/image -push="${PUSH:-0}" -out bin/images "$registry/$binary:$tag" "${builds[@]}"
done
