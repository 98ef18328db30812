#!/usr/bin/env bash
# Fails if generated code or go.mod is stale. It works on a copy, and changes nothing here.
set -euo pipefail
cd "$(dirname "$0")/.."
export TOOLS=$PWD/.tools

# The copy is always in the same directory, because the path is part of the key in Go's build cache.
copy=$TOOLS/verify
rm -rf "$copy" && mkdir -p "$copy"
trap 'rm -rf "$copy"' EXIT
cp -R apis artifacts generated hack go.mod go.sum "$copy"
"$copy/hack/update-codegen.sh"
"$copy/hack/update-kustomize.sh"

for directory in apis generated artifacts/kustomize; do
  diff -ru "$directory" "$copy/$directory" || { echo "Generated code is stale: run make generate" >&2 && exit 1; }
done
go mod tidy -diff
