"""Typed views of the plugin's JSON. Each keeps the whole object in `raw`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Dict

Json = Dict[str, Any]


@dataclass(frozen=True)
class Pod:
    """The pod that causes a job's problem."""

    name: str
    node: str | None
    container: str | None
    exit_code: int | None
    reason: str | None
    last_lines: tuple[str, ...] = field(repr=False)

    @classmethod
    def from_json(cls, raw: Json) -> Pod:
        return cls(
            name=raw["name"],
            node=raw.get("node"),
            container=raw.get("container"),
            exit_code=raw.get("exitCode"),
            reason=raw.get("reason"),
            last_lines=tuple(raw.get("log", ())),
        )

    def __str__(self) -> str:
        text = f"pod {self.name}"
        if self.node:
            text += f" on node {self.node}"
        if self.exit_code is not None:
            text += f", exit code {self.exit_code}"
        if self.last_lines:
            text += ", last lines:"
        return "\n    ".join([text, *self.last_lines])


@dataclass(frozen=True)
class Explanation:
    """The answer of `kubectl acjob why`. `cause` is one word, such as "Queue" or "PodFailed", or else "None"."""

    job: str
    state: str
    cause: str
    summary: str
    pod: Pod | None
    details: tuple[str, ...] = field(repr=False)
    advice: str = field(repr=False)
    unknown: tuple[str, ...] = field(repr=False)
    raw: Json = field(repr=False, compare=False)

    @classmethod
    def from_json(cls, raw: Json) -> Explanation:
        return cls(
            job=raw["job"],
            state=raw["state"],
            cause=raw["cause"],
            summary=raw["summary"],
            pod=Pod.from_json(raw["pod"]) if "pod" in raw else None,
            details=tuple(raw.get("details", ())),
            advice=raw.get("advice", ""),
            unknown=tuple(raw.get("unknown", ())),
            raw=raw,
        )

    def __str__(self) -> str:
        lines = [f"{self.job} {self.summary}.", *self.details]
        if self.pod:
            lines.append(str(self.pod))
        lines += [f"could not read {what}" for what in self.unknown]
        if self.advice:
            lines.append(self.advice)
        return "\n  ".join(lines)


@dataclass(frozen=True)
class RankTable:
    """A job's rank table. `hccl` is the content of hccl.json, or None while the table is not complete."""

    complete: bool
    ranks: int
    ready_pods: int
    total_pods: int
    hccl: Json | None = field(repr=False, hash=False)
    raw: Json = field(repr=False, compare=False)

    @classmethod
    def from_json(cls, raw: Json) -> RankTable:
        status = raw["status"]
        complete = status["state"] == "completed"
        return cls(
            complete=complete,
            ranks=status["ranks"],
            ready_pods=status["readyPods"],
            total_pods=status["totalPods"],
            hccl=raw["hccl"] if complete else None,
            raw=raw,
        )
