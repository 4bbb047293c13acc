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

from raysl.learners.jit.compile import kernel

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


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.gep(array.data, [args[1]])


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
def as_float32(typing: Any, whole: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sitofp(args[0], context.get_value_type(signature.return_type))

    return Lanes(types.float32)(whole), generate


@intrinsic
def if_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", args[0], args[1]), args[2], args[3])

    return then(a, a, then, then), generate


@intrinsic
def any_less(typing: Any, a: Any, b: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        mask = builder.bitcast(builder.fcmp_ordered("<", *args), ir.IntType(LANES))
        return builder.icmp_unsigned("!=", mask, mask.type(0))

    return types.boolean(a, a), generate


@kernel(inline="always")
def fill_tile(tile: Any, X: Any, columns: Any, first: int) -> None:
    """Turn sixteen rows of ``X`` into the lanes of ``tile``; past the end the last row repeats."""
    for lane in range(LANES):
        row = types.uintp(min(first + lane, len(X) - 1))
        for j in range(len(columns)):
            tile[j, lane] = X[row, types.uintp(columns[j])]


@kernel(inline="always")
def four_squared_distances(tile: Any, points: Any, first: int) -> Any:
    """From each lane to four rows of ``points``; past the end the last row repeats.

    Four sums at once hide the latency of each. Differences, unlike the expansion into dot
    products, lose no precision and give a duplicate row exactly zero.
    """
    last, width = len(points) - 1, len(tile)
    at0, at1 = first * width, min(first + 1, last) * width
    at2, at3 = min(first + 2, last) * width, min(first + 3, last) * width
    sum0 = sum1 = sum2 = sum3 = filled(tile, 0)
    for j in range(width):
        x = load(tile, j * LANES)
        gap = minus(x, spread(points, at0 + j))
        sum0 = multiply_add(gap, gap, sum0)
        gap = minus(x, spread(points, at1 + j))
        sum1 = multiply_add(gap, gap, sum1)
        gap = minus(x, spread(points, at2 + j))
        sum2 = multiply_add(gap, gap, sum2)
        gap = minus(x, spread(points, at3 + j))
        sum3 = multiply_add(gap, gap, sum3)
    return sum0, sum1, sum2, sum3
