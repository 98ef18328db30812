#!/usr/bin/env bash
# usage: python.sh ruff|mypy|pytest|python3 ARGUMENT...
# Runs a tool from conda-forge at a pinned version. Without micromamba, it runs the one on PATH.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
tool=$1
shift
case $tool in
  # The tests run on the oldest Python that the package supports. mypy no longer runs on that one.
  pytest | python3) packages=(python=3.8 pytest=8.3.4 pip=24.3.1 setuptools=75.3.0) ;;
  mypy) packages=(python=3.11 mypy=2.3.0) ;;
  ruff) packages=(ruff=0.16.9) ;;
  *) echo "Usage: hack/python.sh ruff|mypy|pytest|python3 ARGUMENT..." >&2 && exit 2 ;;
esac

# The name changes with the versions, so that a new pin takes effect.
directory=$root/.tools/python-$(echo "${packages[*]}" | cksum | cut -d ' ' -f 1)
if "$root/hack/conda.sh" "$directory" "$tool" "${packages[@]}"; then
  exec "$directory/bin/$tool" "$@"
fi
if ! command -v "$tool" >/dev/null; then
  echo "$tool is not on PATH, and micromamba could not fetch it from conda-forge. Install one of the two." >&2
  echo "Debian's packages are mypy, python3-pytest, python3-pip and python3-wheel. For ruff, try pip." >&2
  exit 1
fi
echo "Using $(command -v "$tool"), because micromamba could not fetch ${packages[*]} from conda-forge" >&2
exec "$tool" "$@"
