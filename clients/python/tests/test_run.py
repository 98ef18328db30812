import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import ascendjob
from cluster import EXIT_CODE, ROOT, container, create_template

IMAGE = "example.com/train:1"


def test_run_get_and_list(namespace):
    job = ascendjob.run(
        "a",
        [Path("train.py"), "--lr", 3e-4, 7],
        image=IMAGE,
        npus=16,
        npus_per_pod=8,
        launcher="Torchrun",
        env={"SEED": 1},
        labels={"owner": namespace},
        node_selector={"kubernetes.io/os": "linux"},
        queue="default",
        max_restarts=0,
    )
    assert repr(job) == f"Job(name='a', namespace='{namespace}', state='{job.state}')"
    spec = job.raw["spec"]
    assert container(job)["command"] == ["train.py", "--lr", "0.0003", "7"]
    assert {"name": "SEED", "value": "1"} in container(job)["env"]
    assert (spec["launcher"], spec["failurePolicy"]["maxRestarts"]) == ("Torchrun", 0)
    assert spec["replicaSpecs"]["Worker"]["replicas"] == 1
    assert spec["replicaSpecs"]["Worker"]["template"]["spec"]["nodeSelector"]["kubernetes.io/os"] == "linux"

    again = ascendjob.run("b", from_job=job, env={"SEED": 2}, labels={"owner": "other"})
    assert container(again)["command"] == container(job)["command"]
    assert {"name": "SEED", "value": "2"} in container(again)["env"]

    with pytest.raises(ValueError, match="namespace"):
        ascendjob.run("c", from_job=job, namespace="default")

    assert ascendjob.get("a").raw["metadata"]["uid"] == job.raw["metadata"]["uid"]
    assert [found.name for found in ascendjob.list()] == ["a", "b"]
    assert ascendjob.list(namespace="default") == []
    owned = ascendjob.list(selector=f"owner={namespace}", namespace="default", all_namespaces=True)
    assert [(found.namespace, found.name) for found in owned] == [(namespace, "a")]


def test_a_job_keeps_its_connection_and_needs_no_kubectl(namespace, monkeypatch, tmp_path):
    kubeconfig = Path(os.environ["KUBECONFIG"])
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        patch.setenv("KUBECONFIG", str(tmp_path / "missing"))
        patch.chdir(kubeconfig.parent)
        job = ascendjob.run("a", ["true"], image=IMAGE, kubeconfig=kubeconfig.name)
        patch.chdir(tmp_path)
        assert ascendjob.run("b", from_job=job).refresh().namespace == namespace
        with pytest.raises(ascendjob.Error, match="nowhere"):
            ascendjob.list(kubeconfig=kubeconfig, context="nowhere")


def test_errors_have_their_own_classes(namespace):
    ascendjob.run("taken", ["true"], image=IMAGE)
    for call, kind, words in [
        (lambda: ascendjob.run("taken", ["true"], image=IMAGE), ascendjob.AlreadyExistsError, "taken"),
        (lambda: ascendjob.get("nobody"), ascendjob.NotFoundError, "nobody"),
        (lambda: ascendjob.get("--help"), ascendjob.NotFoundError, "--help"),
        (lambda: ascendjob.run("a", ["true"], template="--help"), ascendjob.NotFoundError, "--help"),
        (lambda: ascendjob.run("a", from_job="nobody"), ascendjob.NotFoundError, "nobody"),
        (lambda: ascendjob.run("a", ["true"], image=IMAGE, namespace="nowhere"), ascendjob.NotFoundError, "nowhere"),
        (lambda: ascendjob.run("a", ["true"], image=IMAGE, npus=-1), ascendjob.Error, "whole number"),
        (lambda: ascendjob.run("a", ["true"], image=IMAGE, workdir="no/such"), ascendjob.Error, "no/such"),
        (lambda: ascendjob.run("Not A Name", ["true"], image=IMAGE), ascendjob.Error, "Not A Name"),
    ]:
        with pytest.raises(ascendjob.Error, match=words) as caught:
            call()
        assert caught.type is kind
    assert [job.name for job in ascendjob.list()] == ["taken"]


def test_a_comma_does_not_start_another_label(namespace):
    for argument in ["labels", "node_selector"]:
        with pytest.raises(ValueError, match="comma, as 'team=a,queue=b' does"):
            ascendjob.run("a", ["true"], image=IMAGE, **{argument: {"team": "a,queue=b"}})
    assert ascendjob.list() == []


def test_text_stays_text_in_an_ascii_locale(namespace, tmp_path):
    words = ["echo", "训练 é", "--dry-run", "--", "", "a 'b' \"c\"", "x\ny"]
    value = "-n=值, two"
    workdir = tmp_path / "代码"
    workdir.mkdir()
    (workdir / "train.py").touch()
    script = f"""
import ascendjob, json, sys
job = ascendjob.run("a", {words!a}, image={IMAGE!a}, env={{"NOTE": {value!a}}}, workdir=sys.argv[1])
print(json.dumps(job.raw))
"""
    ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    env = {**os.environ, **ascii_only, "PYTHONPATH": str(ROOT / "clients" / "python")}
    job = ascendjob.Job(json.loads(subprocess.check_output([sys.executable, "-c", script, workdir], env=env)))
    assert container(job)["command"] == words
    assert {"name": "NOTE", "value": value} in container(job)["env"]
    assert "workdir" in job.raw["spec"]


def test_warnings_point_at_the_caller(namespace):
    create_template("host", hostNetwork=True)
    with pytest.warns(ascendjob.JobWarning) as caught:
        ascendjob.run("a", ["python", "train.py"], template="host", npus=16)
    said = [str(warning.message) for warning in caught]
    assert any("HCCL_IF_IP" in text for text in said), "the server's warning"
    assert any("torchrun train.py" in text for text in said), "the plugin's own warning"
    assert {warning.filename for warning in caught} == {__file__}


def test_the_sweep_of_the_guide(namespace, monkeypatch, tmp_path, capsys):
    sweep = re.search(r"```python\n(.*?)```", (ROOT / "docs/guides/python.md").read_text("utf-8"), re.DOTALL)[1]
    assert len(sweep.splitlines()) <= 10
    create_template("default", {EXIT_CODE: "0"})
    (tmp_path / "train.py").write_text("print('hello')\n")
    monkeypatch.chdir(tmp_path)
    exec(sweep, {})
    assert capsys.readouterr().out == ""
    jobs = ascendjob.list()
    assert {container(job)["command"][-1]: job.state for job in jobs} == {str(seed): "Succeeded" for seed in range(20)}
    assert len({json.dumps(job.raw["spec"]["workdir"]) for job in jobs}) == 1
