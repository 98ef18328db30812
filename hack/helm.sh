#!/usr/bin/env bash
# Prints the path of helm: $HELM, the one on PATH, conda-forge's, or one built with Go.
set -euo pipefail
cd "$(dirname "$0")/.."
version=4.2.0
directory=${TOOLS:-$PWD/.tools}/helm-$version

command -v "${HELM:-helm}" && exit
[[ -z ${HELM:-} ]] || { echo "HELM is '$HELM', which is not an executable" >&2 && exit 1; }
if ! hack/conda.sh "$directory" helm "kubernetes-helm=$version"; then
  echo "Building helm with Go (about 5 minutes on two cores, once)" >&2
  GOBIN=$directory/bin go install "helm.sh/helm/v4/cmd/helm@v$version"
fi
echo "$directory/bin/helm"
