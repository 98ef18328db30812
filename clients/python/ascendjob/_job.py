"""The class Job."""

from __future__ import annotations

import contextlib
from typing import Generator, Literal, Sequence, overload

from . import _plugin
from ._arguments import Timeout, duration, flags, switches
from ._errors import Error, JobFailedError, NotFoundError, WaitTimeoutError
from ._results import Explanation, Json, RankTable


class Job:
    """An AscendJob, as `run`, `get` and `list` return it.

    `state` and `raw` are from the last time that the job was read. `refresh` and `wait` read it again. As in kubectl,
    the methods act on whichever job has this name now.
    """

    def __init__(self, raw: Json, connection: Sequence[str] = ()) -> None:
        self.name: str = raw["metadata"]["name"]
        self.namespace: str = raw["metadata"]["namespace"]
        self._connection = [*connection]
        self.raw = raw
        self.state = _state(raw)

    def __repr__(self) -> str:
        return f"Job(name={self.name!r}, namespace={self.namespace!r}, state={self.state!r})"

    def refresh(self) -> Job:
        """Reads the job again, and returns it."""
        self.raw = self._call("get").json()
        self.state = _state(self.raw)
        return self

    def wait(self, timeout: Timeout = None, *, until: Literal["succeeded", "running"] = "succeeded") -> Job:
        """Waits until the job has succeeded, or until all its pods run, and returns it. `timeout` is in seconds.

        Raises JobFailedError if the job fails, NotFoundError if it is deleted, and WaitTimeoutError. A restart does not
        end the wait. Neither a timeout nor Ctrl-C stops the job.
        """
        result = self._call("wait", *flags(timeout=duration(timeout), **{"for": until}))
        summary = result.json()
        # A job can be deleted as soon as it finishes, and that must not hide how it has ended.
        with contextlib.suppress(Error):
            self.refresh()
        self.state = summary["state"]
        if result.code == _plugin.YES:
            return self
        message = summary.get("message", "")
        if result.code == _plugin.UNDECIDED:
            started = f"{summary['startedPods']} of {summary['totalPods']} pods started"
            text = f"timed out waiting for {self.name}, which is {self.state} with {started}"
            raise WaitTimeoutError(f"{text}: {message}" if message else text)
        if self.state != "Failed":
            raise NotFoundError(f"{self.name} was deleted during the wait", reason="NotFound")
        try:
            explanation = self.why()
        except Error as error:
            raise JobFailedError(f"{self.name} has failed: {message}", job=self.name) from error
        raise JobFailedError(str(explanation), job=self.name, explanation=explanation)

    def why(self, *, tail: int = 50) -> Explanation:
        """Explains why the job waits, hangs or has failed. `tail` is the number of lines of the failed pod's log."""
        return Explanation.from_json(self._call("why", *flags(tail=tail)).json())

    @overload
    def logs(
        self,
        *,
        follow: Literal[False] = False,
        rank: int | None = None,
        tail: int | None = None,
        attempt: int | None = None,
        container: str | None = None,
        max_log_requests: int | None = None,
    ) -> str: ...

    @overload
    def logs(
        self,
        *,
        follow: Literal[True],
        rank: int | None = None,
        tail: int | None = None,
        container: str | None = None,
        max_log_requests: int | None = None,
    ) -> Generator[str, None, None]: ...

    def logs(
        self,
        *,
        follow: bool = False,
        rank: int | None = None,
        tail: int | None = None,
        attempt: int | None = None,
        container: str | None = None,
        max_log_requests: int | None = None,
    ) -> str | Generator[str, None, None]:
        """Returns the logs of the job's pods, with "[POD] " before each line.

        With `follow`, it returns an iterator over the lines, which ends when the job and its logs have ended. `rank`
        selects one pod. `attempt` selects the lines that the server has kept of an attempt that has failed. If there is
        no log, the result is empty, and a JobWarning says why.
        """
        options = flags(rank=rank, tail=tail, attempt=attempt, container=container, max_log_requests=max_log_requests)
        arguments = self._arguments(*options, *switches(follow=follow))
        if follow:
            return _follow(arguments)
        result = _plugin.call("logs", arguments)
        _warn_of_notices(result)
        return result.output

    def rank_table(self, *, wait: bool = False, timeout: Timeout = None) -> RankTable:
        """Returns the job's rank table. With `wait`, it returns only a complete table, or raises an exception."""
        result = self._call("ranktable", *switches(wait=wait), *flags(timeout=duration(timeout)))
        if wait and result.code != _plugin.YES:
            kind = WaitTimeoutError if result.code == _plugin.UNDECIDED else Error
            raise kind("; ".join(result.notices))
        return RankTable.from_json(result.json())

    def suspend(self) -> None:
        """Asks for the job's pods to be deleted, until `resume`. It does not wait for that."""
        self._call("suspend")

    def resume(self) -> None:
        """Puts a suspended job back in its queue."""
        self._call("resume")

    def scale(self, workers: int) -> None:
        """Sets the number of Workers, which does not count a Master. All pods are then replaced."""
        self._call("scale", *flags(workers=workers))

    def delete(self) -> None:
        """Deletes the job. Its pods and its code are deleted in the background."""
        self._call("delete")

    def _arguments(self, *options: str) -> list[str]:
        return [*self._connection, *flags(namespace=self.namespace), *options, "--", self.name]

    def _call(self, verb: str, *options: str) -> _plugin.Result:
        return _plugin.call(verb, self._arguments("--output=json", *options))


def _state(raw: Json) -> str:
    return str(raw.get("status", {}).get("state", ""))


def _follow(arguments: Sequence[str]) -> Generator[str, None, None]:
    _warn_of_notices((yield from _plugin.stream("logs", arguments)))


def _warn_of_notices(result: _plugin.Result) -> None:
    if result.notices:
        _plugin.warn("; ".join(result.notices))
