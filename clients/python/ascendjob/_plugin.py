"""Finds and runs the binary of `kubectl acjob`."""

from __future__ import annotations

import contextlib
import inspect
import json
import os
import shutil
import subprocess
import tempfile
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Generator, Iterator, Sequence, cast

from ._errors import AlreadyExistsError, Error, JobWarning, NotFoundError
from ._results import Json

# The plugin's exit codes that are answers, and not errors.
YES = 0
NO = 1
UNDECIDED = 3

_BINARY = "kubectl-acjob.exe" if os.name == "nt" else "kubectl-acjob"
_PACKAGE = Path(__file__).resolve().parent
_ERRORS = {"NotFound": NotFoundError, "AlreadyExists": AlreadyExistsError}
# An interrupted `run` needs this time to delete its job.
_STOP_SECONDS = 100


def find() -> str:
    """Prefers the plugin that was built together with this package."""
    if (_PACKAGE / "bin" / _BINARY).exists():
        return str(_PACKAGE / "bin" / _BINARY)
    if os.environ.get("ASCENDJOB_PLUGIN"):
        return os.environ["ASCENDJOB_PLUGIN"]
    checkout = _PACKAGE.parent.parent.parent
    if (checkout / "cmd" / "kubectl-acjob").is_dir() and (checkout / "bin" / _BINARY).exists():
        return str(checkout / "bin" / _BINARY)
    on_path = shutil.which(_BINARY)
    if on_path is None:
        raise Error(f"{_BINARY} was not found; install a release's wheel, put it on PATH, or set ASCENDJOB_PLUGIN")
    return on_path


@dataclass
class Result:
    """What the plugin has answered. `notices` are the lines of its standard error that are meant for people."""

    code: int = YES
    output: str = ""
    notices: list[str] = field(default_factory=list)

    def json(self) -> Json:
        try:
            return cast(Json, json.loads(self.output))
        except ValueError:
            raise Error("\n".join(["the plugin has printed no JSON", *self.notices]), output=self.output) from None


def call(verb: str, arguments: Sequence[str]) -> Result:
    """Runs a command to its end."""
    result = Result()
    with _running(verb, arguments, result) as output:
        result.output = _decode(output.read())
    return result


def stream(verb: str, arguments: Sequence[str]) -> Generator[str, None, Result]:
    """Yields each line of a command as it is printed. Closing the generator stops the command."""
    result = Result()
    with _running(verb, arguments, result) as output:
        for line in output:
            yield _decode(line).rstrip("\n")
    return result


def warn(message: str) -> None:
    """Attributes a warning to the first line outside this package."""
    level = 1
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in (__package__, "contextlib"):
        level += 1
        frame = frame.f_back
    warnings.warn(message, JobWarning, stacklevel=level)


@contextlib.contextmanager
def _running(verb: str, arguments: Sequence[str], result: Result) -> Iterator[IO[bytes]]:
    """Gives the command's output to read. Afterwards it completes the result, or raises the command's error."""
    binary = find()
    command = [binary, verb, "--subprocess", *map(_encode, arguments)]
    # A file cannot fill up as a pipe does, and the plugin can still write to it after this process has died.
    with tempfile.TemporaryFile() as messages:
        try:
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=messages)
        except OSError as error:
            raise Error(f"cannot run {binary}: {error.strerror}") from error
        try:
            yield cast(IO[bytes], process.stdout)
            result.code = process.wait()
        finally:
            _stop(process)
            # An interrupted command can also have warnings, such as that of a job that it could not delete.
            messages.seek(0)
            failure = _read_messages(messages, result.notices)
    if result.code not in (YES, NO, UNDECIDED):
        reason = failure.get("reason", "")
        summary = failure.get("error", f"{_BINARY} has ended with the code {result.code}")
        raise _ERRORS.get(reason, Error)("\n  ".join([summary, *result.notices]), reason=reason, output=result.output)


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Lets the plugin undo its work, and waits for it. A second Ctrl-C kills it."""
    try:
        with contextlib.suppress(OSError), cast(IO[bytes], process.stdin) as stdin:
            # Closing is not enough, because a forked process may also hold the pipe.
            if process.poll() is None:
                stdin.write(b"\n")
        cast(IO[bytes], process.stdout).close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_STOP_SECONDS)
    finally:
        process.kill()
        process.wait()


def _read_messages(lines: IO[bytes], notices: list[str]) -> Json:
    """Issues the warnings, collects the notices, and returns the error, which may be empty."""
    failure: Json = {}
    warned = set()
    for line in lines:
        text = _decode(line).rstrip("\r\n")
        message = {}
        if text.startswith("{"):
            with contextlib.suppress(ValueError):  # A credential plugin writes here too.
                message = json.loads(text)
        if "error" in message:
            failure = message
        elif "warning" not in message:
            notices.append(text)
        elif message["warning"] not in warned:
            warned.add(message["warning"])
            warn(message["warning"])
    return failure


def file_name(path: str | os.PathLike[str] | None) -> str | None:
    """Undoes _encode in advance, because a local file's name must keep the bytes that it has in this locale."""
    return None if path is None else os.fsencode(path).decode("utf-8", "surrogateescape")


def _encode(argument: str) -> str:
    """Makes subprocess pass UTF-8, which the plugin expects in any locale."""
    return argument if os.name == "nt" else os.fsdecode(argument.encode("utf-8", "surrogateescape"))


def _decode(output: bytes) -> str:
    """Writes a byte that is not UTF-8 as \\xNN, so that nothing is lost and the text can be printed."""
    return output.decode("utf-8", "backslashreplace")
