"""What the commands that talk to a cluster share."""

from __future__ import annotations

import os
import secrets
import shlex
import sys
import tempfile
from typing import TYPE_CHECKING, Any

import click

from raysl.cli.submission.request import with_original_paths
from raysl.core.errors import InputError, RunError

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
    jobs: Jobs, name: str, bundle: Bundle, requirements: list[str], about: dict[str, str]
) -> str:
    """Start a job, and return its id."""
    from raysl.cli.submission import runner

    job = f"{PREFIX}{name}-{secrets.token_hex(4)}"
    with tempfile.TemporaryDirectory(prefix="raysl-submit-") as folder:
        bundle.write(archive := os.path.join(folder, "job.zip"))
        jobs.submit(job, runner.__name__, archive, requirements, about)
    return job


def hint(command: str, jobs: Jobs, job: str) -> str:
    return shlex.join(["raysl", *command.split(), "--address", jobs.address, job])


def follow(jobs: Jobs, job: str) -> None:
    """Print the log until the job ends, and end as it did."""
    try:
        info = jobs.follow(job, lambda text: click.echo(with_original_paths(text), nl=False))
    except KeyboardInterrupt as stop:
        stop.add_note(f"The job itself goes on. To end it: {hint('stop', jobs, job)}")
        raise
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
