"""Turns Python values into the plugin's arguments."""

from __future__ import annotations

import math
import numbers
import os
from datetime import timedelta
from typing import Mapping, Sequence, Union

Path = Union[str, "os.PathLike[str]"]
Value = Union[Path, int, float]
Timeout = Union[float, timedelta, None]

# Go's durations end at 292 years.
_LONGEST_SECONDS = 9e9


def text(what: str, value: object) -> str:
    """Rejects what has no obvious text, because "None" or "True" in a job's command would be found only later."""
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, bool) or not isinstance(value, (str, numbers.Real)):
        raise TypeError(f"{what} must be a string, a path or a number, not {value!r}")
    # str() of a member of a string enumeration is its name, and not its value.
    return str.__str__(value) if isinstance(value, str) else str(value)


def flags(**values: object) -> list[str]:
    """Returns a flag for each value that is not None. Because of the "=", no value is read as another flag."""
    return [f"--{key.replace('_', '-')}={text(key, value)}" for key, value in values.items() if value is not None]


def switches(**values: bool) -> list[str]:
    return [f"--{key.replace('_', '-')}" for key, value in values.items() if value]


def command_words(command: Sequence[Value]) -> list[str]:
    if isinstance(command, (str, bytes, os.PathLike)):
        raise TypeError(
            f"command must be a list of words, such as ['torchrun', 'train.py'], not {command!r}; "
            "for a line of shell, pass ['bash', '-c', line]"
        )
    return [text("each word of command", word) for word in command]


def pair_flags(flag: str, pairs: Mapping[str, Value] | None) -> list[str]:
    """Returns --flag=KEY=VALUE for each pair."""
    if pairs is None:
        return []
    if not isinstance(pairs, Mapping):
        raise TypeError(f"{flag} must be a mapping, not {pairs!r}")
    for key in pairs:
        if not isinstance(key, str) or not key or "=" in key:
            raise ValueError(f"each key of {flag} must be a name without '=', not {key!r}")
    return [f"--{flag}={key}={text(f'{flag}[{key!r}]', value)}" for key, value in pairs.items()]


def label_flags(flag: str, labels: Mapping[str, Value] | None) -> list[str]:
    """Rejects a comma, which no label may have, because the plugin would read the rest as another label."""
    options = pair_flags(flag, labels)
    for option in options:
        if "," in option:
            raise ValueError(f"a {flag} must not contain a comma, as {option.partition('=')[2]!r} does")
    return options


def duration(timeout: Timeout) -> str | None:
    """For the plugin, 0 means no limit. In Python it means not to wait, and so does a time that has passed."""
    if timeout is None:
        return None
    seconds = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
    if not isinstance(seconds, numbers.Real) or math.isnan(seconds):
        raise TypeError(f"a duration must be a number of seconds or a timedelta, not {timeout!r}")
    return f"{min(max(seconds, 0.001), _LONGEST_SECONDS):.3f}s"
