import base64
import os
import signal
import subprocess
import sys

import pytest

import ascendjob
from cluster import KUBECTL, ROOT, TIMEOUT, create, eventually, kubectl


@pytest.fixture
def held(namespace, sandbox, mock):
    """Gives an event for each Secret that is being created. Until it is set, the Secret's job is half created."""
    webhook = {
        "name": "hold.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 30,
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"]}],
        "clientConfig": {
            "url": f"https://127.0.0.1:{mock.server_port}",
            "caBundle": base64.b64encode(next(sandbox.rglob("ca.crt")).read_bytes()).decode(),
        },
    }
    create("ValidatingWebhookConfiguration", namespace, "admissionregistration.k8s.io/v1", webhooks=[webhook])
    probe = [KUBECTL, "create", "secret", "generic", "probe", "--dry-run=server"]
    eventually(lambda: b"seen by the webhook" in subprocess.run(probe, capture_output=True).stderr)
    return mock.held


@pytest.mark.parametrize(
    "send, number",
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGINT), (os.kill, signal.SIGKILL)],
    ids=["Ctrl-C in a terminal", "a signal to Python only", "Python is killed"],
)
def test_an_interrupted_run_leaves_nothing(held, tmp_path, send, number):
    (tmp_path / "train.py").touch()
    script = """
import ascendjob, signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job starts with it ignored.
ascendjob.run("j", ["train"], image="example.com/train:1", workdir=".")
"""
    env = {**os.environ, "PYTHONPATH": str(ROOT / "clients" / "python")}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, env=env, start_new_session=True) as python:
        release = held.get(timeout=TIMEOUT)
        assert kubectl("get", "acjob", "-o", "jsonpath={.items[*].spec.runPolicy.suspend}") == "true"
        send(python.pid, number)
        assert python.wait(TIMEOUT) == -number
    if number == signal.SIGKILL:
        eventually(lambda: not ascendjob.list())
    else:
        assert ascendjob.list() == []
        with pytest.raises(ProcessLookupError):
            os.killpg(python.pid, 0)
    release.set()
