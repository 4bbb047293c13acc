"""The settings that settle what a file leaves open."""

from __future__ import annotations

import codecs
import csv
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from raysl.core.errors import InputError, suggest
from raysl.core.stored import require, stored

_CHOICES = {
    "format": ("csv", "jsonl", "arff", "keel", "libsvm", "lines"),
    "decimal": (".", ","),
    "dates": ("dmy", "mdy"),
    "labels": ("merge", "exact"),
    "quote": ('"', "'"),
}
_SYNONYMS = {
    "format": {"tsv": "csv", "json": "jsonl", "svmlight": "libsvm"},
    "decimal": {"point": ".", "comma": ","},
    "quote": {"double": '"', "single": "'"},
    "delimiter": {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"},
    "tags": {"space": " ", "comma": ",", "semicolon": ";"},
}
_LISTS = ("missing", "categorical")


@stored("read-options")
@dataclass(frozen=True)
class ReadOptions:
    """What ``--read NAME=VALUE`` sets. None leaves the matter to the file's content."""

    format: str | None = None  # for text files; other formats are detected
    encoding: str | None = None
    delimiter: str | None = None
    header: bool | None = None
    skip: int | None = None  # lines or sheet rows above the table
    sheet: str | None = None
    decimal: str | None = None
    dates: str | None = None
    missing: tuple[str, ...] = ()  # further spellings of a missing feature value
    categorical: tuple[str, ...] = ()  # columns that hold categories, whatever they look like
    labels: str | None = None
    quote: str | None = None
    tags: str | None = None  # what separates those in a cell of the target

    @staticmethod
    def of(given: Mapping[str, Any] | ReadOptions | None) -> ReadOptions:
        if isinstance(given, ReadOptions):
            return given
        known = [field.name for field in fields(ReadOptions)]
        for name in given or {}:
            if name not in known:
                raise InputError(f"--read has no setting {name!r}. {suggest(name, known)}")
        return ReadOptions(**{k: _parse(k, v) for k, v in (given or {}).items() if v is not None})

    def given(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if v not in (None, ())}

    def check(self) -> None:
        require(ReadOptions.of(self.given()) == self, "valid read options")


def _parse(name: str, value: Any) -> Any:
    if name in _LISTS:
        items = value if isinstance(value, list | tuple) else next(csv.reader([str(value) or " "]))
        return tuple(str(item).strip() for item in items)
    text = str(value)
    if name == "header":
        if text.lower() not in ("true", "yes", "false", "no"):
            raise InputError(f"--read header must be yes or no, not {value!r}.")
        return text.lower() in ("true", "yes")
    if name == "skip":
        if not text.isdecimal():
            raise InputError(f"--read skip must be a number of lines, not {value!r}.")
        return int(text)
    text = _SYNONYMS.get(name, {}).get(text.lower(), text)
    if name in _CHOICES and text not in _CHOICES[name]:
        choices = ", ".join(map(repr, _CHOICES[name]))
        raise InputError(f"--read {name} must be one of {choices}, not {value!r}.")
    if name == "delimiter" and (len(text.encode()) != 1 or text in '"\r\n\0'):
        raise InputError(f"--read delimiter must be one character, tab or space, not {value!r}.")
    if name == "tags" and not text:
        raise InputError("--read tags needs what separates them, as in tags=';'.")
    if name == "encoding":
        try:
            b" ".decode(codecs.lookup(text).name, "ignore")
        except (LookupError, ValueError):
            raise InputError(f"--read encoding: {value!r} is not a text encoding.") from None
    return text
