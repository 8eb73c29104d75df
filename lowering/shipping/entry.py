"""A kernel as a C program sees it: the arguments of its entry, and the launches behind it."""

import keyword
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Final, NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from ptoc.dialects import pto
from ptoc.dialects.ascendc import control
from ptoc.dialects.ascendc.launcher import escaped, is_launchable, joins_blocks, launch_name, launcher_of
from ptoc.dialects.elements.types import F32, I64, ElementType
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import KernelKind, stated_kind
from ptoc.dialects.pto.equal_sizes import equal_sizes_of
from ptoc.dialects.pto.program import (
    PROGRAMS_ATTRIBUTE,
    Argument,
    Formula,
    Parameter,
    Program,
    Size,
    SizeCheck,
    dynamic_axes,
    programs_of,
)
from ptoc.lowering.ascend.cpp.code import scalar_type, type_name
from ptoc.lowering.ascend.cpp.names import Names
from ptoc.lowering.calls import functions_in

SCHEMA_KEYWORDS: Final = (*keyword.kwlist, "Ellipsis", "NoneType")
"""What torch's parser of schemas, or Python, does not take for a name."""
_LOCALS: Final = ("stream", "workspace", "status", "launches", "parts", "offsets", "useful", "guard", "self")
_ONLY_IN_C: Final = ("complex", "imaginary", "noreturn", "typeof_unqual")


class Number(NamedTuple):
    """A scalar parameter, or a size or stride that an array's type leaves open."""

    name: str
    type: ElementType
    position: int | None
    """Among the flat arguments of the stages, which the count of blocks is not."""
    meaning: str
    """What the rules call it."""

    @property
    def declaration(self) -> str:
        return f"{type_name(F32 if self.type.is_float else self.type)} {self.name}"


class Array(NamedTuple):
    name: str
    parameter: Parameter
    position: int
    sizes: tuple[int | Number, ...] | None
    """None for the pointer of a tile function, whose extent nothing states."""
    strides: tuple[int | Number, ...] | None
    """None if it is dense."""
    local: str
    """A free name for what the generated code knows about it."""

    @property
    def declaration(self) -> str:
        return f"{'const ' * (not self.parameter.written)}void* {self.name}"


class Stage(NamedTuple):
    launcher: str
    kind: KernelKind
    """The kind of core of which each block takes one."""
    joins_blocks: bool

    @property
    def core_count(self) -> str:
        """ACL's name for the number of such cores."""
        return f"ACL_DEV_ATTR_{self.kind.upper()}_CORE_NUM"


