"""The exceptions. All arguments but the message are optional, so that pickle can pass them between processes."""

from __future__ import annotations

from ._results import Explanation


class Error(Exception):
    """A call could not do its work. This is also the base of the other exceptions.

    `reason` is the reason of Kubernetes' Status, such as "Forbidden" or "Invalid", or "" if there is none.
    `output` is what the plugin had printed until then, such as the logs of the pods that it could reach.
    """

    def __init__(self, message: str, *, reason: str = "", output: str = "") -> None:
        super().__init__(message)
        self.reason = reason
        self.output = output


class NotFoundError(Error):
    """The job, its namespace or its PodTemplate does not exist, or the job was deleted during a wait."""


class AlreadyExistsError(Error):
    """Another job has this name."""


class WaitTimeoutError(Error, TimeoutError):
    """The timeout has passed. The job is left as it is."""


class JobFailedError(Error):
    """The job has failed.

    `pod`, `node`, `exit_code` and `last_lines` are those of the pod that failed first. They are None or empty if no
    pod caused the failure, as with a deadline. `explanation` is None if the job could no longer be read.
    """

    def __init__(self, message: str, *, job: str = "", explanation: Explanation | None = None) -> None:
        super().__init__(message)
        pod = explanation.pod if explanation else None
        self.job = job
        self.explanation = explanation
        self.pod = pod.name if pod else None
        self.node = pod.node if pod else None
        self.exit_code = pod.exit_code if pod else None
        self.last_lines = pod.last_lines if pod else ()


class JobWarning(UserWarning):
    """A warning of the server or the plugin. The call has still done its work."""
