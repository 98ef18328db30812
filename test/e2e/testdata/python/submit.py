"""usage: submit.py NAMESPACE. Runs the directory `code` with the installed wheel, and fails if a result is wrong."""

import sys
from pathlib import Path

import ascendjob

TIMEOUT = 300

assert Path(sys.prefix) in Path(ascendjob.__file__).parents, ascendjob.__file__
assert ascendjob.__version__ == "0.0.1.dev0+e2e", ascendjob.__version__

good = ascendjob.run(
    "good",
    ["torchrun", "main.py"],
    template="default",
    npus=2,
    npus_per_pod=1,
    workdir=Path(__file__).with_name("code"),
    max_restarts=0,
    namespace=sys.argv[1],
)
bad = ascendjob.run("bad", ["torchrun", "main.py", "--crash"], from_job=good)

log = good.wait(TIMEOUT).logs()
assert "[good-master-0] rank 0 of 2 has the sum 21\n" in log, log
assert "[good-worker-0] rank 1 of 2 has the sum 21\n" in log, log

try:
    bad.wait(TIMEOUT)
except ascendjob.JobFailedError as error:
    print(error)
    assert (error.pod, error.node, error.exit_code) == ("bad-worker-0", "node", 1)
    assert any("RuntimeError: 损失 is not a number" in line for line in error.last_lines)
else:
    sys.exit("wait did not raise")

driver = "import ray; ray.init(); print('NPUs:', ray.cluster_resources()['NPU'], 'nodes:', len(ray.nodes()))"
log = ascendjob.run("ray", ["python", "-c", driver], from_job=good, launcher="ray").wait(TIMEOUT).logs()
assert "[ray-master-0] NPUs: 2.0 nodes: 2\n" in log, log
