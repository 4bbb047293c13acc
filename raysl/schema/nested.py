"""Records, tensors and Spark's vectors as the plain columns that raysl learns from."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_SPARK_VECTOR = ["type", "size", "indices", "values"]
_MOST_DENSE = 100_000  # a wider Spark vector stays a record, and is left out


_WRAPPED = {pa.struct([]).id, pa.uuid().id}  # all extension types share one id


def type_ids(schema: pa.Schema) -> frozenset[int]:
    """The columns' type ids, cached because walking a wide schema in Python is slow."""
    return _type_ids(schema.remove_metadata().serialize().to_pybytes())


@lru_cache(8)
def _type_ids(schema: bytes) -> frozenset[int]:
    return frozenset(type.id for type in pa.ipc.read_schema(pa.py_buffer(schema)).types)


def _is_wrapped(type: pa.DataType) -> bool:
    return type.id in _WRAPPED


def no_rows(schema: pa.Schema) -> pa.Table:
    """Arrow's own ``empty_table`` fails on a tensor column that names its axes' order."""
    return pa.table([pa.nulls(0, field.type) for field in schema], schema=schema)


def flatten(table: pa.Table) -> pa.Table:
    """A column for each field of a record, named as in ``size.width``."""
    if not type_ids(table.schema) & _WRAPPED:
        return table
    table = pa.table(table) if len(table) else no_rows(table.schema)
    pairs = zip(table.column_names, table.columns, strict=True)
    found = [item for name, column in pairs for item in _columns(name, column.combine_chunks())]
    return pa.table([column for _, column in found], names=[name for name, _ in found])


def _columns(name: str, column: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    if not _is_wrapped(column.type):
        yield name, column
    elif column.type == pa.bool8():
        yield name, column.storage.cast(pa.bool_())
    elif column.type == pa.uuid():
        yield name, pa.array([key and str(key) for key in column.to_pylist()], pa.string())
    elif isinstance(column.type, pa.BaseExtensionType):
        yield from _columns(name, column.storage)
    elif column.type.names == _SPARK_VECTOR:
        yield name, _from_spark(column)
    else:
        for field, values in zip(column.type.names, column.flatten(), strict=True):
            yield from _columns(f"{name}.{field}", values)


def _from_spark(column: pa.StructArray) -> pa.Array:
    """Spark stores each row as dense (type 1) or as sparse (type 0), whichever is smaller."""
    kind, size, indices, values = column.flatten()
    is_sparse = pc.equal(kind, 0).fill_null(False)
    if not pc.any(is_sparse).as_py():
        return values
    sizes = size.filter(is_sparse).to_numpy(False)
    if sizes.max() > _MOST_DENSE:
        return column
    starts, places = np.append(0, sizes.cumsum()), indices.filter(is_sparse)
    dense = np.zeros(starts[-1])
    at = starts[pc.list_parent_indices(places).to_numpy()] + places.flatten().to_numpy()
    dense[at] = values.filter(is_sparse).flatten().to_numpy()
    filled = pa.ListArray.from_arrays(starts.astype(np.int32), dense).cast(values.type)
    mask = is_sparse.to_numpy(False)
    order = np.where(mask, len(values) + mask.cumsum() - 1, np.arange(len(values)))
    return pa.concat_arrays([values, filled]).take(order)
