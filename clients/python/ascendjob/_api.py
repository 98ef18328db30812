"""The functions that return jobs."""

from __future__ import annotations

import builtins
import os
from typing import Mapping, Sequence

from . import _plugin
from ._arguments import Path, Value, command_words, flags, label_flags, pair_flags, switches, text
from ._job import Job


def run(
    name: str,
    command: Sequence[Value] = (),
    *,
    image: str | None = None,
    template: str | None = None,
    from_job: str | Job | None = None,
    npus: int | None = None,
    npus_per_pod: int | None = None,
    launcher: str | None = None,
    framework: str | None = None,
    workdir: Path | None = None,
    env: Mapping[str, Value] | None = None,
    labels: Mapping[str, Value] | None = None,
    node_selector: Mapping[str, Value] | None = None,
    queue: str | None = None,
    kueue_queue: str | None = None,
    max_restarts: int | None = None,
    namespace: str | None = None,
    context: str | None = None,
    kubeconfig: Path | None = None,
) -> Job:
    """Creates a job, and returns it without waiting. The arguments are the flags of `kubectl acjob run`.

    `command` is a list of words, which no shell reads. Give `image`, or the name of a PodTemplate as `template`, or a
    job to run again as `from_job`. `workdir` is a local directory, which is sent to the pods.

    Raises AlreadyExistsError if the name is in use. After an error or Ctrl-C, no half-created job is left.
    """
    name = text("name", name)
    if name.startswith("-"):  # In `run`, "--" starts the command, so it cannot protect the name.
        raise ValueError(f"a job's name must not start with '-', as {name!r} does")
    connection = _connection(context, kubeconfig)
    if isinstance(from_job, Job):
        if namespace not in (None, from_job.namespace):
            raise ValueError(f"{from_job.name} can be run again only in its own namespace, {from_job.namespace}")
        namespace = from_job.namespace
        connection = connection or from_job._connection
        from_job = from_job.name
    options = flags(
        image=image,
        template=template,
        npus=npus,
        npus_per_pod=npus_per_pod,
        launcher=launcher,
        framework=framework,
        workdir=_plugin.file_name(workdir),
        queue=queue,
        kueue_queue=kueue_queue,
        max_restarts=max_restarts,
        namespace=namespace,
        **{"from": from_job},
    )
    options += pair_flags("env", env) + label_flags("label", labels) + label_flags("node-selector", node_selector)
    arguments = [name, "--detach", "--output=json", *connection, *options, "--", *command_words(command)]
    return Job(_plugin.call("run", arguments).json(), connection)


def get(name: str, *, namespace: str | None = None, context: str | None = None, kubeconfig: Path | None = None) -> Job:
    """Returns a job, or raises NotFoundError."""
    connection = _connection(context, kubeconfig)
    arguments = ["--output=json", *connection, *flags(namespace=namespace), "--", text("name", name)]
    return Job(_plugin.call("get", arguments).json(), connection)


def list(
    *,
    selector: str | None = None,
    namespace: str | None = None,
    all_namespaces: bool = False,
    context: str | None = None,
    kubeconfig: Path | None = None,
) -> builtins.list[Job]:
    """Returns the jobs of a namespace, by name. `selector` is a label selector, such as "team=speech"."""
    connection = _connection(context, kubeconfig)
    options = flags(selector=selector, namespace=namespace) + switches(all_namespaces=all_namespaces)
    found = _plugin.call("list", ["--output=json", *connection, *options]).json()
    return [Job(raw, connection) for raw in found["items"]]


def _connection(context: str | None, kubeconfig: Path | None) -> builtins.list[str]:
    # A Job keeps these flags, and the working directory may change.
    path = None if kubeconfig is None else os.path.abspath(kubeconfig)
    return flags(context=context, kubeconfig=_plugin.file_name(path))
