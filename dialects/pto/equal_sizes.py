"""Dynamic sizes of a tensor function's arrays that have to agree. The module carries them, and each call is checked."""

from collections.abc import Iterable
from typing import Final, NamedTuple, cast

from xdsl.dialects.builtin import DenseArrayBase, DictionaryAttr, IntegerType, ModuleOp, i64

from ptoc.dialects.locations import error_at
from ptoc.dialects.pto.program import Program

ATTRIBUTE: Final = "pto.equal_sizes"
FIXED: Final = -1


class EqualSizes(NamedTuple):
    """An axis of the parameter at `position`, and an axis of `other`; or, if that is `FIXED`, a size itself."""

    position: int
    axis: int
    other: int
    other_axis: int


def record_equal_sizes(module: ModuleOp, function: str, pairs: Iterable[EqualSizes]) -> None:
    if numbers := [number for pair in pairs for number in pair]:
        module.attributes[ATTRIBUTE] = DictionaryAttr(
            {**_table(module).data, function: DenseArrayBase.from_list(i64, numbers)}
        )


def equal_sizes_of(module: ModuleOp, program: Program) -> tuple[EqualSizes, ...]:
    if (stated := _table(module).data.get(program.name)) is None:
        return ()
    array = cast(DenseArrayBase[IntegerType], stated)
    numbers = array.get_values() if array.name == DenseArrayBase.name and array.elt_type == i64 else ()
    pairs = tuple(EqualSizes(*numbers[start : start + 4]) for start in range(0, len(numbers) - 3, 4))
    axes = {
        (at, axis) for at, each in enumerate(program.parameters) if each.is_array for axis in range(len(each.shape))
    }
    if not pairs or not all(pair[:2] in axes and (pair.other == FIXED or pair[2:] in axes) for pair in pairs):
        raise error_at(module, f"the attribute '{ATTRIBUTE}' does not match the parameters of @{program.name}")
    return pairs


def _table(module: ModuleOp) -> DictionaryAttr:
    table = module.attributes.get(ATTRIBUTE)
    return table if isinstance(table, DictionaryAttr) else DictionaryAttr({})
