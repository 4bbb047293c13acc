"""report.html: one page with no script and no outside file, made from a run's own files."""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from raysl.core.errors import InputError
from raysl.io.locations import Location, redact
from raysl.runs.run_folder import SUMMARY, SUMMARY_FORMAT
from raysl.workflows.report import evaluation, fit, promise
from raysl.workflows.report import sweep as search
from raysl.workflows.report.blocks import Page
from raysl.workflows.report.pictures import about

REPORT_FILE = "report.html"


def write_report(run: Any, summary: dict[str, Any] | None = None) -> Location:
    """Write the report of the run folder at ``run``. A run in progress passes its summary."""
    folder = Location.of(run)
    try:
        summary = _read_summary(folder) if summary is None else summary
        page = _page(summary, _read_history(folder))
    except InputError:
        raise
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"The summary or history in {folder} is damaged: {error!r}") from error
    html = _template().render(page=page, run=folder.name)
    (folder / REPORT_FILE).write_bytes(html.encode(errors="replace"))
    return folder / REPORT_FILE


def _read_summary(folder: Location) -> dict[str, Any]:
    file = folder / SUMMARY
    if not folder.is_dir():
        raise InputError(f"There is no run folder at {folder}.")
    if not file.exists():
        raise InputError(
            f"{folder} is not a finished run: it has no summary.json. "
            "If the run was stopped, go on with --resume."
        )
    summary: dict[str, Any] = json.loads(file.read_bytes())
    if summary.get("format", 1) > SUMMARY_FORMAT:
        raise InputError(f"{file} is from a newer raysl. Upgrade to report on it.")
    return summary


def _read_history(folder: Location) -> list[dict[str, Any]]:
    file = folder / "history.jsonl"
    return list(map(json.loads, file.read_bytes().splitlines())) if file.exists() else []


def _page(summary: dict[str, Any], history: list[dict[str, Any]]) -> Page:
    if summary["command"] == "distill":
        return Page(f"A student of {summary['method']}", summary["verdict"], [about(summary, [])])
    if summary["command"] == "calibrate":
        return promise.page(summary)
    if summary["command"] == "evaluate":
        return evaluation.page(summary)
    return (search if summary["command"] == "sweep" else fit).page(summary, history)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: redact(value) if type(value) is str and "://" in value else value,
    )
    return environment.get_template("page.html")
