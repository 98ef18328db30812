#!/usr/bin/env bash
# usage: image.sh REGISTRY TAG ARCH...
# Writes the images of the server and the agent to bin/images, or with PUSH=1 pushes them.
set -euo pipefail
cd "$(dirname "$0")/.."
registry=$1
tag=$2
shift 2

go -C hack/image build -o "$PWD/.tools/image" .
for arch in "$@"; do
  echo "Building for linux/$arch (about 4 minutes on two cores the first time)"
  CGO_ENABLED=0 GOOS=linux GOARCH=$arch go build -ldflags='-s -w' -o ".tools/linux-$arch/" \
    ./cmd/ascendjob-apiserver ./cmd/ranktable-agent
done
for binary in ascendjob-apiserver ranktable-agent; do
  builds=()
  for arch in "$@"; do builds+=("$arch=.tools/linux-$arch/$binary"); done
  .tools/image -push="${PUSH:-0}" -out bin/images "$registry/$binary:$tag" "${builds[@]}"
done
