"""Values on their way between processes: counted, and with the user's own code included."""

from __future__ import annotations

import glob
import io
import os
import pickle
import site
import sys
import sysconfig
from collections.abc import Sequence
from functools import cache
from importlib.machinery import PathFinder
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np
from ray import cloudpickle

from raysl.core.rows import is_arrow

_INSTALLED = tuple(
    os.path.join(folder, "")
    for folder in (
        sysconfig.get_path("stdlib"),
        site.getusersitepackages(),
        *site.getsitepackages(),
        # Libraries may be reached through PYTHONPATH too.
        *(folder for folder in sys.path if folder and glob.glob("*.dist-info", root_dir=folder)),
    )
)
_LARGE_BYTES, _FEW_COLUMNS = 2**20, 8


class Packed(NamedTuple):
    data: bytes
    buffers: list[Any]  # large arrays, which workers map from the object store without a copy

    @property
    def n_bytes(self) -> int:
        return len(self.data) + sum(buffer.nbytes for buffer in self.buffers)

    def open(self, common: Sequence[Any] = ()) -> Any:
        reader = _Unpickler(io.BytesIO(self.data), buffers=self.buffers)
        reader.common = common
        return reader.load()


class _Unpickler(pickle.Unpickler):
    common: Sequence[Any]

    def persistent_load(self, place: int) -> Any:
        return self.common[place]


@cache
def _workers_lack(name: str, same_machine: bool) -> bool:
    """Whether importing a module by name could fail there, as it does for a test file."""
    file = getattr(sys.modules.get(name), "__file__", None)
    if not file or name.partition(".")[0] in ("raysl", "ray") or file.startswith(_INSTALLED):
        return False
    if not same_machine:
        return True
    parts, path = name.split("."), None
    for depth in range(1, len(parts) + 1):
        prefix = ".".join(parts[:depth])
        finders: list[Any] = [PathFinder] if path else sys.meta_path
        try:
            spec = next(filter(None, (f.find_spec(prefix, path) for f in finders)), None)
        except (KeyError, AttributeError):  # a namespace package whose parent is made up
            return True
        if spec is None:
            return True
        path = list(spec.submodule_search_locations or ())
    return spec is None or spec.origin != file


class _Pickler(cloudpickle.CloudPickler):
    same_machine: bool
    registered: list[ModuleType]
    met: dict[int, Any] | None

    def reducer_override(self, value: Any) -> Any:
        if self.met is not None:
            self.met[id(value)] = value
        if isinstance(value, type | FunctionType | ModuleType):
            name = value.__name__ if isinstance(value, ModuleType) else value.__module__
            if str(name).startswith("raysl.") and "<" not in getattr(value, "__qualname__", "<"):
                return NotImplemented  # by name, without cloudpickle's slow search for it
            if (
                isinstance(name, str)
                and _workers_lack(name, self.same_machine)
                and name not in cloudpickle.cloudpickle.list_registry_pickle_by_value()
            ):
                cloudpickle.register_pickle_by_value(sys.modules[name])
                self.registered.append(sys.modules[name])
        if is_arrow(value) and value.num_columns > _FEW_COLUMNS and len(value):
            return _as_stream(value)
        return super().reducer_override(value)


def _as_stream(rows: Any) -> Any:
    """Ray's own way takes Python calls for each column of each chunk."""
    import pyarrow as pa

    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write(rows)
    return _from_stream, (pickle.PickleBuffer(sink.getvalue()), isinstance(rows, pa.Table))


def _from_stream(data: Any, is_table: bool) -> Any:
    import pyarrow as pa

    reader = pa.ipc.open_stream(pa.py_buffer(data))
    return reader.read_all() if is_table else reader.read_next_batch()


class _Leaving(_Pickler):
    places: dict[int, int]

    def persistent_id(self, value: Any) -> int | None:
        return self.places.get(id(value))


class Common:
    """The objects that the items of a pass share, such as their preprocessing and their classes.

    They travel once, with the function. Each item then only refers to them.
    """

    def __init__(self, examples: Sequence[Any]) -> None:
        met: list[dict[int, Any]] = [{} for _ in examples]
        for example, seen in zip(examples, met, strict=True):
            pack(example, met=seen)
        shared = {at: v for seen in met[:1] for at, v in seen.items() if all(at in o for o in met)}
        self.values = list(shared.values())
        self.places = {at: place for place, at in enumerate(shared)}


def pack(
    value: Any,
    *,
    same_machine: bool = True,
    copy: bool = False,
    without: Common | None = None,
    met: dict[int, Any] | None = None,
) -> Packed:
    """With ``copy`` the opened value owns its memory, and so can outlive Ray.

    ``met`` receives the objects in it by their ids, other than those of Python's plain types.
    """
    buffers: list[Any] = []

    def in_band(buffer: pickle.PickleBuffer) -> bool:
        if copy or buffer.raw().nbytes < _LARGE_BYTES:
            return True
        buffers.append(np.frombuffer(buffer.raw(), np.uint8))
        return False

    file = io.BytesIO()
    places = without.places if without else {}
    pickler: Any = (_Leaving if places else _Pickler)(file, protocol=5, buffer_callback=in_band)
    pickler.same_machine, pickler.registered = same_machine, []
    pickler.met, pickler.places = met, places
    try:
        pickler.dump(value)
    finally:
        for module in pickler.registered:
            cloudpickle.unregister_pickle_by_value(module)
    return Packed(file.getvalue(), buffers)
