"""``raysl plan``."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Any

import click

from raysl.cli import result
from raysl.cli.progress import duration

if TYPE_CHECKING:
    from raysl.cli.submission.command_line import CommandLine
    from raysl.workflows.plan.cost import Estimate

PLANNED = ("fit", "predict", "embed", "evaluate", "sweep")


@click.command("plan", context_settings={"allow_interspersed_args": False})
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True)
def command(words: tuple[str, ...]) -> None:
    """Check a job, and tell its CPU time, memory and useful cores from a small sample.

    For fit, predict, embed, evaluate and sweep. It writes nothing to --out, and starts no Ray.

    \b
    raysl plan -- fit job.yaml
    """
    from raysl.cli.submission.command_line import CommandLine

    line = CommandLine.parse(list(words), PLANNED, "plan")
    with redirect_stdout(sys.stderr):  # a member of the user's may print
        estimate = _estimate(line)
    from raysl.workflows.plan.result import figures

    plan = {"command": line.name} | figures(estimate)
    result.tell(_lines(plan), **plan)


def _estimate(line: CommandLine) -> Estimate:
    flags = line.flags
    if line.name == "predict":
        from raysl.cli import imports, predict

        with imports.quickly():  # as the command starts, since this start stands for that one
            from raysl.workflows.plan.scans import plan_predict
        imports.spare_pandas()
        return plan_predict(
            flags["model"], flags["sources"], flags["out"], predict.settings_of(flags)
        )
    job, resume, overwrite = line.local_job(), flags["resume"], flags["overwrite"]
    if line.name == "embed":
        from raysl.workflows.plan.scans import plan_embed

        return plan_embed(flags["sources"], flags["out"], job, resume or overwrite)
    from raysl.workflows.plan.jobs import plan_job

    return plan_job(line.name, job, flags["trust"], resume, overwrite)


def _lines(plan: dict[str, Any]) -> list[str]:
    likely, most = plan["cpu_seconds"], plan["cpu_seconds_at_most"]
    bound = f", and at most {duration(most)}" if most > 1.2 * likely else ""
    return [
        f"CPU time: about {duration(likely)}{bound}.",
        f"Memory: about {plan['peak_mb']:,} MB in one process.",
        f"Useful cores: {plan['useful_cpus']:,}.",
        *plan["notes"],
    ]
