"""How to call a tensor function once tiling has turned it into tile functions.

A program is one or more stages. They are launched in order, each on any number of blocks, and all take the same
flat arguments:

1. for each parameter, a pointer to the lowest address of its array (bool as ui8), or its scalar;
2. for each array, its dynamic sizes and then its dynamic strides, in elements;
3. a pointer for each workspace, whose contents need not be defined unless it is a constant.

The description is kept on the module in builtin attributes, so it survives every later level, and text.
"""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any, Final, TypeAlias, TypeVar, cast

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    BytesAttr,
    DenseIntOrFPElementsAttr,
    DictionaryAttr,
    IntAttr,
    IntegerAttr,
    MemRefType,
    ModuleOp,
    StridedLayoutAttr,
    StringAttr,
    TensorType,
    i8,
    i64,
)
from xdsl.ir import Attribute

from ptoc.dialects.elements.types import ElementType
from ptoc.errors import Location, PtoError

PROGRAMS_ATTRIBUTE: Final = "pto.programs"

OPERATORS: Final[Mapping[str, Callable[[int, int], int]]] = {
    "add": operator.add,
    "mul": operator.mul,
    "div": lambda a, b: a // b if b else 0,
    "min": min,
    "max": max,
    "trunc_div": lambda a, b: -(-a // b) if a * b < 0 else a // b if b else 0,
    "rem": lambda a, b: (a % abs(b) if a >= 0 else -(-a % abs(b))) if b else 0,
    "and": int.__and__,
    "or": int.__or__,
    "xor": int.__xor__,
    "shl": lambda a, count: a << count if 0 <= count < 64 else 0,
    "shr": lambda a, count: a >> (count if 0 <= count < 64 else 64),
    "eq": lambda a, b: int(a == b),
    "lt": lambda a, b: int(a < b),
    "unsigned": lambda a, bits: a % (1 << min(max(bits, 1), 64)),
    "signed": lambda a, bits: (a + (half := 1 << min(max(bits, 1), 64) - 1)) % (2 * half) - half,
}


@dataclass(frozen=True)
class Argument:
    """The integer at this position of the flat arguments."""

    position: int


@dataclass(frozen=True)
class Formula:
    """One of `OPERATORS`, applied to two sizes."""

    operator: str
    lhs: "Size"
    rhs: "Size"


Size: TypeAlias = int | Argument | Formula
"""A count that may depend on the arguments of a call."""


def evaluate(size: Size, arguments: Sequence[Any]) -> int:
    """The value of `size` in a call with these flat arguments."""
    if isinstance(size, Formula):
        return OPERATORS[size.operator](evaluate(size.lhs, arguments), evaluate(size.rhs, arguments))
    return int(arguments[size.position]) if isinstance(size, Argument) else size


def _folded(operator: str, lhs: Size, rhs: Size) -> Size:
    formula = Formula(operator, lhs, rhs)
    return evaluate(formula, ()) if isinstance(lhs, int) and isinstance(rhs, int) else formula


@dataclass(frozen=True)
class SizeCheck:
    """Two sizes that have to be equal in each call in which `when` is positive."""

    found: Size
    expected: Size
    message: str
    """What is wrong otherwise, with `{found}` and `{expected}` in place of the values."""
    when: Size = 1
    location: Location | None = None

    @staticmethod
    def equal(first: Size, second: Size, parameters: Sequence["Parameter"]) -> "SizeCheck":
        """With a message that blames an array if it can, and of two arrays the later."""
        dimensions = dimensions_of(parameters)
        expected, found = sorted((first, second), key=lambda size: dimensions.get(size, ()))
        if found not in dimensions:
            return SizeCheck(found, expected, "two sizes here must be equal, but are {expected} and {found}")
        (position, axis), like = dimensions[found], ""
        if (other := dimensions.get(expected)) is not None:
            like = f", like axis {other[1]} of '{parameters[other[0]].name}'"
        subject = f"axis {axis} of argument '{parameters[position].name}'"
        is_least = (
            isinstance(expected, Formula) and expected.operator == "max" and found in (expected.lhs, expected.rhs)
        )
        size = "a size of at least" if is_least else "size"
        return SizeCheck(found, expected, f"{subject} must have {size} {{expected}}{like}, found {{found}}")

    def describe(self, found: int, expected: int) -> str:
        return self.message.replace("{found}", str(found)).replace("{expected}", str(expected))

    def failure(self, arguments: Sequence[Any]) -> str | None:
        """The message for a call with these flat arguments, if it fails."""
        found, expected, when = (evaluate(size, arguments) for size in (self.found, self.expected, self.when))
        return self.describe(found, expected) if when > 0 and found != expected else None


@dataclass(frozen=True)
class Parameter:
    """A parameter of the tensor function: an array if its type is a memref, else a scalar."""

    name: str
    type: Attribute
    read: bool = False
    written: bool = False

    @property
    def is_array(self) -> bool:
        return isinstance(self.type, MemRefType)

    @property
    def element_type(self) -> ElementType:
        """The type of an array's elements."""
        return ElementType.of(self._memref.element_type)

    @property
    def shape(self) -> tuple[int | None, ...]:
        """An array's sizes, with None for a dynamic one."""
        return tuple(None if size == DYNAMIC_INDEX else size for size in self._memref.get_shape())

    @property
    def strides(self) -> tuple[int | None, ...] | None:
        """An array's strides, with None for a dynamic one. None itself asks for a dense row-major array."""
        layout = self._memref.layout
        if not isinstance(layout, StridedLayoutAttr):
            return None
        return tuple(stride.data if isinstance(stride, IntAttr) else None for stride in layout.strides)

    @property
    def _memref(self) -> MemRefType:
        return cast(MemRefType, self.type)


@dataclass(frozen=True)
class Workspace:
    """Global memory that the stages use among themselves."""

    element_type: ElementType
    elements: Size
    contents: bytes | None = None
    """Of a constant, which the caller puts there and the stages only read."""
    per_block: Size | None = None
    """The elements of each block's own part, if those are so large that only blocks that run at once should get one."""


@dataclass(frozen=True)
class Program:
    """A tensor function as its caller sees it."""

    name: str
    parameters: tuple[Parameter, ...]
    stages: tuple[str, ...]
    workspaces: tuple[Workspace, ...] = ()
    in_place: frozenset[tuple[int, int]] = frozenset()
    """The (written, read) pairs of parameters that may be the very same view. Any other overlap needs a copy."""
    blocks: Size = 1
    """The number of blocks worth launching, at most. Any number gives the same values."""
    checks: tuple[SizeCheck, ...] = ()
    ordered: frozenset[tuple[int, int]] = frozenset()
    """The (written, read) pairs where a read may follow a write, so that no copy can stand in for one array in both."""
    most_blocks: int | None = None
    """How many blocks the workspaces have room for, if not for any number."""

    def for_blocks_at_once(self, count: int) -> "Program":
        """The program for a machine that runs so many blocks at a time."""
        if all(workspace.per_block is None for workspace in self.workspaces):
            return self
        workspaces = tuple(
            w
            if w.per_block is None
            else replace(w, elements=_folded("min", w.elements, _folded("mul", w.per_block, count)))
            for w in self.workspaces
        )
        return replace(self, workspaces=workspaces, blocks=_folded("min", self.blocks, count), most_blocks=count)

    def useful_blocks(self, flat_arguments: Sequence[Any]) -> int:
        return max(1, evaluate(self.blocks, flat_arguments))

    def to_attribute(self) -> DictionaryAttr:
        fields: dict[str, object] = {
            "name": self.name,
            "parameters": [(p.name, p.type, int(p.read), int(p.written)) for p in self.parameters],
            "stages": self.stages,
            "workspaces": [_workspace_fields(workspace) for workspace in self.workspaces],
            "in_place": sorted(self.in_place),
            "blocks": self.blocks,
        }
        if parts := [(n, w.per_block) for n, w in enumerate(self.workspaces) if w.per_block is not None]:
            fields["per_block"] = parts
        if self.ordered:
            fields["ordered"] = sorted(self.ordered)
        if self.checks:
            fields["checks"] = [
                (c.found, c.expected, c.message, c.when, *(() if c.location is None else astuple(c.location)))
                for c in self.checks
            ]
        return DictionaryAttr({key: encoded(value) for key, value in fields.items()})

    @staticmethod
    def from_attribute(attribute: Attribute) -> "Program":
        try:
            fields = {key: decoded(value) for key, value in _expect(attribute, DictionaryAttr).data.items()}
            parts = {_expect(n, int): size_from(size) for n, size in fields.get("per_block", ())}
            return Program(
                _expect(fields["name"], str),
                tuple(Parameter(_expect(n, str), t, bool(r), bool(w)) for n, t, r, w in fields["parameters"]),
                tuple(_expect(stage, str) for stage in fields["stages"]),
                tuple(replace(_workspace(*w), per_block=parts.get(n)) for n, w in enumerate(fields["workspaces"])),
                _pairs(fields["in_place"]),
                size_from(fields["blocks"]),
                tuple(_check(*entry) for entry in fields.get("checks", ())),
                _pairs(fields.get("ordered", ())),
            )
        except (KeyError, TypeError, ValueError) as error:
            raise PtoError(f"the module's '{PROGRAMS_ATTRIBUTE}' attribute is not one that tiling wrote") from error


def programs_of(module: ModuleOp) -> dict[str, Program]:
    """The programs of `module`, by the name of the tensor function that each came from."""
    attribute = module.attributes.get(PROGRAMS_ATTRIBUTE)
    entries = cast(ArrayAttr[Attribute], attribute).data if isinstance(attribute, ArrayAttr) else ()
    return {program.name: program for program in map(Program.from_attribute, entries)}


def add_programs(module: ModuleOp, programs: Iterable[Program]) -> None:
    every = [*programs_of(module).values(), *programs]
    module.attributes[PROGRAMS_ATTRIBUTE] = ArrayAttr([program.to_attribute() for program in every])


def dynamic_axes(extents: Sequence[int | None]) -> list[int]:
    return [axis for axis, extent in enumerate(extents) if extent is None]


def dimensions_of(parameters: Sequence[Parameter]) -> dict[Size, tuple[int, int]]:
    """The flat arguments that are sizes of arrays, each with the position of its parameter and its axis."""
    dimensions: dict[Size, tuple[int, int]] = {}
    first = len(parameters)
    for position, parameter in enumerate(parameters):
        if parameter.is_array:
            axes = dynamic_axes(parameter.shape)
            dimensions |= {Argument(at): (position, axis) for at, axis in enumerate(axes, first)}
            first += len(axes) + len(dynamic_axes(parameter.strides or ()))
    return dimensions


_T = TypeVar("_T")


def _expect(value: object, kind: type[_T]) -> _T:
    if not isinstance(value, kind):
        raise TypeError(value)
    return value


def encoded(value: object) -> Attribute:
    match value:
        case Attribute():
            return value
        case str():
            return StringAttr(value)
        case int():
            return IntegerAttr(value, i64)
        case Argument(position):
            return encoded(("argument", position))
        case Formula(name, lhs, rhs):
            return encoded((name, lhs, rhs))
        case _:
            return ArrayAttr([encoded(item) for item in cast(Iterable[object], value)])


def decoded(attribute: Attribute) -> Any:
    if isinstance(attribute, ArrayAttr):
        return [decoded(item) for item in cast(ArrayAttr[Attribute], attribute)]
    if isinstance(attribute, IntegerAttr):
        return attribute.value.data
    return attribute.data if isinstance(attribute, StringAttr) else attribute


def _pairs(pairs: Any) -> frozenset[tuple[int, int]]:
    return frozenset((_expect(written, int), _expect(read, int)) for written, read in pairs)


def _workspace_fields(workspace: Workspace) -> list[object]:
    fields: list[object] = [workspace.element_type.ir, workspace.elements]
    if (data := workspace.contents) is not None:
        fields.append(DenseIntOrFPElementsAttr(TensorType(i8, [len(data)]), BytesAttr(data)))
    return fields


def _workspace(type: Any, elements: Any, table: Any = None) -> Workspace:
    if table is None:
        return Workspace(ElementType.of(type), size_from(elements))
    data, size = _expect(table, DenseIntOrFPElementsAttr).data.data, _expect(elements, int) * ElementType.of(type).size
    if len(data) not in (1, size):
        raise ValueError(size)
    return Workspace(ElementType.of(type), elements, data * (size // len(data)))


def _check(found: Any, expected: Any, message: Any, when: Any, *at: Any) -> SizeCheck:
    location = None
    if at:
        file, line, column = at
        location = Location(_expect(file, str), _expect(line, int), _expect(column, int))
    return SizeCheck(size_from(found), size_from(expected), _expect(message, str), size_from(when), location)


def size_from(value: Any) -> Size:
    match value:
        case ["argument", int(position)]:
            return Argument(position)
        case [str(name), lhs, rhs] if name in OPERATORS:
            return Formula(name, size_from(lhs), size_from(rhs))
        case _:
            return _expect(value, int)
