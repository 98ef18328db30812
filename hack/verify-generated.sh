#!/usr/bin/env bash
# Fails if generated code or go.mod is stale. It works on a copy, and changes nothing here.
set -euo pipefail
cd "$(dirname "$0")/.."
export TOOLS=$PWD/.tools

# Always the same folder, because Go's build cache goes by path.
copy=$TOOLS/verify
rm -rf "$copy" && mkdir -p "$copy"
trap 'rm -rf "$copy"' EXIT
cp -R apis generated hack go.mod go.sum "$copy"
"$copy/hack/update-codegen.sh"

for folder in apis generated; do
  diff -ru "$folder" "$copy/$folder" || { echo "Generated code is stale: run make generate" >&2 && exit 1; }
done
go mod tidy -diff
