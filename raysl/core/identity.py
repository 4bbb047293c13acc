"""What a resume compares: named facts about the data and the settings, as text."""

from __future__ import annotations

import functools
import hashlib
import inspect
import re
import sys
import sysconfig
from collections.abc import Iterator
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from raysl import migrations

_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def changes(before: dict[str, str], now: dict[str, str]) -> list[str]:
    """How two identities differ, in words."""
    before = migrations.upgraded_identity(before, now)
    return [
        f"{name} was {before.get(name, 'absent')} and is now {now.get(name, 'absent')}"
        for name in before | now
        if before.get(name) != now.get(name)
    ]


def stable_path(value: Any) -> str:
    """The dotted name of a class or function. For raysl's own it survives a move of the module."""
    module, name = getattr(value, "__module__", None) or "", value.__qualname__
    if module.startswith("raysl."):
        module = migrations.first_module(name)
    return f"{module}.{name}"


def code_digest(value: Any) -> str:
    """A digest of what the written form of parameters leaves out, or "none".

    That is the user's own functions and classes, the values that those functions use, and the
    state of other objects. Installed libraries count by name alone.
    """
    parts = list(_unwritten(value, set(), plain=False))
    text = "\n".join(parts).encode(errors="backslashreplace")
    return hashlib.blake2b(text, digest_size=6).hexdigest() if parts else "none"


def _is_users(value: Any) -> bool:
    module = getattr(value, "__module__", None) or "builtins"
    if module.partition(".")[0] in ("raysl", *sys.stdlib_module_names) and module != "__main__":
        return False
    return not (getattr(sys.modules.get(module), "__file__", None) or "").startswith(_LIBRARIES)


def _unwritten(value: Any, open_ids: set[int], plain: bool = True) -> Iterator[str]:
    """With ``plain``, also the values that do have a written form."""
    if id(value) in open_ids:
        return
    walk = functools.partial(_unwritten, open_ids=open_ids | {id(value)})
    if isinstance(value, bool | int | float | str | bytes | slice | range | np.generic | None):
        yield from [repr(value)] * plain
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield from [f"{value.shape} {hashlib.blake2b(value.tobytes()).hexdigest()}"] * plain
    elif isinstance(value, list | tuple | dict | np.ndarray):
        for item in sorted(value.items(), key=str) if isinstance(value, dict) else value:
            yield from walk(item, plain=plain)
    elif isinstance(value, set | frozenset):
        yield from sorted(part for item in value for part in walk(item))
    elif isinstance(value, CodeType):
        yield from walk([value.co_code, value.co_names, value.co_consts])
    elif isinstance(value, FunctionType) and _is_users(value):
        used = [value.__globals__.get(name) for name in _names(value.__code__)]
        closed = inspect.getclosurevars(value).nonlocals
        yield from walk([value.__code__, value.__defaults__, value.__kwdefaults__, closed, used])
    elif isinstance(value, type):
        yield from [stable_path(value)] * plain
        for cls in filter(_is_users, value.__mro__):
            yield from walk([f.__code__ for f in vars(cls).values() if inspect.isfunction(f)])
    elif isinstance(value, functools.partial):
        yield from walk([value.func, value.args, value.keywords])
    elif isinstance(value, MethodType):
        yield from walk([value.__func__, value.__self__])
    elif hasattr(value, "get_params"):
        yield from walk([type(value), value.get_params(deep=False)], plain=plain)
    elif inspect.ismodule(value) or hasattr(value, "__qualname__"):
        yield from [value.__name__] * plain
    elif _is_users(type(value)):
        yield from walk([type(value), getattr(value, "__dict__", None)])
    else:
        yield from [re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))] * plain


def _names(code: CodeType) -> list[str]:
    inner = (_names(item) for item in code.co_consts if isinstance(item, CodeType))
    return [*code.co_names, *(name for names in inner for name in names)]
