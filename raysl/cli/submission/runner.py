"""The job's program on the cluster. It checks the libraries before it imports any."""

from __future__ import annotations

import json
import os
import sys
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from raysl.backends import versions
from raysl.cli.submission.request import FILE, Request
from raysl.runs.uploads import INPUTS, with_original_paths

OLDEST_RAY = (2, 49)


def problem(request: Request) -> str | None:
    """Why this node cannot run the job."""
    found = versions.installed()
    try:
        ray = metadata.version("ray")
    except metadata.PackageNotFoundError:
        return (
            f"The cluster runs jobs with {sys.executable}, which has no Ray. Start it with its "
            "environment's python first on PATH."
        )
    if tuple(map(int, ray.split(".")[:2])) < OLDEST_RAY:
        return "The cluster runs Ray {}, and raysl needs {}.{} or later.".format(ray, *OLDEST_RAY)
    if differing := versions.differences(request.versions, found, not request.any_versions):
        hint = "Pass --install to install your versions for this job"
        if differing[0].startswith("Python"):
            hint = "Submit from the cluster's version of Python"
        if not any(phrase.startswith("no ") for phrase in differing):
            hint += ", or pass --any-versions to accept a model that may differ from a local one"
        return f"The cluster has {', '.join(differing)}. {hint}."
    return next(
        (message for path, message in request.expected.items() if not os.path.exists(path)), None
    )


def name_original_inputs(out: str) -> None:
    from raysl.io.locations import Location
    from raysl.runs.yaml_text import dump_yaml, parse_yaml

    def original(value: object) -> object:
        if isinstance(value, dict):
            return {key: original(item) for key, item in value.items()}
        if isinstance(value, list):
            return [original(item) for item in value]
        return with_original_paths(value) if isinstance(value, str) else value

    if (file := Location.of(out) / "job.yaml").exists():
        file.write_bytes(dump_yaml(original(parse_yaml(file.read_bytes(), file))).encode())


def main() -> None:
    request = Request(**json.loads(Path(FILE).read_bytes()))
    message = problem(request)
    if request.probe:
        with suppress(OSError):
            os.remove(request.probe)
    if message:
        print(f"Error: {message}", file=sys.stderr)
        sys.exit(2)

    if request.fetch:
        from raysl.cli.submission.transfer import send

        sys.exit(send(request.fetch))

    from raysl.backends.ray.worker import FORWARDED
    from raysl.cli.main import program

    os.environ.update(request.environment | {FORWARDED: ",".join(request.environment)})
    if request.any_versions:
        os.environ[versions.ANY_VERSIONS] = "1"
    uploaded = os.path.isdir(INPUTS)
    try:
        program(request.arguments, prog_name="raysl")
    except SystemExit as end:
        if not end.code and request.out and uploaded:
            name_original_inputs(request.out)
        raise


if __name__ == "__main__":
    main()
