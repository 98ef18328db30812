#!/usr/bin/env bash
# Fails if the exported Go API of apis/mindxdl/v1 or generated/... is incompatible with the last release.
# Additions pass. It reads the release from git, so the clone must have the full history.
set -euo pipefail
cd "$(dirname "$0")/.."

release=1078f51016800737c34202bf9a43415b98a89589
module=github.com/ascendjob/ascendjob-apiserver
tools=$PWD/.tools
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

if ! git cat-file -e "$release^{commit}" 2>/dev/null; then
  echo "The released commit $release is not in this clone, so the Go API cannot be compared with it." >&2
  echo "In a shallow clone, run: git fetch --unshallow" >&2
  echo "In a GitHub workflow, give actions/checkout the option fetch-depth: 0." >&2
  exit 1
fi

apidiff=$tools/apidiff
go -C hack/tools build -o "$apidiff" golang.org/x/exp/cmd/apidiff
git archive "$release" go.mod go.sum apis generated | tar -x -C "$scratch"

status=0
for directory in apis/mindxdl/v1 generated; do
  # With -m, apidiff reads every package under the path, so it also reports a package that was removed.
  (cd "$scratch" && "$apidiff" -m -w released.api "$module/$directory")
  changes=$("$apidiff" -m -incompatible "$scratch/released.api" "$module/$directory" 2>"$scratch/errors") || {
    cat "$scratch/errors" >&2
    exit 1
  }
  # apidiff exits with 0 even if it finds incompatible changes.
  if [[ -n $changes ]]; then
    printf '%s is incompatible with the release %.7s:\n%s\n' "$directory" "$release" "$changes" >&2
    status=1
  fi
done
exit $status
