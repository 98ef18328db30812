#!/usr/bin/env bash
# usage: build-static.sh OS/ARCH ARGUMENT...
# Runs `go build` for images and releases. They share these settings, so that Go compiles each package only once.
# The settings also replace those of the builder's environment that would change a binary.
set -euo pipefail
export GOOS=${1%/*} GOARCH=${1#*/} CGO_ENABLED=0 GOAMD64=v1 GOARM64=v8.0 GOFIPS140=off GOWORK=off
export GOFLAGS='-trimpath -buildvcs=false'
unset GOEXPERIMENT
exec go build "${@:2}"
