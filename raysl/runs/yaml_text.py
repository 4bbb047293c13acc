"""YAML as people expect it: ``1e-3`` is a number, and ``no``, ``007`` and ``1:30`` are text."""

from __future__ import annotations

import re
from typing import Any

import yaml

from raysl.core.errors import InputError
from raysl.core.limits import check_limit

_TAG = "tag:yaml.org,2002:"
_RESOLVERS = {
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9_]*)",
    "float": r"[-+]?((\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+|\.inf)|\.nan",
    "null": r"~|null|Null|NULL|",
    "merge": r"<<",
}


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key.value, str) and key.value in seen:
                raise yaml.MarkedYAMLError(
                    None, None, f"{key.value!r} stands twice", key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


class _Dumper(yaml.SafeDumper):
    """Quotes the text that either this module or plain PyYAML would read as something else."""


_Loader.yaml_implicit_resolvers = {}
for _name, _pattern in _RESOLVERS.items():
    for _class in (_Loader, _Dumper):
        _class.add_implicit_resolver(_TAG + _name, re.compile(f"^({_pattern})$"), None)


def _check_size(text: str | bytes, source: object) -> None:
    """From the parser's events, since building the values is what would exhaust the memory."""
    check_limit("job_bytes", len(text), source)
    total, anchors = 0, dict[str, tuple[int, int]]()  # the values and the depth of each
    opened: list[list[Any]] = []  # the anchor, the values before it, and the depth inside it
    for event in yaml.parse(text, _Loader):
        size, depth = 1, 0
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append([event.anchor, total, 0])
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before, depth = opened.pop()
            size, depth = 0, depth + 1
            anchors[anchor] = total - before, depth
        elif isinstance(event, yaml.AliasEvent):
            if any(event.anchor == anchor for anchor, _, _ in opened):
                raise InputError(f"{source}: the alias *{event.anchor} holds itself.")
            size, depth = anchors.get(str(event.anchor), (1, 0))
        if opened:
            opened[-1][2] = max(opened[-1][2], depth)
        total += size
        check_limit("job_depth", len(opened) + depth, source)
        check_limit("job_values", total, source)


def parse_yaml(text: str | bytes, source: object) -> Any:
    try:
        _check_size(text, source)
        return yaml.load(text, _Loader)
    except InputError:
        raise
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line} is not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(
            f"{source} is not valid YAML in UTF-8: {str(error).splitlines()[0]}."
        ) from None


def dump_yaml(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
