"""Plain data to a JSON tree and a list of arrays, and back, without running stored code."""

from __future__ import annotations

import dataclasses
import hashlib
import importlib
import math
import pkgutil
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl import migrations
from raysl.core.errors import InputError
from raysl.core.limits import LIMITS
from raysl.core.rows import is_sparse
from raysl.core.stored import TAGS, TYPES, require
from raysl.storage.allowance import array_cost
from raysl.storage.homes import HOMES

# Stands in for a value that is not plain data, or gets that value back from its stand-in.
Hook = Callable[[Any], Any]


class Writer:
    """Stores each array once: by equal content with ``by_content``, otherwise by identity."""

    def __init__(self, opaque: Hook, by_content: bool = False) -> None:
        self._by_content = by_content
        self.arrays: list[NDArray[Any]] = []
        self.cost = 0  # of the arrays, once for each time that one is named
        self._opaque = opaque
        self._index: dict[Any, int] = {}

    def write(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if type(value) in TAGS:
            fields = [f.name for f in dataclasses.fields(value) if f.init]
            written = {name: self.write(getattr(value, name)) for name in fields}
            return {"type": [TAGS[type(value)], written]}
        if isinstance(value, list):
            return [self.write(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": self.write(list(value))}
        if isinstance(value, dict):
            return {"dict": [self.write(list(pair)) for pair in value.items()]}
        if isinstance(value, np.ndarray):
            return self._array(value)
        if is_sparse(value):
            csr = value.tocsr()
            return {"sparse": self.write([csr.data, csr.indices, csr.indptr, csr.shape])}
        if hasattr(value, "iloc") or hasattr(value, "num_rows"):
            return {"frame" if hasattr(value, "iloc") else "table": self.write(_to_ipc(value))}
        return {"opaque": self.write(self._opaque(value))}

    def _array(self, array: NDArray[Any]) -> Any:
        if array.dtype.kind in "OT":
            return {"objects": [self.write(array.ravel().tolist()), list(array.shape)]}
        self.cost += array_cost(array.shape, array.itemsize)
        key: Any = id(array)
        if self._by_content:
            key = array.dtype, array.shape, hashlib.sha256(array.tobytes()).digest()
        if key not in self._index:
            self._index[key] = len(self.arrays)
            self.arrays.append(array)
        return {"array": self._index[key]}


class Reader:
    """Arrow data can unpack to any size, so it is refused without ``tables``."""

    def __init__(
        self, arrays: Callable[[int], NDArray[Any]], opaque: Hook, tables: bool = True
    ) -> None:
        self._arrays = arrays
        self._opaque = opaque
        self._tables = tables

    def read(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.read(item) for item in node]
        if not isinstance(node, dict):
            return node
        ((kind, body),) = node.items()
        match kind:
            case "float":
                return float(body)
            case "type":
                return self._stored(*body)
            case "tuple":
                return tuple(self._items(body))
            case "dict":
                return dict(map(self._items, body))
            case "array":
                return self._arrays(body)
            case "objects":
                return self._objects(*body)
            case "sparse":
                return _sparse(*self._items(body))
            case "table" if self._tables:
                return _from_ipc(self.read(body))
            case "frame" if self._tables:
                return _from_ipc(self.read(body)).to_pandas()
            case "opaque":
                return self._opaque(self.read(body))
        raise InputError(f"unknown entry {kind!r}")

    def _items(self, node: Any) -> list[Any]:
        require(isinstance(node, list), "a list")  # an array would become an object a cell
        return [self.read(item) for item in node]

    def _objects(self, items: Any, shape: list[int]) -> NDArray[Any]:
        require(items or array_cost(tuple(shape), 1) <= LIMITS["columns"][0], "a usual shape")
        return np.fromiter(self._items(items), dtype=object).reshape(shape)

    def _stored(self, tag: str, fields: dict[str, Any]) -> Any:
        if tag not in TYPES and tag in HOMES:
            importlib.import_module(HOMES[tag])
        if tag not in TYPES:
            stored_types()
        require(
            tag in TYPES,
            f"a known type, not {tag!r}. If a plugin defines it, name that in RAYSL_PLUGINS",
        )
        fields = migrations.upgraded_fields(tag, fields)
        value = TYPES[tag](**{name: self.read(node) for name, node in fields.items()})
        if hasattr(value, "check"):
            value.check()
        return value


def stored_types() -> list[type]:
    """Every type that a file may hold. Modules register theirs when they are first imported."""
    for layer in ("raysl.learners", "raysl.data", "raysl.methods"):
        for module in pkgutil.walk_packages(importlib.import_module(layer).__path__, f"{layer}."):
            importlib.import_module(module.name)
    return list(TAGS)


def _sparse(data: Any, indices: Any, indptr: Any, shape: tuple[int, int]) -> Any:
    from scipy import sparse

    matrix = sparse.csr_matrix((data, indices, indptr), shape=shape)
    matrix.check_format(full_check=True)
    return matrix


def _to_ipc(rows: Any) -> NDArray[np.uint8]:
    import pyarrow as pa

    table, sink = pa.table(rows), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write_table(table)
    return np.frombuffer(sink.getvalue(), np.uint8)


def _from_ipc(data: NDArray[np.uint8]) -> Any:
    import pyarrow as pa

    table = pa.ipc.open_stream(data.tobytes()).read_all()
    table.validate(full=True)
    return table
