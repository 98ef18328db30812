"""Tests that need no cluster."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import ascendjob
from cluster import ROOT

JOB = {"metadata": {"name": "j", "namespace": "n"}}


@pytest.mark.parametrize(
    "arguments, kind, words",
    [
        ({"command": "torchrun train.py"}, TypeError, "list of words"),
        ({"command": b"train"}, TypeError, "list of words"),
        ({"command": ["train", None]}, TypeError, "not None"),
        ({"command": ["train", True]}, TypeError, "not True"),
        ({"command": ["a\0b"]}, ValueError, "null"),
        ({"name": "--dry-run"}, ValueError, "must not start with '-'"),
        ({"env": ["A=1"]}, TypeError, "mapping"),
        ({"env": {"A=B": "1"}}, ValueError, "without '='"),
        ({"env": {"A": None}}, TypeError, r"env\['A'\]"),
    ],
)
def test_bad_arguments(arguments, kind, words, monkeypatch):
    monkeypatch.setenv("ASCENDJOB_PLUGIN", "false")
    with pytest.raises(kind, match=words):
        ascendjob.run(**{"name": "j", "command": ["train"], **arguments})


def write_plugin(path, script):
    path.parent.mkdir(exist_ok=True)
    path.write_text("#!/bin/sh\n" + script)
    path.chmod(0o755)


@pytest.mark.parametrize("state, kind", [("Failed", ascendjob.JobFailedError), ("Running", ascendjob.NotFoundError)])
def test_a_job_that_is_gone_after_the_wait(state, kind, tmp_path, monkeypatch):
    """A real job could be deleted before the plugin has first read it, so a script gives the plugin's answers."""
    script = f"""
[ "$1" != wait ] || {{ echo '{json.dumps({"state": state, "message": "it crashed"})}'; exit 1; }}
echo '{{"error": "gone", "reason": "NotFound"}}' >&2; exit 2
"""
    write_plugin(tmp_path / "plugin", script)
    monkeypatch.setenv("ASCENDJOB_PLUGIN", str(tmp_path / "plugin"))
    with pytest.raises(kind, match="it crashed" if state == "Failed" else "was deleted"):
        ascendjob.Job(JOB).wait()


def test_a_plugin_that_does_not_work(tmp_path, monkeypatch):
    monkeypatch.setenv("ASCENDJOB_PLUGIN", str(tmp_path / "plugin"))
    with pytest.raises(ascendjob.Error, match="cannot run .*plugin"):
        ascendjob.list()
    write_plugin(tmp_path / "plugin", "echo '{ unknown flag' >&2; exit 2")
    with pytest.raises(ascendjob.Error, match="unknown flag"):
        ascendjob.list()


def test_pip_installs_the_checkout_and_the_package_finds_a_plugin(tmp_path):
    source = shutil.copytree(ROOT / "clients" / "python", tmp_path / "source")
    site = tmp_path / "site"
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation", "--target", site, source]
    subprocess.run(pip, check=True)
    assert (site / "ascendjob" / "py.typed").exists()

    env = {"PYTHONPATH": str(site), "PATH": str(tmp_path / "path")}

    def answer():
        command = [sys.executable, "-c", "import ascendjob; ascendjob.list()"]
        return subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True).stderr

    assert "kubectl-acjob was not found" in answer()
    for place in tmp_path / "path", tmp_path / "variable", site / "ascendjob" / "bin":
        write_plugin(place / "kubectl-acjob", f"echo 'I am in {place.name}' >&2; exit 2")
        if place.name == "variable":
            env["ASCENDJOB_PLUGIN"] = os.fspath(place / "kubectl-acjob")
        assert f"I am in {place.name}" in answer()
