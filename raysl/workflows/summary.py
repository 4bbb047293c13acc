"""What the ``summary.json`` of every command shares, and how a run ends."""

from __future__ import annotations

import platform
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from typing import Any

from raysl.core.errors import RayslWarning
from raysl.core.version import __version__
from raysl.runs.run_folder import SUMMARY, RunFolder
from raysl.workflows.report import write_report


def finish(run: RunFolder, summary: dict[str, Any]) -> None:
    """Write the report and then the summary, whose presence means that the run is whole."""
    run.sync()
    write_report(run.location, summary)
    run.write_json(SUMMARY, summary)


def versions() -> dict[str, str]:
    found = {"raysl": __version__, "python": platform.python_version()}
    names = ("numpy", "scipy", "scikit-learn", "pyarrow", "numba", "ray", "optuna")
    return found | {name: metadata.version(name) for name in names}


@contextmanager
def heard_warnings() -> Iterator[list[str]]:
    """Collect raysl's warnings for the summary, and still show them."""
    messages: list[str] = []
    with warnings.catch_warnings():
        show = warnings.showwarning

        def record(message: Any, category: type[Warning], *rest: Any, **named: Any) -> None:
            if issubclass(category, RayslWarning):
                messages.append(str(message))
            show(message, category, *rest, **named)

        warnings.showwarning = record
        yield messages
