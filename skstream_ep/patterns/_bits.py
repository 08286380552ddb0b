"""Sets of rows as bits, 64 rows a word."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from skstream_ep._jit import borrowing_kernel

WORD = 64


def n_words(n_rows: int) -> int:
    return -(-n_rows // WORD)


def packed(flags: np.ndarray) -> np.ndarray:
    """Pack a boolean last axis into words."""
    padded = np.zeros((*flags.shape[:-1], n_words(flags.shape[-1]) * WORD), dtype=bool)
    padded[..., : flags.shape[-1]] = flags
    return np.packbits(padded, axis=-1, bitorder="little").view(np.int64)


@intrinsic
def popcount(context: Any, word: Any) -> Any:
    """The number of set bits."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(context: Any, word: Any) -> Any:
    """The position of the lowest set bit."""
    zero_is_undefined = ir.Constant(ir.IntType(1), 0)
    return (
        types.int64(types.int64),
        lambda _, builder, __, args: builder.cttz(args[0], zero_is_undefined),
    )


@borrowing_kernel
def intersect(bits: np.ndarray, itemsets: np.ndarray, i: int, cover: np.ndarray) -> None:
    """Set `cover` to the rows that hold every item of itemset i. Itemsets are padded with -1."""
    first = itemsets[i, 0]
    for w in range(len(cover)):
        cover[w] = bits[first, w]
    for position in range(1, itemsets.shape[1]):
        item = itemsets[i, position]
        if item >= 0:
            for w in range(len(cover)):
                cover[w] &= bits[item, w]


@intrinsic
def add_where(context: Any, totals: Any, start: Any, word: Any, amount: Any) -> Any:
    """Add `amount` to `totals[start + b]` for each set bit b, in one masked vector operation.

    `totals` is a flat float array, padded to whole words.
    """

    def generate(target: Any, builder: Any, signature: Any, args: Any) -> None:
        array = target.make_array(totals)(target, builder, args[0])
        if target.enable_boundscheck:
            last = builder.add(args[1], args[1].type(WORD - 1))
            cgutils.do_boundscheck(target, builder, last, array.nitems)
        lanes = ir.VectorType(args[3].type, WORD)
        place = builder.bitcast(builder.gep(array.data, [args[1]]), lanes.as_pointer())
        first = builder.insert_element(lanes(None), args[3], ir.IntType(32)(0))
        amounts = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WORD)(None))
        chosen = builder.bitcast(args[2], ir.VectorType(ir.IntType(1), WORD))
        old = builder.load(place, align=4)
        builder.store(builder.select(chosen, builder.fadd(old, amounts), old), place, align=4)

    return types.void(totals, types.int64, types.int64, totals.dtype), generate
