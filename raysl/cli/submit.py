"""``raysl submit``."""

from __future__ import annotations

import os
import time
from functools import partial
from typing import TYPE_CHECKING

import click

from raysl.cli import result
from raysl.cli.submission.jobs import address_option, connect, follow, hint, launch
from raysl.core.errors import InputError, RunError

if TYPE_CHECKING:
    from raysl.backends.ray.jobs import Jobs

PROBE_SECONDS = 120.0


@click.command("submit", context_settings={"allow_interspersed_args": False})
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True)
@address_option
@click.option("--no-wait", is_flag=True, help="Print the job's id and return.")
@click.option("--install", is_flag=True, help="Install your versions of the libraries for the job.")
@click.option("--wheels", metavar="FOLDER", help="As --install, from this folder and no index.")
@click.option("--any-versions", is_flag=True, help="Accept the cluster's versions of libraries.")
@click.option(
    "--env",
    metavar="NAME",
    multiple=True,
    help="Give the job and its workers this variable of yours, such as a credential. Repeatable.",
)
@click.option("--remote-out", is_flag=True, help="Accept an --out that only the cluster reaches.")
def command(
    words: tuple[str, ...],
    address: str | None,
    no_wait: bool,
    install: bool,
    wheels: str | None,
    any_versions: bool,
    env: tuple[str, ...],
    remote_out: bool,
) -> None:
    """Run a command on a Ray cluster, and follow its log.

    raysl itself, the job file and small inputs are uploaded. Submitting a stopped job again
    resumes it. The cluster's token is read from RAY_AUTH_TOKEN.

    \b
    raysl submit --address http://127.0.0.1:8265 -- fit job.yaml
    """
    from raysl.backends.versions import installed
    from raysl.cli.submission.bundle import Bundle
    from raysl.cli.submission.command_line import CommandLine
    from raysl.cli.submission.request import Request
    from raysl.cli.submission.validation import validate
    from raysl.io.locations import redact

    say = partial(click.echo, err=True)
    line = CommandLine.parse(list(words))
    bundle = Bundle(Request(installed(), any_versions, _variables(env)), say)
    try:
        bundle.add_command(line, remote_out)
        if result.is_json():  # given before or after the "--"
            bundle.request.arguments.insert(1, "--json")
        validate(line)
        requirements = bundle.requirements(wheels) if install or wheels else []
        jobs = connect(address)
        about = {"out": redact(line.values["out"])} if "out" in line.values else {}
        job = launch(jobs, line.name, bundle, requirements, about)
    except BaseException:
        bundle.remove_probe()
        raise
    result.tell([job] * no_wait, command=line.name, job=job, state="PENDING", out=about.get("out"))
    if no_wait:
        say(f"To follow it: {hint('logs --follow', jobs, job)}")
        if bundle.request.probe and _refused(jobs, job, bundle.request.probe):
            bundle.remove_probe()
            follow(jobs, job)
        return
    say(f"Submitted {job}{', which installs its libraries first' if requirements else ''}.")
    try:
        follow(jobs, job)
    except (SystemExit, RunError):  # not on Ctrl-C, when the job may be yet to look for it
        bundle.remove_probe()
        raise


def _variables(names: tuple[str, ...]) -> dict[str, str]:
    for name in names:
        if "=" in name:
            name = name.partition("=")[0]
            raise InputError(f"Export {name} and pass --env {name}: others see command lines.")
        if name not in os.environ:
            raise InputError(f"--env {name}: that variable is not set here.")
    return {name: os.environ[name] for name in names}


def _refused(jobs: Jobs, job: str, probe: str) -> bool:
    """Stay for the job's first seconds, until it has shown that it sees the output's disk."""
    deadline = time.monotonic() + PROBE_SECONDS
    while os.path.exists(probe) and time.monotonic() < deadline:
        if jobs.info(job).status.is_terminal():
            return True
        time.sleep(0.2)
    return False
