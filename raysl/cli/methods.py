"""``raysl methods``."""

from __future__ import annotations

import inspect

import click

from raysl.cli import imports


@click.command("methods")
@click.argument("name", required=False)
def command(name: str | None) -> None:
    """List the methods, or explain the parameters of one."""
    with imports.quickly():
        from raysl.methods import registry

    if name is not None:
        for cls in registry.tasks_of(name).values():
            text = (inspect.getdoc(cls) or "").split("\n\nExamples\n")[0]
            click.echo(f"raysl.{cls.__name__}\n\n{text}\n")
        return
    for method, tasks in registry.methods().items():
        for task, cls in tasks.items():
            summary = (cls.__doc__ or "").strip().split("\n\n")[0]
            click.echo(f"{method:<23}{task:<16}{cls.__name__}\n    {' '.join(summary.split())}")
