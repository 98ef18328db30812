import pickle
import subprocess
from datetime import timedelta

import pytest

import ascendjob
from cluster import EXIT_CODE, TIMEOUT, eventually, kubectl


def start(name="j", **options):
    return ascendjob.run(name, ["train"], image="example.com/train:1", **options).wait(TIMEOUT, until="running")


def test_a_job_from_start_to_success(namespace):
    job = start("check", npus=16)  # `ranktable` has a subcommand of this name.
    assert (job.state, job.why().cause) == ("Running", "None")
    table = job.rank_table(wait=True, timeout=TIMEOUT)
    assert (table.complete, table.ranks, len(table.hccl["server_list"])) == (True, 16, 2)

    job.suspend()
    eventually(lambda: job.refresh().state == "Suspended" and not job.rank_table().complete)
    assert job.rank_table().hccl is None
    assert job.why().cause == "Suspended"
    job.scale(2)
    job.resume()
    eventually(lambda: job.rank_table().ranks == 24)

    kubectl("annotate", "pods", "--all", f"{EXIT_CODE}=0")
    assert job.wait(timedelta(seconds=TIMEOUT)).state == "Succeeded"
    with pytest.raises(ascendjob.Error, match="has succeeded"):
        job.scale(1)
    job.delete()
    with pytest.raises(ascendjob.NotFoundError):
        job.refresh()


def test_wait_raises_for_a_crash(namespace, mock):
    mock.logs["j-worker-0"] = "step 1\nValueError: 坏 ".encode() + b"\xff\n"
    job = start(npus=16, max_restarts=0)
    node = kubectl("get", "pod", "j-worker-0", "-o", "jsonpath={.spec.nodeName}")
    kubectl("annotate", "pod", "j-worker-0", f"{EXIT_CODE}=42")
    with pytest.raises(ascendjob.JobFailedError) as caught:
        job.wait(TIMEOUT)
    assert job.state == "Failed"
    for error in caught.value, pickle.loads(pickle.dumps(caught.value)):
        assert (error.job, error.pod, error.node, error.exit_code) == ("j", "j-worker-0", node, 42)
        assert error.last_lines == ("step 1", "ValueError: 坏 \ufffd")
        assert error.explanation.cause == "PodFailed"
        assert f"pod j-worker-0 on node {node}, exit code 42" in str(error)
        assert "ValueError: 坏" in str(error)

    eventually(lambda: kubectl("get", "configmaps", "-l", "mindxdl.gitee.com/evidence-of", "-o", "name"))
    mock.logs["j-worker-0"] = None
    assert job.logs(attempt=0, tail=1) == "[j-worker-0] ValueError: 坏 \\xff\n"
    assert job.why().pod.last_lines == caught.value.last_lines


def test_wait_raises_for_a_failure_without_a_pod(namespace):
    job = start()
    kubectl("patch", "acjob", "j", "--type=merge", '--patch={"spec":{"runPolicy":{"activeDeadlineSeconds":1}}}')
    with pytest.raises(ascendjob.JobFailedError, match="(?i)deadline") as caught:
        job.wait(TIMEOUT)
    assert (caught.value.pod, caught.value.exit_code, caught.value.last_lines) == (None, None, ())
    with pytest.raises(ascendjob.Error, match="never"):
        eventually(lambda: not job.rank_table(wait=True))


def test_a_job_that_does_not_start(namespace):
    job = ascendjob.run("j", ["train"], image="example.com/train:1", npus=16)
    job.suspend()
    eventually(lambda: not kubectl("get", "pods", "-o", "name") and job.refresh().state == "Suspended")
    for timeout in 0, -1, 0.01:
        with pytest.raises(ascendjob.WaitTimeoutError, match="Suspended with 0 of 2 pods"):
            job.wait(timeout)
    with pytest.raises(TimeoutError):
        job.rank_table(wait=True, timeout=0.01)
    with pytest.warns(ascendjob.JobWarning, match="no such log"):
        assert job.logs() == ""


def test_logs(namespace, mock):
    mock.logs["j-master-0"] = "一\r二\n".encode() + b"\xff\n"
    mock.logs["j-worker-0"] = b"old\nnew\n"
    job = start(npus=16)
    assert job.logs() == "[j-master-0] 一\r二\n[j-master-0] \\xff\n[j-worker-0] old\n[j-worker-0] new\n"
    assert job.logs(rank=8, tail=1) == "[j-worker-0] new\n"

    mock.logs["j-master-0"] = None
    with pytest.raises(ascendjob.Error, match="j-master-0") as caught:
        job.logs()
    assert caught.value.output == "[j-worker-0] old\n[j-worker-0] new\n"


def test_followed_logs_come_while_the_job_runs(namespace, mock):
    mock.logs["j-master-0"] = b"first\n"
    live = mock.live["j-master-0"]
    job = start()
    lines = job.logs(follow=True)
    assert next(lines) == "[j-master-0] first"
    live.put(b"second \xff\n")
    assert next(lines) == "[j-master-0] second \\xff"
    live.put(None)
    kubectl("annotate", "pod", "j-master-0", f"{EXIT_CODE}=0")
    assert list(lines) == []


def test_leaving_a_loop_over_logs_stops_the_plugin(namespace, mock, monkeypatch):
    mock.logs["j-master-0"] = b"first\n"
    job = start()
    started = []
    popen = subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: started.append(popen(*a, **k)) or started[-1])
    for _ in job.logs(follow=True):
        assert started[0].poll() is None
        break
    assert started[0].returncode == 130
