"""Vectors of eight floats, which kernels add, multiply and compare as they do numbers.

A leaf's loops over features are too short for the compiler to vectorise well, so the kernels take
eight features at a time. LLVM maps a vector to whatever registers the processor has.
"""

import math
import operator
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 8
Lanes = Any  # a vector, in annotations; a number given in its place fills every lane

intrinsic: Any = extending.intrinsic  # its own annotation counts the typing context as an argument
_INT32 = ir.IntType(32)
_FLOATS = ir.VectorType(ir.DoubleType(), LANES)


class VectorType(types.Type):
    """numba's type for a vector of floats, or of the truth values that comparing them gives."""


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        super().__init__(manager, kind, _FLOATS if kind == _NUMBERS else _integers(1))


_NUMBERS, _FLAGS = VectorType("lanes"), VectorType("lane flags")


def _integers(bits: int) -> ir.VectorType:
    return ir.VectorType(ir.IntType(bits), LANES)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, _integers(32)(order))


def _vectors(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """The arguments of a call, with each number spread over all the lanes."""
    for kind, value in zip(signature.args, values, strict=True):
        if not isinstance(kind, VectorType):
            number = context.cast(builder, value, kind, types.float64)
            value = builder.insert_element(_FLOATS(None), number, _INT32(0))
            value = _shuffle(builder, value, [0] * LANES)
        yield value


def _lanewise(emit: Any) -> Any:
    """Make `emit(builder, *vectors)` the code of a call."""
    return lambda context, builder, *call: emit(builder, *_vectors(context, builder, *call))


def _define_operator(function: Any, result: VectorType, emit: Any) -> None:
    def typer(a: Any, b: Any) -> VectorType | None:
        return result if isinstance(a, VectorType) or isinstance(b, VectorType) else None

    type_callable(function)(lambda _: typer)
    for pair in [(VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)]:
        lower_builtin(function, *pair)(_lanewise(emit))


for _name, _emit in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _define_operator(getattr(operator, _prefix + _name), _NUMBERS, getattr(ir.IRBuilder, _emit))
for _name, _sign in {"lt": "<", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define_operator(
        getattr(operator, _name), _FLAGS, lambda b, x, y, sign=_sign: b.fcmp_ordered(sign, x, y)
    )
_define_operator(operator.and_, _FLAGS, ir.IRBuilder.and_)
# As in Python, these give their first argument where either is NaN.
_define_operator(min, _NUMBERS, lambda b, x, y: b.select(b.fcmp_ordered("<", y, x), y, x))
_define_operator(max, _NUMBERS, lambda b, x, y: b.select(b.fcmp_ordered(">", y, x), y, x))


@intrinsic
def full(_: Any, number: Any) -> Any:
    """The number in every lane."""
    return _NUMBERS(number), _lanewise(lambda _, x: x)


@intrinsic
def lane_numbers(_: Any) -> Any:
    """0, 1, ..., 7."""
    return _NUMBERS(), lambda *_: _FLOATS([float(k) for k in range(LANES)])


@intrinsic
def where(_: Any, flags: Any, chosen: Any, other: Any) -> Any:
    return _NUMBERS(flags, chosen, other), _lanewise(ir.IRBuilder.select)


@intrinsic
def sqrt(_: Any, lanes: Any) -> Any:
    return _NUMBERS(lanes), _lanewise(lambda builder, x: _call(builder, "sqrt.v8f64", x))


@intrinsic
def lane(_: Any, lanes: Any, index: Any) -> Any:
    """The number in one lane."""
    return types.float64(lanes, index), lambda _, builder, __, call: builder.extract_element(*call)


@intrinsic
def lane_sum(_: Any, lanes: Any) -> Any:
    """The sum of the lanes, in an order that is the same on every processor."""

    def emit(builder: Any, x: Any) -> Any:
        for step in (4, 2, 1):
            x = builder.fadd(x, _shuffle(builder, x, [k ^ step for k in range(LANES)]))
        return builder.extract_element(x, _INT32(0))

    return types.float64(lanes), _lanewise(emit)


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
    return builder.call(function, arguments)


def _address(context: Any, builder: Any, kinds: Any, values: Any, last: Any = None) -> Any:
    """The address in a C-ordered array of a tuple of indices, to which `last` may add one."""
    indices = zip(cgutils.unpack_tuple(builder, values[1]), kinds[1], strict=True)
    places = [context.cast(builder, index, kind, types.intp) for index, kind in indices]
    model, offset = context.data_model_manager[kinds[0]], ir.IntType(64)(0)
    shape = cgutils.unpack_tuple(builder, model.get(builder, values[0], "shape"))
    for place, length in zip(places if last is None else [*places, last], shape, strict=True):
        if context.enable_boundscheck:
            cgutils.do_boundscheck(context, builder, place, length)
        offset = builder.add(builder.mul(offset, length), place)
    return builder.gep(model.get(builder, values[0], "data"), [offset])


def _vector_address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.bitcast(_address(context, builder, signature.args, values), _FLOATS.as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Eight neighbours from `array[index]` on. The last axis must be padded to whole vectors."""

    def emit(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load(_vector_address(context, builder, *call), align=8)

    return _NUMBERS(array, index), emit


@intrinsic
def load_some(_: Any, array: Any, index: Any, flags: Any) -> Any:
    """As `load`, but the lanes that are not flagged are NaN, and are not read."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, rest = _vector_address(context, builder, signature, values), _FLOATS(math.nan)
        return _call(builder, "masked.load.v8f64.p0", address, _INT32(8), values[2], rest)

    return _NUMBERS(array, index, flags), emit


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The reverse of `load`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _vector_address(context, builder, signature, values), align=8)

    return types.none(array, index, lanes), emit


@intrinsic
def take(_: Any, array: Any, row: Any, columns: Any, index: Any) -> Any:
    """The items of `array[row]` that the eight neighbours from `columns[index]` on name."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first, result = _address(context, builder, signature.args[2:], values[2:]), _FLOATS(None)
        for k in range(LANES):
            column = builder.sext(builder.load(builder.gep(first, [_INT32(k)])), ir.IntType(64))
            item = builder.load(_address(context, builder, signature.args, values, column))
            item = context.cast(builder, item, array.dtype, types.float64)
            result = builder.insert_element(result, item, _INT32(k))
        return result

    return _NUMBERS(array, row, columns, index), emit


@intrinsic
def log2(_: Any, lanes: Any) -> Any:
    """log2 of positive numbers, within 1e-7."""

    def emit(builder: Any, x: Any) -> Any:
        whole, bits = _integers(64), builder.bitcast(x, _integers(64))
        # Counting from the bits of sqrt(1/2) leaves a mantissa near 1, where the series is short.
        exponent = builder.ashr(builder.sub(bits, whole(0x3FE6A09E667F3BCD)), whole(52))
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, whole(52))), _FLOATS)
        s = builder.fdiv(builder.fsub(mantissa, _FLOATS(1.0)), builder.fadd(mantissa, _FLOATS(1.0)))
        square, series = builder.fmul(s, s), _FLOATS(2 / math.log(2) / 7)
        for power in (5, 3, 1):
            series = builder.fadd(builder.fmul(series, square), _FLOATS(2 / math.log(2) / power))
        exponent = builder.sitofp(builder.trunc(exponent, _integers(32)), _FLOATS)
        return builder.fadd(exponent, builder.fmul(s, series))

    return _NUMBERS(lanes), _lanewise(emit)


def padded(count: int) -> int:
    """The count rounded up to whole vectors."""
    return -(-count // LANES) * LANES
