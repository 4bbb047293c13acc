"""A raysl command line, taken apart so that its paths can be replaced."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import click
from click.core import ParameterSource

from raysl.cli.main import CLUSTER_COMMANDS, COMMANDS, program
from raysl.core.errors import InputError, suggest

SUBMITTABLE = [name for name in COMMANDS if name not in CLUSTER_COMMANDS]


@dataclass
class CommandLine:
    name: str
    command: click.Command
    values: dict[str, Any]  # of the parameters that were given

    @staticmethod
    def parse(words: list[str]) -> CommandLine:
        name, *rest = words[1:] if words[0] == "raysl" and words[1:] else words
        if name not in SUBMITTABLE:
            raise InputError(f"{name!r} is not a command to submit. {suggest(name, SUBMITTABLE)}")
        command = program.get_command(click.Context(program), name)
        assert command is not None
        context = command.make_context(f"raysl {name}", rest)
        given = {
            key: value
            for key, value in context.params.items()
            if context.get_parameter_source(key) is ParameterSource.COMMANDLINE
        }
        return CommandLine(name, command, given)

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
