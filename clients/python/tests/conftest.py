import itertools
import json
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

from cluster import KUBECTL, ROOT, Mock, create, eventually, kubectl

NODES = 6
numbers = itertools.count()


@pytest.fixture(scope="session")
def sandbox():
    """The directory of the one sandbox that all tests share."""
    binary = ROOT / "bin" / "ascendjob-sandbox"
    assert binary.exists() and KUBECTL, "run `make test-python`, or first `make build control-plane`"
    # pytest's own directories have long names, and the path of etcd's socket is limited.
    with tempfile.TemporaryDirectory() as name, subprocess.Popen(
        [binary, "--dir", name, f"--nodes={NODES}"]
    ) as process:
        try:
            kubeconfig = Path(name, "kubeconfig")
            eventually(lambda: kubeconfig.exists() or process.poll() is not None)
            assert process.poll() is None, "the sandbox has exited"
            yield Path(name)
        finally:
            process.terminate()


@pytest.fixture(scope="session")
def mock(sandbox):
    with Mock(next(sandbox.rglob("kube-apiserver.crt")), next(sandbox.rglob("kube-apiserver.key"))) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": server.server_port}},
        }
        nodes = [f"node-{number}" for number in range(NODES)]
        patch = ["--subresource=status", "--type=merge", "--patch", json.dumps({"status": status})]
        kubectl("--kubeconfig", sandbox / "kubeconfig", "patch", "node", *nodes, *patch)
        yield server
        server.shutdown()


@pytest.fixture
def namespace(sandbox, mock, tmp_path_factory, monkeypatch):
    """A new namespace, which the kubeconfig selects."""
    name = f"test-{next(numbers)}"
    monkeypatch.setenv("KUBECONFIG", str(shutil.copy(sandbox / "kubeconfig", tmp_path_factory.mktemp("config"))))
    create("Namespace", name)
    kubectl("config", "set-context", "--current", "--namespace", name)
    eventually(lambda: kubectl("get", "serviceaccounts", "-o", "name"))
    mock.logs.clear()
    mock.live.clear()
    yield name
    kubectl("delete", "--raw", f"/apis/mindxdl.gitee.com/v1/namespaces/{name}/ascendjobs")
