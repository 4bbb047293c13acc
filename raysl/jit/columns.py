"""Intrinsics that read columns of any numeric type, and turn columns into rows or back."""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from raysl.jit.lanes import LANES, Lanes, address_of

TYPES = tuple(map(np.dtype, "fdbhiqBHIQ"))  # `doubles_at` knows each by its place here


@intrinsic
def doubles_at(typing: Any, address: Any, code: Any, first: Any) -> Any:
    """Sixteen numbers of ``TYPES[code]`` from the ``first`` on, of the column at ``address``.

    One kernel thus serves every mix of types, and copies no column.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        doubles, done = ir.VectorType(ir.DoubleType(), LANES), builder.append_basic_block()
        blocks = [builder.append_basic_block() for _ in TYPES]
        switch, found = builder.switch(args[1], blocks[0]), []
        for number, (dtype, block) in enumerate(zip(TYPES, blocks, strict=True)):
            switch.add_case(args[1].type(number), block)
            builder.position_at_end(block)
            floats = {"f": ir.FloatType(), "d": ir.DoubleType()}
            vector = ir.VectorType(floats.get(dtype.char) or ir.IntType(8 * dtype.itemsize), LANES)
            at = builder.add(args[0], builder.mul(args[2], args[2].type(dtype.itemsize)))
            values = builder.load(builder.inttoptr(at, vector.as_pointer()), align=1)
            widen = {"f": builder.fpext, "i": builder.sitofp, "u": builder.uitofp}[dtype.kind]
            found.append(values if vector == doubles else widen(values, doubles))
            builder.branch(done)
        builder.position_at_end(done)
        joined = builder.phi(doubles)
        for values, block in zip(found, blocks, strict=True):
            joined.add_incoming(values, block)
        return joined

    return Lanes(types.float64)(types.int64, types.int64, types.int64), generate


@intrinsic
def turn(typing: Any, source: Any, at: Any, step: Any, out: Any, start: Any, places: Any) -> Any:
    """Transpose the sixteen vectors that lie ``step`` apart from ``at`` on, in registers.

    Lane k of each becomes the vector at ``start + places[k]``.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = ir.VectorType(context.get_value_type(source.dtype), LANES).as_pointer()
        whole, half = args[1].type, LANES // 2

        def element(array: int, offset: Any) -> Any:
            return address_of(context, builder, signature.args[array], args[array], offset)

        offsets = (builder.add(args[1], builder.mul(args[2], whole(k))) for k in range(LANES))
        vectors = [builder.load(builder.bitcast(element(0, o), pointer), align=1) for o in offsets]
        masks = [
            ir.VectorType(ir.IntType(32), LANES)([o + i // 2 + i % 2 * LANES for i in range(LANES)])
            for o in (0, half)
        ]
        for _ in range(4):  # each interleaving moves one bit of the lane into the vector's number
            pairs = zip(vectors[:half], vectors[half:], strict=True)
            vectors = [builder.shuffle_vector(a, b, mask) for a, b in pairs for mask in masks]
        for k, vector in enumerate(vectors):
            to = element(3, builder.add(args[4], builder.load(element(5, whole(k)))))
            builder.store(vector, builder.bitcast(to, pointer), align=1)

    return types.void(source, types.intp, types.intp, out, types.intp, places), generate
