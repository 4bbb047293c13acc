"""``raysl fit``."""

from __future__ import annotations

from typing import Any

import click

from raysl.cli import options, result
from raysl.cli.progress import Display


@click.command("fit")
@options.job_options
@options.method_option
@options.prior_option
@options.resume_option
def command(job_file: str | None, **flags: Any) -> None:
    """Train a model on labeled rows and an unlabeled pool.

    Flags override the job file.
    """
    job = options.job_from(job_file, flags)
    job.need("labeled", "target", "out")
    from raysl.io.locations import redact
    from raysl.workflows.fit.run import fit_job

    with options.resumable(), Display(flags["quiet"], flags["verbose"]) as display:
        switches = {name: flags[name] for name in ("resume", "overwrite", "trust")}
        summary = fit_job(job, listener=display, **switches)
        if flags["verbose"]:
            timings = ", ".join(f"{k} {v:.2f} s" for k, v in summary["timings"].items())
            display.say(f"Backend: {summary['backend']['name']}. Timings: {timings}.")
    written = f"Wrote {redact(job.out)}: model.raysl, report.html, summary.json."
    keys = result.of_run(summary, job.out, "method", "outcome", "scores", "termination_condition")
    keys["counts"]["rounds"] = summary["n_iter"]
    result.tell([*result_lines(summary), written], **keys)


def result_lines(summary: dict[str, Any]) -> list[str]:
    pool = f"of {summary['unlabeled_rows']:,} unlabeled rows"
    used = f"{summary['pseudo_labeled_rows']:,} {pool} pseudo-labeled"
    if summary.get("pool_rows_used"):
        used = f"{min(summary['pool_rows_used'], summary['unlabeled_rows']):,} {pool} read"
    lines = [
        f"{summary['method']}: {summary['labeled_rows']:,} labeled rows, {used}, "
        f"{summary['n_iter']} rounds ({summary['termination_condition']})."
    ]
    lines += summary["verdict"]
    if scores := summary["scores"]:
        name, form = ("error", ".2%") if scores["metric"] == "error" else ("RMSE", ".4g")
        if summary["task"] != "multilabel":  # whose error counts a row with any wrong tag
            lines += _table(f"Test {name} on {scores['test_rows']:,} rows", scores, summary, form)
        if chosen := scores.get("chosen"):
            lines += _table(f"Test {chosen.get('title', chosen['metric'])}", chosen, summary, ".4f")
    return lines


def _table(title: str, values: dict[str, Any], summary: dict[str, Any], form: str) -> list[str]:
    scores, used = summary["scores"], summary["outcome"]["pool"] not in ("unused", "no_pool")
    rows = {
        "labels_only": "before, on the labels alone",
        "final": "after, with the pool" if used else "after, with no pseudo-label accepted",
        "unpruned": "with the pool, before pruning",
        "baseline": f"best usual model on the labels ({scores.get('baseline_name')})",
    }
    shown = [(values[key], text) for key, text in rows.items() if values.get(key) is not None]
    return [f"{title}:", *(f"  {value:>8{form}}  {text}" for value, text in shown)]
