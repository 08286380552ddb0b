"""Passing a forest between kernels by reference.

numba passes a tuple of arrays as a hundred separate arguments, which is slow to compile and to
call. A reference is one pointer, and has the same attributes as a `Forest`.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model

from skstream_ep.trees.incremental.forest import Forest


class ReferenceType(types.Type):
    """numba's type for the address of a forest's arrays."""

    def __init__(self, arrays: types.BaseTuple) -> None:
        self.arrays = dict(zip(Forest._fields, arrays, strict=True))
        super().__init__(f"forest {hash(arrays)}")


register_model(ReferenceType)(models.OpaqueModel)


@infer_getattr
class _Attributes(AttributeTemplate):
    key = ReferenceType

    def generic_resolve(self, reference: ReferenceType, name: str) -> Any:
        return reference.arrays.get(name)


@lower_getattr_generic(ReferenceType)
def _load_array(context: Any, builder: Any, reference: ReferenceType, value: Any, name: str) -> Any:
    kind, before = context.get_value_type(reference.arrays[name]), Forest._fields.index(name)
    offset = ir.IntType(64)(sum(map(_size, list(reference.arrays.values())[:before])))
    return builder.load(builder.bitcast(builder.gep(value, [offset]), kind.as_pointer()))


def _size(array: types.Array) -> int:
    """The bytes of numba's record of an array: five words, and its shape and strides."""
    return 8 * (5 + 2 * array.ndim)


@intrinsic
def opened(_: Any, arrays: Any) -> Any:
    """A reference to the forest with these arrays, valid until the calling kernel returns."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        assert sum(map(_size, arrays)) == context.get_abi_sizeof(values[0].type)
        # Loops over a row's classes and features are too short to gain from unrolling.
        builder.function.attributes.add("optsize")
        return builder.bitcast(cgutils.alloca_once_value(builder, values[0]), cgutils.voidptr_t)

    return ReferenceType(arrays)(arrays), emit
