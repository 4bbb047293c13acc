"""A raysl command line, taken apart so that its paths can be replaced."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from raysl.cli import evaluate, sweep
from raysl.cli.main import CLUSTER_COMMANDS, COMMANDS, program
from raysl.cli.options import job_from
from raysl.core.errors import InputError, suggest

if TYPE_CHECKING:
    from raysl.runs.job import Job

SUBMITTABLE = [name for name in COMMANDS if name not in (*CLUSTER_COMMANDS, "plan")]


@dataclass
class CommandLine:
    name: str
    command: click.Command
    values: dict[str, Any]  # of the parameters that were given
    flags: dict[str, Any]  # of all, as the command receives them

    @staticmethod
    def parse(
        words: list[str], names: Sequence[str] = SUBMITTABLE, verb: str = "submit"
    ) -> CommandLine:
        name, *rest = words[1:] if words[0] == "raysl" and words[1:] else words
        if name not in names:
            raise InputError(f"{name!r} is not a command to {verb}. {suggest(name, names)}")
        command = program.get_command(click.Context(program), name)
        assert command is not None
        context = command.make_context(f"raysl {name}", rest)
        given = {
            key: value
            for key, value in context.params.items()
            if context.get_parameter_source(key) is ParameterSource.COMMANDLINE
        }
        return CommandLine(name, command, given, context.params)

    def local_job(self) -> Job:
        """The command's job, to be checked or tried in this process whatever its backend."""
        file = self.flags.get("job_file")
        job_of = {"evaluate": evaluate.job_of, "sweep": sweep.job_of}.get(self.name, job_from)
        job = job_of(file, self.flags)
        job.need(*{"fit": ("labeled", "target", "out"), "embed": ("embed",)}.get(self.name, ()))
        job.backend_choice()  # refuses flags that contradict each other
        params = {name: value for name, value in job.params.items() if name != "backend"}
        return job.changed(backend="local", address=None, cpus=None, gpus=None, params=params)

    def parameter(self, name: str) -> click.Parameter | None:
        return next((item for item in self.command.params if item.name == name), None)

    def get(self, name: str) -> list[Any]:
        value = self.values.get(name, ())
        return list(value) if isinstance(value, list | tuple) else [value]

    def words(self) -> list[str]:
        options, arguments = [], []
        for parameter in self.command.params:
            for value in self.get(str(parameter.name)):
                if not isinstance(parameter, click.Option):
                    arguments.append(str(value))
                elif parameter.is_flag:
                    options.append((parameter.opts if value else parameter.secondary_opts)[-1])
                else:
                    options += [parameter.opts[-1], str(value)]
        return [self.name, *options, "--", *arguments]