@dataclass(frozen=True)
class Entry:
    name: str
    """Starts the names of its functions and files. It may be a keyword, since it never stands alone."""
    program: Program
    arrays: Sequence[Array]
    scalars: Sequence[Number]
    stages: Sequence[Stage]
    blocks: Number | None
    """The last of the scalars, if the caller has to choose."""

    @staticmethod
    def of(module: ModuleOp, program: Program, *, takes_tensors: bool, takes_blocks: bool = False) -> "Entry":
        """For a program whose stages are in the lowered `module`."""
        names, parameters = Names((*_LOCALS, *_ONLY_IN_C, *SCHEMA_KEYWORDS)), program.parameters
        blocks = Number(names.claim("blocks"), I64, None, "blocks") if takes_blocks else None
        own = [names.claim(parameter.name) for parameter in parameters]
        arrays, scalars, flat = list[Array](), list[Number](), len(parameters)

        def extents(name: str, known: Sequence[int | None], noun: str, member: str) -> tuple[int | Number, ...]:
            nonlocal flat
            found = {
                axis: Number(names.claim(f"{name}_{noun}{axis}"), I64, at, f"{name}.{member}[{axis}]")
                for at, axis in enumerate(dynamic_axes(known), flat)
            }
            flat += len(found)
            return tuple(found[axis] if extent is None else extent for axis, extent in enumerate(known))

        for position, (name, parameter) in enumerate(zip(own, parameters, strict=True)):
            if not parameter.is_array:
                scalars.append(Number(name, scalar_type(parameter.type) or F32, position, name))
                continue
            sizes = extents(name, parameter.shape, "size", "shape") if takes_tensors else None
            strides = None if parameter.strides is None else extents(name, parameter.strides, "stride", "strides")
            arrays.append(Array(name, parameter, position, sizes, strides, names.claim(f"{name}_array")))
        stages = [_stage(functions) for functions in _functions_of_stages(module, program)]
        name = escaped(program.name)
        name = name if name[:1].isalpha() and name != "kernel_operator" else f"k{name}"  # that is the vendor's header
        entry = Entry(name, program, arrays, [*scalars, *filter(None, [blocks])], stages, blocks)
        counts = {len(functions[0].args) for functions in _functions_of_stages(module, program)}
        if counts - {flat + len(program.workspaces)} or not _arguments_in(program) <= entry.by_size.keys():
            raise error_at(module, f"the attribute '{PROGRAMS_ATTRIBUTE}' does not match the stages of @{program.name}")
        return entry

    @property
    def numbers(self) -> list[Number]:
        """In the order in which the entry takes them."""
        extents = (extent for array in self.arrays for extent in (*(array.sizes or ()), *(array.strides or ())))
        return [*self.scalars, *(extent for extent in extents if isinstance(extent, Number))]

    @property
    def integers(self) -> list[Number]:
        return [number for number in self.numbers if not number.type.is_float]

    @property
    def by_size(self) -> dict[Size, Number]:
        return {Argument(number.position): number for number in self.integers if number.position is not None}

    @property
    def workspace_heading(self) -> str:
        parameters = ", ".join(number.declaration for number in self.integers)
        return f"size_t {self.name}_workspace_bytes({parameters or 'void'})"

    @property
    def run_heading(self) -> str:
        parameters = ["void* stream", *(each.declaration for each in (*self.arrays, *self.numbers)), "void* workspace"]
        return f"int {self.name}_run({', '.join(parameters)})"

    @property
    def text_heading(self) -> str:
        return f"const char* {self.name}_status_text(int status)"


def entries_of(module: ModuleOp) -> Iterator[Entry]:
    """Those of the tensor functions whose stages are still in `module`."""
    for program in programs_of(module).values():
        if all(_functions_of_stages(module, program)):
            checks = tuple(_independent(equal_sizes_of(module, program) + program.checks))
            yield Entry.of(module, replace(program, checks=checks), takes_tensors=True)


def counts_blocks(module: ModuleOp) -> bool:
    """Whether code asks which block it is, or how many there are. Their number is then part of what it means."""
    queries = pto.GetBlockIdxOp | pto.GetBlockNumOp | control.GetBlockIdxOp | control.GetBlockNumOp
    return any(isinstance(op, queries) for op in module.walk())


def _independent(checks: Iterable[SizeCheck]) -> Iterator[SizeCheck]:
    """Leaves out a check that is sure to hold once earlier ones have found some sizes equal."""
    equals: dict[Size, Size] = {}

    def simplified(size: Size) -> Size:
        if not isinstance(size, Formula):
            return simplified(equals[size]) if size in equals else size
        lhs, rhs = simplified(size.lhs), simplified(size.rhs)
        return lhs if lhs == rhs and size.operator in ("min", "max") else Formula(size.operator, lhs, rhs)

    for check in checks:
        if (found := simplified(check.found)) != (expected := simplified(check.expected)):
            if check.when == 1 and isinstance(found, Argument) and not isinstance(expected, Formula):
                equals[found] = expected
            yield check


def _arguments_in(program: Program) -> set[Size]:
    sizes = [program.blocks, *(workspace.elements for workspace in program.workspaces)]
    sizes += (size for check in program.checks for size in (check.found, check.expected, check.when))
    for size in sizes:
        if isinstance(size, Formula):
            sizes += size.lhs, size.rhs
    return {size for size in sizes if isinstance(size, Argument)}


def _functions_of_stages(module: ModuleOp, program: Program) -> list[list[FuncOp]]:
    found: dict[str, list[FuncOp]] = {}
    for function in filter(is_launchable, functions_in(module)):
        found.setdefault(launch_name(function), []).append(function)
    return [found.get(stage, []) for stage in program.stages]


def _stage(functions: Sequence[FuncOp]) -> Stage:
    kind = KernelKind.CUBE if KernelKind.CUBE in map(stated_kind, functions) else KernelKind.VECTOR
    return Stage(launcher_of(functions[0]).symbol, kind, joins_blocks(functions))
