"""The feature columns and their types, decided once for the labeled rows, pool and prediction."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from raysl.core.errors import InputError, RayslWarning, suggest
from raysl.core.limits import check_limit
from raysl.core.rows import count_columns, is_arrow, is_sparse
from raysl.core.stored import require, stored
from raysl.schema import columns, inputs
from raysl.schema.cells import Notation
from raysl.schema.inputs import names_of
from raysl.schema.names import RESERVED_PREFIX, ROW_NAME, UNNAMED, Finder, name_key, standard_names
from raysl.schema.read_options import ReadOptions

_CONTAINERS = ("array", "sparse", "table", "frame", "text")


@stored("layout")
@dataclass(frozen=True)
class Layout:
    """What the rows that a model reads must look like."""

    container: str
    n_columns: int
    names: tuple[str, ...] | None = None  # None where columns go by position
    kinds: tuple[str, ...] = ()  # each in `columns.KINDS`; empty if all are numbers
    widths: tuple[int, ...] = ()
    id_column: str | None = None
    target: str | None = None
    read: ReadOptions = field(default_factory=ReadOptions)
    # Every column of the labeled file, in order: the names for a file that has no header.
    file_columns: tuple[str, ...] = ()
    has_header: bool = True
    first_index: int | None = None  # where the feature numbers start, if that file was libsvm
    optional: tuple[str, ...] = ()  # columns that a later file may lack, and then has no values of
    image_shape: tuple[int, ...] = ()  # if the numeric columns are pixels
    embed: str | None = None  # the pretrained model for its text or images
    fold_columns: tuple[str, ...] = ()  # the group and the time, which are no features

    @property
    def has_media(self) -> bool:
        return bool(self.image_shape or self.embed or {"text", "image"} & {*self.kinds})

    @property
    def least_row_bytes(self) -> int:
        """A lower bound on a row's size, since a short path or text expands into many features."""
        return 16_384 if "image" in self.kinds else 8_192 if self.embed else 0

    def with_features(self, features: Any) -> Layout:
        """With the columns that a `raysl.Features`, or a job, names as text and images."""
        if not hasattr(features, "image_shape"):
            return self
        kinds, finder = list(self.kinds), Finder(self.column_names, "X")
        for kind in "text", "image":
            asked = getattr(features, kind) or []
            for name in map(str, [asked] if isinstance(asked, str | int) else asked):
                places = [finder.find(column) for column in (name, f"{name}.bytes")]
                places += [0] * (self.names is None and self.n_columns == 1)
                if not kinds or (at := next((p for p in places if p is not None), None)) is None:
                    hint = suggest(name, self.column_names)
                    raise InputError(f"No feature column is named {name!r} (--{kind}). {hint}")
                kinds[at] = kind
        shape, embed = _shape(features.image_shape), features.embed and os.fspath(features.embed)
        if self.is_sparse and (shape or embed):
            raise InputError("--image-shape and --embed do not apply to sparse rows.")
        widths = [
            1 if kind in ("text", "image") else n
            for kind, n in zip(kinds, self.widths, strict=True)
        ]
        layout = replace(self, kinds=tuple(kinds), widths=tuple(widths))
        return replace(layout, image_shape=shape or self.image_shape, embed=embed or self.embed)

    @property
    def n_features(self) -> int:
        return self.widths[0] if self.kinds == ("sparse",) else self.n_columns

    @property
    def n_needed(self) -> int:
        """How many columns a later file must have."""
        return len(self._needs())

    @property
    def is_sparse(self) -> bool:
        return self.container == "sparse" or self.kinds == ("sparse",)

    @property
    def is_raw(self) -> bool:
        """Whether rows pass as they are, with no column looked into."""
        return self.container in ("frame", "text") or set(self.kinds) == {"other"}

    @property
    def column_names(self) -> tuple[str, ...]:
        """The names in a conformed table: positions, where the columns have no names."""
        return self.names or tuple(map(str, range(self.n_columns)))

    def columns(self) -> list[tuple[str, str, int]]:
        """The name, kind and width of each column."""
        kinds = self.kinds or ("other" if self.container == "text" else "number",) * self.n_columns
        return list(zip(self.column_names, kinds, self.widths or [1] * len(kinds), strict=True))

    @staticmethod
    def of(X: Any, *, raw: bool = False) -> Layout:
        """The layout of any Python input. With ``raw``, no column is looked into or cast."""
        X = inputs.convert(X, raw=raw or getattr(X, "ndim", 2) == 1)
        n = count_columns(X)
        if not is_sparse(X):
            check_limit("columns", n)
        if inputs.is_frame(X):
            names = names_of(X)
            return Layout("frame", n, names and _distinct(names), ("other",) * n, (1,) * n)
        if is_sparse(X):
            return Layout("sparse", n)
        if not is_arrow(X):
            if X.ndim == 2 and X.dtype.kind not in "biuf":
                return Layout("array", n, None, ("other",) * n, (1,) * n)
            return Layout("array" if X.ndim == 2 else "text", n)
        names = names_of(X)
        found = [
            ("other", 1) if raw else columns.kind_of(column, name, Notation())
            for name, column in zip(X.column_names, X.columns, strict=True)
        ]
        kinds, widths = zip(*found, strict=True)
        return Layout("table", n, names and _distinct(names), kinds, widths)

    def with_columns(self, columns: Sequence[tuple[str, str, int]]) -> Layout:
        """For reading other columns of the same files, each given by name, kind and width."""
        names, kinds, widths = zip(*columns, strict=True)
        return replace(self, n_columns=len(names), names=names, kinds=kinds, widths=widths)

    def with_read(self, read: dict[str, Any] | None, id_column: str | None = None) -> Layout:
        """This layout for files that need further read options, or have another id column."""
        options = ReadOptions.of(self.read.given() | (read or {}))
        options = replace(options, missing=(*dict.fromkeys(self.read.missing + options.missing),))
        return replace(self, read=options, id_column=id_column or self.id_column)

    def having_seen(self, notation: Notation) -> Layout:
        """This layout with the labeled rows' day-month order, as the default for ambiguous
        dates."""
        return self.with_read({"dates": notation.date_order() or self.read.dates})

    def match(self, found: Sequence[str], source: str) -> list[int | None]:
        """Where each column is among ``found``, by name despite order, case and stray spaces."""
        if self.names is None:
            self.require_width(len(found), source)
            return list(range(len(found)))
        if tuple(found) == self.names:
            return list(range(len(found)))
        if self.goes_by_order(found):
            found = self.by_order(len(found), source)
        finder = Finder(found, source)
        places = [None if kind == "unused" else finder.find(n) for n, kind, _ in self.columns()]
        lacking = [
            name
            for (name, kind, _), place in zip(self.columns(), places, strict=True)
            if place is None and kind != "unused" and name not in self.optional
        ]
        if not lacking and all(place is None for place in places):  # all rows would look alike
            lacking = [name for name, kind, _ in self.columns() if kind == "text"]
        for (name, kind, _), place in zip(self.columns(), places, strict=True):
            if kind == "text" and place is None and not lacking:
                message = f"{source} lacks the text column {name!r}, which the model learned from."
                warnings.warn(message, RayslWarning, stacklevel=2)
        if lacking:
            listed = ", ".join(map(repr, lacking[:5]))
            more = f" and {len(lacking) - 5} more" if len(lacking) > 5 else ""
            spare = [name for j, name in enumerate(found) if j not in set(places)]
            hint = suggest(lacking[0], spare, "It has instead") if spare else ""
            raise InputError(
                f"{source} lacks the column{'s' * (len(lacking) > 1)} {listed}{more}, which the "
                f"labeled rows have. {hint}".strip()
            )
        return places

    def goes_by_order(self, found: Sequence[str]) -> bool:
        """Whether to match ``found`` by position, because the labeled file had no column names."""
        named = {name for name in found if not name.startswith(UNNAMED)}
        if self.has_header or self._needs() <= named <= set(self.file_columns):
            return False
        return not any(name.startswith(RESERVED_PREFIX) for name in found)

    def _needs(self) -> set[str]:
        return {name for name, kind, _ in self.columns() if kind != "unused"} - {*self.optional}

    def by_order(self, width: int, source: str, found: Sequence[str] = ()) -> list[str]:
        """Names for ``width`` columns: the labeled file's, perhaps less the target and more."""
        every, used = self.file_columns or self.column_names, self.column_names
        if named := [name for name in found if name in every and not name.isdecimal()]:
            every = (*filter(str.isdecimal, every), *named)  # an archive's matrix and vectors
        options = [
            list(every),
            [name for name in every if name != self.target],
            [name for name in every if name in {*used, self.id_column}],
            list(used),
        ]
        for names in options:
            if len(names) == width:
                return names
        raise InputError(
            f"{source} has {width} columns, which must go by order for lack of names. Expected "
            f"{len(every)} as in the labeled file, or its {len(used)} features alone."
        )

    def unnamed_features(self, found: Sequence[str], target: str | None = None) -> list[int]:
        """For a layout without names: the places of a file's columns that can be features."""
        names = standard_names(found)
        places = [at for at, name in enumerate(names) if name not in (ROW_NAME, target)]
        named = [at for at in places if not names[at].startswith(UNNAMED)]
        return named if len(named) == self.n_columns else places

    def find_id(self, found: Sequence[str]) -> str | None:
        """The id column's name among ``found``."""
        if self.id_column is None:
            return None
        names = standard_names(found)
        if self.goes_by_order(names):
            names = self.by_order(len(names), "The file")
        at = Finder(names, "The file").find(self.id_column)
        return None if at is None else found[at]

    def lacking(self, found: Sequence[str], given: Mapping[str, Any]) -> dict[str, Any]:
        """The entries of ``given`` that are columns of this layout but not among ``found``."""
        wanted = {*map(name_key, [*(self.names or ()), self.id_column or ""])}
        wanted -= {*map(name_key, found)}
        return {name: value for name, value in given.items() if name_key(name) in wanted}

    def require_width(self, width: int, source: str) -> None:
        if width != self.n_features:
            hint = "" if self.names else " It was fitted without column names, so they go by order."
            raise InputError(
                f"{source} has {width} features, but raysl is expecting {self.n_features} "
                f"features as input.{hint}"
            )

    def check(self) -> None:
        n = self.n_columns
        require(self.container in _CONTAINERS, "a known container")
        require(type(n) is int and 0 < n < 2**31, "a positive number of columns")
        require(self.container != "text" or n == 1, "text to be one column")
        require(self.names is None or _all(self.names, str, n), "a name for each column")
        described = n if self.kinds or self.container in ("table", "frame") else 0
        require(_all(self.kinds, str, described), "a kind for each column")
        require(set(self.kinds) <= set(columns.KINDS), "known kinds of column")
        require(_all(self.widths, int, described), "a width for each column")
        for kind, width in zip(self.kinds, self.widths, strict=True):
            wide = kind in ("vector", "sparse")
            require(0 < width < 2**31 if wide else width == 1, "a valid column width")
        require("sparse" not in self.kinds or n == 1, "a sparse column to stand alone")
        if self.container != "sparse":
            check_limit("columns", n)
        require(all(isinstance(v, str | None) for v in (self.id_column, self.target)), "names")
        require(isinstance(self.read, ReadOptions), "read options")
        require(_all(self.optional, str, None), "the names of optional columns")
        require(_shape(self.image_shape) == self.image_shape, "the shape of an image")
        require(isinstance(self.embed, str | None), "the name of a pretrained model")
        require(_all(self.fold_columns, str, None), "the names of the group and the time")
        require(_all(self.file_columns, str, None), "the names of the file's columns")
        require(
            type(self.has_header) is bool and self.first_index in (None, 0, 1), "valid switches"
        )


def _shape(given: Any) -> tuple[int, ...]:
    if given is None or not len(np.atleast_1d(given)):
        return ()
    text = given if isinstance(given, str) else "x".join(map(str, np.atleast_1d(given)))
    if not re.fullmatch(r"[1-9]\d{0,3}([x,][1-9]\d{0,3})([x,][13])?", text := text.lower()):
        raise InputError(f"--image-shape is written like 28x28 or 32x32x3, not {given!r}.")
    return tuple(map(int, re.split("[x,]", text)))


def _all(values: Any, type_: type, length: int | None) -> bool:
    return (
        isinstance(values, tuple)
        and length in (None, len(values))
        and all(type(value) is type_ for value in values)
    )


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    finder = Finder(names, "X")
    for name in names:
        finder.find(name)
    return names
