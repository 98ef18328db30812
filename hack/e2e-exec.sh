#!/usr/bin/env bash
# usage: e2e-exec.sh TEST-BINARY DIRECTORY COMMAND...
# Starts a cluster, and runs the command in DIRECTORY. Only e2e.sh calls this, in namespaces that end with it.
set -euo pipefail
binary=$1
directory=$2
shift 2

echo "Starting the cluster (about a minute)" >&2
export E2E_READY=$E2E_DIR/ready
# In its own session, the cluster does not get the Ctrl-C that is meant for the command.
setsid "$binary" -test.v -test.timeout=0 -test.run '^TestClusterForExec$' </dev/null >"$E2E_DIR/setup.log" 2>&1 &
until [[ -e $E2E_READY ]]; do
  if ! kill -0 $! 2>/dev/null; then
    cat "$E2E_DIR/setup.log" >&2
    echo "The cluster did not start, so the command has not run" >&2
    exit 125
  fi
  sleep 0.2
done

export KUBECONFIG=$E2E_DIR/kubeconfig PATH=$E2E_BIN:$PATH
cd "$directory"
exec -- "$@"
