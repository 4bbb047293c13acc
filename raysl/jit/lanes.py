"""Vectors of sixteen numbers for kernels, which LLVM maps onto the processor's SIMD registers.

Kernels put one row in each lane. Every row then meets the same operations in the same order,
so its result cannot depend on its batch. Offsets are flat and unchecked.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from raysl.jit.compile import kernel

LANES = 16


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


def address_of(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [offset])


def _address(context: Any, builder: Any, signature: Any, args: Any, place: int = 0) -> Any:
    return address_of(context, builder, signature.args[place], args[place], args[place + 1])


def _repeat(builder: Any, value: Any) -> Any:
    empty = ir.VectorType(value.type, LANES)(ir.Undefined)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), LANES)(None))


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    """The sixteen numbers from ``offset`` on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        address = builder.bitcast(_address(context, builder, signature, args), vector.as_pointer())
        return builder.load(address, align=1)

    return Lanes(array.dtype)(array, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args)
        builder.store(args[2], builder.bitcast(address, args[2].type.as_pointer()), align=1)

    return types.void(array, types.intp, Lanes(array.dtype)), generate


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Start to fetch the cache line at ``offset``."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address, whole = _address(context, builder, signature, args), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [address.type, whole, whole, whole])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [address, whole(0), whole(3), whole(1)])  # to read, as data

    return types.void(array, types.intp), generate


@intrinsic
def spread(typing: Any, array: Any, offset: Any) -> Any:
    """The one number at ``offset``, in every lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _repeat(builder, builder.load(_address(context, builder, signature, args)))

    return Lanes(array.dtype)(array, types.intp), generate


@intrinsic
def filled(typing: Any, like: Any, value: Any) -> Any:
    """``value`` in every lane, typed like the elements of ``like``."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _repeat(builder, args[1])

    return Lanes(like.dtype)(like, like.dtype), generate


def _arithmetic(instruction: str) -> Any:
    def operate(typing: Any, a: Any, b: Any) -> Any:
        return a(a, a), lambda context, builder, _, args: getattr(builder, instruction)(*args)

    return intrinsic(operate)


plus, minus, times, over = map(_arithmetic, ("fadd", "fsub", "fmul", "fdiv"))


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """``a * b + c``."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shape = ir.FunctionType(args[0].type, [args[0].type] * 3)
        name = f"llvm.fmuladd.v{LANES}f{a.dtype.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), args)

    return a(a, a, a), generate


@intrinsic
def add_pair_products(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """``c`` plus a dot product in each lane, where ``a`` and ``b`` hold two int16 in an int32."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        short, wide = (ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (16, 32))
        products = builder.mul(*(builder.sext(builder.bitcast(v, short), wide) for v in args[:2]))
        even, odd = (
            builder.shuffle_vector(products, products, args[2].type([*range(at, 2 * LANES, 2)]))
            for at in (0, 1)
        )
        return builder.add(args[2], builder.add(even, odd))  # x86 does the rest in one instruction

    return a(a, a, a), generate


@intrinsic
def as_float32(typing: Any, numbers: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        convert = builder.fptrunc if numbers.dtype == types.float64 else builder.sitofp
        return convert(args[0], context.get_value_type(signature.return_type))

    return Lanes(types.float32)(numbers), generate


@intrinsic
def if_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", args[0], args[1]), args[2], args[3])

    return then(a, a, then, then), generate


@intrinsic
def if_equal(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """``a`` and ``b`` are whole numbers."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.icmp_signed("==", args[0], args[1]), args[2], args[3])

    return then(a, a, then, then), generate


@intrinsic
def less_bits(typing: Any, a: Any, b: Any) -> Any:
    """A number with a bit for each lane, set where ``a < b``."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        mask = builder.bitcast(builder.fcmp_ordered("<", *args), ir.IntType(LANES))
        return builder.zext(mask, ir.IntType(64))

    return types.int64(a, a), generate


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, _, args: builder.cttz(args[0], cgutils.true_bit)


@intrinsic
def count_bits(typing: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, _, args: builder.ctpop(args[0])


@intrinsic
def add_four(typing: Any, total: Any, at: Any, values: Any, start: Any) -> Any:
    """``total[at : at + 4] += values[start : start + 4]``."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = ir.VectorType(context.get_value_type(total.dtype), 4).as_pointer()
        to, source = (
            builder.bitcast(_address(context, builder, signature, args, i), pointer) for i in (0, 2)
        )
        added = builder.fadd(builder.load(to, align=1), builder.load(source, align=1))
        builder.store(added, to, align=1)

    return types.void(total, types.intp, values, types.intp), generate


@kernel(inner=True, _nrt=False, forceinline=True)
def fill_tile(tile: Any, X: Any, columns: Any, first: int) -> None:
    """Turn sixteen rows of ``X`` into the lanes of ``tile``; past the end the last row repeats."""
    for lane in range(LANES):
        row = types.uintp(min(first + lane, len(X) - 1))
        for j in range(len(columns)):
            tile[j, lane] = X[row, types.uintp(columns[j])]


@kernel(inner=True, _nrt=False, forceinline=True)
def four_squared_distances(tiles: Any, tile: int, X: Any, rows: Any) -> Any:
    """From each lane of the tile at the offset ``tile`` to the four ``rows`` of ``X``.

    Four sums at once hide the latency of each. Differences, unlike the expansion into dot
    products, lose no precision and give a duplicate row exactly zero.
    """
    width = X.shape[1]
    a = b = c = d = filled(tiles, 0)
    for j in range(width):
        x = load(tiles, tile + j * LANES)
        gap = minus(x, spread(X, rows[0] * width + j))
        a = multiply_add(gap, gap, a)
        gap = minus(x, spread(X, rows[1] * width + j))
        b = multiply_add(gap, gap, b)
        gap = minus(x, spread(X, rows[2] * width + j))
        c = multiply_add(gap, gap, c)
        gap = minus(x, spread(X, rows[3] * width + j))
        d = multiply_add(gap, gap, d)
    return a, b, c, d


@kernel(inner=True, _nrt=False, forceinline=True)
def four_from(first: int, end: int) -> Any:
    """Four consecutive numbers. Past the ``end`` the last repeats."""
    last = end - 1
    return first, min(first + 1, last), min(first + 2, last), min(first + 3, last)


@kernel(inner=True, _nrt=False, forceinline=True)
def lesser(a: Any, b: Any) -> Any:
    return if_less(a, b, a, b)
