"""``raysl inspect``."""

from __future__ import annotations

import json
from typing import Any

import click

from raysl.cli import imports, result

SHOWN = 12  # names in a list, before the rest are only counted


@click.command("inspect")
@click.argument("path", metavar="RUN_OR_MODEL")
def command(path: str) -> None:
    """Show what a model is and how it was trained. Never runs stored code."""
    with imports.quickly():
        from raysl.storage.model import describe_model

    facts = describe_model(path)
    if result.is_json():
        result.tell(**facts)
        return
    details = facts.pop("details")
    facts["promise"] = facts["promise"] and " ".join(facts["promise"]["text"])
    if "selection" in details:
        details["selection"] = details["selection"]["verdict"]
    if sources := details.get("weak_sources"):
        names = (each["name"] + " (not used)" * (not each["used"]) for each in sources)
        details["weak_sources"] = ", ".join(names)
    for name, value in (facts | details).items():
        if value is not None:
            click.echo(f"{name.replace('_', ' ') + ':':<23}{_short(value)}")


def _short(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}={json.dumps(item)}" for name, item in value.items())
    if isinstance(value, list):
        more = f", and {len(value) - SHOWN} more" if len(value) > SHOWN else ""
        return ", ".join(map(str, value[:SHOWN])) + more
    return str(value)
