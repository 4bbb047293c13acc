"""What the commands that talk to a cluster share."""

from __future__ import annotations

import os
import secrets
import shlex
import sys
import tempfile
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import click

from raysl.cli import result
from raysl.core.errors import InputError, RunError
from raysl.runs.uploads import with_original_paths

if TYPE_CHECKING:
    from raysl.backends.ray.jobs import Jobs
    from raysl.cli.submission.bundle import Bundle

PREFIX = "raysl-"
address_option = click.option(
    "--address",
    metavar="URL",
    help="The cluster's dashboard, such as http://127.0.0.1:8265.  "
    "[default: RAY_API_SERVER_ADDRESS]",
)
job_argument = click.argument("job", metavar="JOB_ID")


def connect(address: str | None) -> Jobs:
    from raysl.backends.ray.jobs import Jobs, default_address

    if not (address := address or default_address()):
        raise InputError("Give --address, the cluster's dashboard, such as http://127.0.0.1:8265.")
    return Jobs(address)


def launch(
    jobs: Jobs, name: str, bundle: Bundle, requirements: list[str], metadata: dict[str, str]
) -> str:
    """Start a job, and return its id."""
    from raysl.cli.submission import runner

    job = f"{PREFIX}{name}-{secrets.token_hex(4)}"
    with tempfile.TemporaryDirectory(prefix="raysl-submit-") as folder:
        bundle.write(archive := os.path.join(folder, "job.zip"))
        jobs.submit(job, runner.__name__, archive, requirements, metadata)
    return job


def hint(command: str, jobs: Jobs, job: str) -> str:
    return shlex.join(["raysl", *command.split(), "--address", jobs.address, job])


def about(info: Any) -> dict[str, Any]:
    """A job's keys for --json."""
    times = {"started": info.start_time, "ended": info.end_time}
    return {
        "job": info.submission_id,
        "state": info.status.value,
        "out": (info.metadata or {}).get("out"),
    } | {
        name: datetime.fromtimestamp(ms // 1000, UTC).isoformat() if ms else None
        for name, ms in times.items()
    }


def follow(jobs: Jobs, job: str, with_log: bool = False) -> None:
    """Print the log until the job ends, and end as it did.

    With --json the job's own object becomes ours or, ``with_log``, the log is a key.
    """
    parts: list[str] = []

    def show(text: str) -> None:
        parts.append(with_original_paths(text))
        click.echo(parts[-1], nl=False)

    try:
        info = jobs.follow(job, show)
    except KeyboardInterrupt as stop:
        stop.add_note(f"The job itself goes on. To end it: {hint('stop', jobs, job)}")
        raise
    log = "".join(parts)
    own = result.in_log(log) or {}
    if with_log:
        own = {"log": log} | ({"error": own["error"]} if "error" in own else {})
    elif not own and info.status == "FAILED" and "Error: " in log:  # refused before it began
        own = {"error": log.rpartition("Error: ")[2].strip()}
    result.tell(**own | about(info))
    if info.status == "STOPPED":
        raise RunError(f"Job {job} was stopped. Submit the same command again to resume it.")
    if info.status == "FAILED":
        if info.driver_exit_code in (1, 2):  # the log says why
            sys.exit(info.driver_exit_code)
        raise RunError(f"Job {job} failed. {why_failed(info)}")


def why_failed(info: Any) -> str:
    from raysl.io.locations import redact

    code = info.driver_exit_code
    if code is None:  # it never ran, and only Ray's message knows why
        return redact(info.message)
    causes = {
        -9: " It was killed, perhaps for want of memory on the head node.",
        127: " Start Ray with its `python` on the PATH.",
    }
    return f"Its exit status was {code}.{causes.get(code, '')}"
