"""Passing a set of named arrays to kernels by reference.

numba checks the type of each array at every call, and passes a tuple of them on as a hundred
separate arguments, which is slow to call and to compile. So the arrays' descriptions are written
once into a table. A kernel opens the table, and reads the arrays as attributes.
"""

from hashlib import sha256
from itertools import accumulate
from typing import Any

import numpy as np
from llvmlite import ir
from numba import typeof, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, lower_getattr_generic, models, register_model

from skstream_ep.trees.incremental.lanes import intrinsic


class ReferenceType(types.Type):
    """numba's type for an open table of arrays like these."""

    def __init__(self, examples: dict[str, np.ndarray]) -> None:
        self.arrays = {name: typeof(array) for name, array in examples.items()}
        # numba describes an array by five words, its shape and its strides.
        ends = [*accumulate((5 + 2 * array.ndim for array in examples.values()), initial=0)]
        self.starts = dict(zip(examples, ends, strict=False))
        # Kernels are cached by their arguments' types, so the table's type names the arrays'.
        name = sha256(repr(self.arrays).encode()).hexdigest()[:16]
        self.table_dtype = np.dtype([(name, np.int64, ends[-1])])
        super().__init__(f"reference {name}")


register_model(ReferenceType)(models.OpaqueModel)


@infer_getattr
class _Attributes(AttributeTemplate):
    key = ReferenceType

    def generic_resolve(self, reference: ReferenceType, name: str) -> Any:  # type: ignore[override]
        return reference.arrays.get(name)


@lower_getattr_generic(ReferenceType)
def _load_array(context: Any, builder: Any, reference: ReferenceType, value: Any, name: str) -> Any:
    address = builder.gep(value, [ir.IntType(64)(8 * reference.starts[name])])
    kind = context.get_value_type(reference.arrays[name])
    return builder.load(builder.bitcast(address, kind.as_pointer()))


def opener(reference: ReferenceType) -> Any:
    """The function by which a kernel opens a table of this type."""

    @intrinsic
    def opened(_: Any, table: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            # Loops over a row's classes and features are too short to gain from unrolling.
            builder.function.attributes.add("optsize")
            data = context.data_model_manager[table].get(builder, values[0], "data")
            return builder.bitcast(data, cgutils.voidptr_t)

        return reference(table), emit

    return opened


@intrinsic
def describe(_: Any, reference: Any, arrays: Any) -> Any:
    """Write a tuple of arrays into an open table. Arrays of other types do not compile."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        if context.get_abi_sizeof(values[1].type) != reference.table_dtype.itemsize:
            raise NotImplementedError("This numba describes arrays in another way.")
        builder.store(values[1], builder.bitcast(values[0], values[1].type.as_pointer()))

    return types.none(reference, types.Tuple([*reference.arrays.values()])), emit
