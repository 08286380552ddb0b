"""Sets of rows as bits, 64 rows a word, and the vector instructions that work on them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as numba_intrinsic

from skstream_ep._utils.compiling import inlined_kernel, kernel

WORD = 64
_I32, _I64 = ir.IntType(32), ir.IntType(64)
intrinsic: Any = numba_intrinsic  # its own annotation asks callers for the typing context


def n_words(n_rows: int) -> int:
    return -(-n_rows // WORD)


def rows_by_class(y: np.ndarray, n_classes: int) -> np.ndarray:
    """The rows of each class, of shape (classes, words)."""
    members, rows = np.zeros((n_classes, n_words(len(y))), dtype=np.int64), np.arange(len(y))
    np.bitwise_or.at(members, (y, rows // WORD), 1 << rows % WORD)
    return members


def unpacked(words: np.ndarray, n_rows: int) -> np.ndarray:
    """Sets of rows as masks, along the last axis."""
    return np.unpackbits(words.view(np.uint8), axis=-1, count=n_rows, bitorder="little").view(bool)


def aligned_zeros(size: int) -> np.ndarray:
    """Single-precision zeros that start on a cache line, where `add_where` is twice as fast."""
    spare = np.zeros(size + 16, dtype=np.float32)
    start = _floats_to_next_line(spare)
    return spare[start : start + size]


@kernel
def _floats_to_next_line(array: np.ndarray) -> int:
    return int(-np.int64(array.ctypes.data) % 64 // 4)


@inlined_kernel
def covered(bits: np.ndarray, itemsets: np.ndarray, i: int, w: int) -> int:
    """The rows of word w that hold every item of itemset i. Itemsets are padded with -1."""
    word = bits[np.uint32(itemsets[i, 0]), np.uint64(w)]  # unsigned: no test for negative indices
    for position in range(1, itemsets.shape[1]):
        if itemsets[i, position] < 0:
            break
        word &= bits[np.uint32(itemsets[i, position]), np.uint64(w)]
    return word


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


@intrinsic
def add_where(context: Any, totals: Any, start: Any, word: Any, amount: Any) -> Any:
    """Add `amount` to `totals[start + b]` for each set bit b. `totals` is flat float32."""

    def generate(target: Any, builder: Any, signature: Any, args: Any) -> None:
        amounts = _repeated(builder, args[3], 32)
        for place, is_set in _halves(target, builder, totals, *args[:3]):
            added = builder.select(is_set, amounts, amounts.type(None))
            builder.store(builder.fadd(builder.load(place, align=4), added), place, align=4)

    return types.void(totals, types.int64, types.int64, types.float32), generate


@intrinsic
def sum_where(context: Any, values: Any, start: Any, word: Any) -> Any:
    """The sum of `values[start + b]` over the set bits b. `values` is flat float32."""

    def generate(target: Any, builder: Any, signature: Any, args: Any) -> Any:
        halves = [
            builder.select(is_set, builder.load(place, align=4), place.type.pointee(None))
            for place, is_set in _halves(target, builder, values, *args)
        ]
        total, width = builder.fadd(*halves), 16
        while width:  # in a fixed order, so that every processor rounds alike
            lower, upper = (
                builder.shuffle_vector(total, total, _indices(range(first, first + width)))
                for first in (0, width)
            )
            total, width = builder.fadd(lower, upper), width // 2
        return builder.extract_element(total, _I32(0))

    return types.float32(values, types.int64, types.int64), generate


@intrinsic
def within(context: Any, values: Any, start: Any, low: Any, high: Any) -> Any:
    """The word whose bit b says `low < values.flat[start + b] <= high`."""

    def generate(target: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = builder.load(_vector_at(target, builder, values, args[0], args[1], WORD), align=8)
        above = builder.fcmp_ordered(">", vector, _repeated(builder, args[2], WORD))
        up_to = builder.fcmp_ordered("<=", vector, _repeated(builder, args[3], WORD))
        return builder.bitcast(builder.and_(above, up_to), _I64)

    return types.int64(values, types.int64, types.float64, types.float64), generate


def _halves(target: Any, builder: Any, kind: Any, array: Any, start: Any, word: Any) -> Any:
    """For each half of a word: a pointer to its 32 elements, and which of its bits are set."""
    # Comparing with one-bit masks compiles to code four times as fast as casting the word.
    masks = _indices([1 << b for b in range(32)])
    for shift in (_I64(0), _I64(32)):
        place = _vector_at(target, builder, kind, array, builder.add(start, shift), 32)
        half = _repeated(builder, builder.trunc(builder.lshr(word, shift), _I32), 32)
        yield place, builder.icmp_unsigned("==", builder.and_(half, masks), masks)


def _indices(numbers: Sequence[int]) -> Any:
    return ir.Constant(ir.VectorType(_I32, len(numbers)), [_I32(number) for number in numbers])


def _vector_at(target: Any, builder: Any, kind: Any, value: Any, start: Any, length: int) -> Any:
    """A pointer to `length` elements of a contiguous array."""
    array = target.make_array(kind)(target, builder, value)
    if target.enable_boundscheck:
        cgutils.do_boundscheck(target, builder, start, array.nitems)
        cgutils.do_boundscheck(target, builder, builder.add(start, _I64(length - 1)), array.nitems)
    vector = ir.VectorType(target.get_data_type(kind.dtype), length)
    return builder.bitcast(builder.gep(array.data, [start]), vector.as_pointer())


def _repeated(builder: Any, value: Any, length: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, length)(None), value, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, length)(None))
