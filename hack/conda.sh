#!/usr/bin/env bash
# usage: conda.sh DIRECTORY BINARY PACKAGE...
# Installs packages from conda-forge into DIRECTORY, unless it has bin/BINARY already.
set -euo pipefail
[[ ! -x $1/bin/$2 ]] || exit 0
command -v micromamba >/dev/null || exit 1
echo "Fetching ${*:3} from conda-forge (about a minute, once)" >&2
rm -rf "$1"
micromamba create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "${@:3}" >/dev/null
