"""Reads `pto.equal_sizes`, in which IR from ptoc 0.1 lists the sizes of a tensor function's arrays that must agree.

Each entry is four numbers: a parameter and its axis, then another parameter and its axis, or -1 and a size.
"""

from typing import Final, cast

from xdsl.dialects.builtin import DenseArrayBase, DictionaryAttr, IntegerType, ModuleOp, i64

from ptoc.dialects.locations import error_at
from ptoc.dialects.pto.program import Program, Size, SizeCheck, dimensions_of

ATTRIBUTE: Final = "pto.equal_sizes"
_FIXED: Final = -1


def equal_sizes_of(module: ModuleOp, program: Program) -> tuple[SizeCheck, ...]:
    table = module.attributes.get(ATTRIBUTE)
    if not isinstance(table, DictionaryAttr) or (stated := table.data.get(program.name)) is None:
        return ()
    array = cast(DenseArrayBase[IntegerType], stated)
    numbers = array.get_values() if array.name == DenseArrayBase.name and array.elt_type == i64 else ()
    axes = list(zip(numbers[::2], numbers[1::2], strict=False))
    known = {(at, axis): size for size, (at, axis) in dimensions_of(program.parameters).items()}
    sizes: list[Size] = [known.get(axis, axis[1]) for axis in axes if axis in known or axis[0] == _FIXED]
    if not sizes or 2 * len(sizes) != len(numbers) or len(sizes) % 2:
        raise error_at(module, f"the attribute '{ATTRIBUTE}' does not match the parameters of @{program.name}")
    return tuple(SizeCheck.equal(*pair, program.parameters) for pair in zip(sizes[::2], sizes[1::2], strict=True))
