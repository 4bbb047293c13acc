"""``raysl methods``."""

from __future__ import annotations

import inspect

import click

from raysl.cli import imports, result


@click.command("methods")
@click.argument("name", required=False)
def command(name: str | None) -> None:
    """List the methods, or explain the parameters of one."""
    with imports.quickly():
        from raysl.methods import registry

    found = []
    chosen = registry.methods() if name is None else {name: registry.tasks_of(name)}
    for method, tasks in chosen.items():
        for task, cls in tasks.items():
            summary = " ".join((cls.__doc__ or "").strip().split("\n\n")[0].split())
            found.append({"name": method, "task": task, "class": cls.__name__, "summary": summary})
            if name is None:
                result.tell([f"{method:<23}{task:<16}{cls.__name__}\n    {summary}"])
            else:
                text = found[-1]["text"] = (inspect.getdoc(cls) or "").split("\n\nExamples\n")[0]
                result.tell([f"raysl.{cls.__name__}\n\n{text}\n"])
    result.tell(methods=found, counts={"methods": len(chosen)})
