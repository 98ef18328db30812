"""Run and follow training jobs on Ascend NPUs in Kubernetes.

    job = ascendjob.run("demo", ["torchrun", "train.py"], template="default", npus=16, workdir=".")
    job.wait()
    print(job.logs())

Each call runs the binary of `kubectl acjob`, so it behaves as the command of the same name does.
"""

from ._api import get, run
from ._api import list as list
from ._errors import AlreadyExistsError, Error, JobFailedError, JobWarning, NotFoundError, WaitTimeoutError
from ._job import Job
from ._results import Explanation, Pod, RankTable
from ._version import __version__

# `list` is exported by name only, so that `from ascendjob import *` does not hide the built-in.
__all__ = [
    "AlreadyExistsError",
    "Error",
    "Explanation",
    "Job",
    "JobFailedError",
    "JobWarning",
    "NotFoundError",
    "Pod",
    "RankTable",
    "WaitTimeoutError",
    "__version__",
    "get",
    "run",
]
