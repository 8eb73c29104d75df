"""A small kernel for each instruction and type that a chip has."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from xdsl.dialects.builtin import IndexType, ModuleOp, UnitAttr

from ptoc.dialects import pto
from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.types import U8
from ptoc.dialects.pto import Access, Arch, PtrType
from ptoc.dialects.pto.chips import chip_of
from ptoc.embedding import TileBuilder, parse
from support import ordering_programs
from support.rearranging_cases import Maker

ROWS, COLS = 32, 128
VALID_COLS = 80
"""More than one repeat of f32, and whole blocks of 16-bit elements."""

_REARRANGING = {
    pto.TCiOp: Maker.count,
    pto.TGatherOp: Maker.gather,
    pto.TGatherPatternOp: lambda make: make.pattern("P0100", 1, gathers=True),
    pto.TScatterOp: Maker.scatter,
    pto.TTransOp: Maker.transpose,
}


@dataclass(frozen=True)
class Case:
    """A kernel `@k` of flat arrays and scalars."""

    name: str
    instruction: str
    """What its PTO-ISA source has to call."""
    module: ModuleOp
    arguments: tuple

    def fresh_arguments(self):
        return [each.copy() if isinstance(each, np.ndarray) else each for each in self.arguments]


def instruction_cases(arch: str, rows: int = 5) -> Iterator[Case]:
    chip = chip_of(Arch(arch))
    for op, types in chip.instructions.items():
        for element in (each for each in ElementType if each in types):
            name = f"{op.name.removeprefix('pto.')}-{element}"
            if issubclass(op, pto.CompareOp):
                for mode, function in pto.COMPARISONS.items():
                    if chip.compares(function, element):
                        make = partial(op, attributes={"cmpMode": pto.CmpModeAttr(mode)})
                        yield _tile_case(f"{name}-{mode}", op, make, element, U8, rows, chip)
            elif issubclass(op, pto.ScalarAccessOp | pto.TransferOp):
                yield _movement_case(name, op, element)
            elif issubclass(op, pto.OrderingOp):
                yield from _ordering_cases(name, op, element)
            elif op in _REARRANGING:
                case = _REARRANGING[op](Maker(element))
                yield Case(f"{name}-{op.__name__}", op.name[4:].upper(), parse(case.text), tuple(case.arguments()))
            else:
                yield _tile_case(name, op, op, element, element, rows, chip)
    for source, targets in chip.conversions.items():
        for cast in (cast for target in targets for cast in chip.casts(source, target)):
            make = partial(_conversion, cast)
            yield _tile_case(f"tcvt-{source}-{cast.to}-{cast.mode}", pto.TCvtOp, make, source, cast.to, rows, chip)


def _ordering_cases(name, op, element):
    if op is pto.TSort32Op:
        programs = {"": ordering_programs.sort(element, (2, 32)), "-runs": ordering_programs.sort(element, (1, 112))}
    elif op is pto.TMrgSortOp:
        programs = {"": ordering_programs.merge_of_runs(element, 1, 256, 32)}
        programs |= {f"-{n}": ordering_programs.merge_of_lists(element, 1, (20, 9, 16, 4)[:n], 27) for n in (2, 3, 4)}
    else:
        programs = {"": ordering_programs.arg_reduction(op, element, (9, 200))}
    for form, program in programs.items():
        arguments, _ = next(program.calls(False))
        yield Case(name + form, op.name.removeprefix("pto.").upper(), program.module, tuple(arguments))


def _conversion(cast, ins, dst):
    return pto.TCvtOp.of(cast, ins[0], dst)


def _start(name, **parameters):
    module = ModuleOp([], {pto.PORTABLE: UnitAttr()})
    return module, TileBuilder.kernel(module, "k", **parameters), np.random.default_rng(zlib.crc32(name.encode()))


def _numbers(rng, element, signed=True):
    """Few enough values that equal ones meet, and that sums and products are exact."""
    low = -6 if signed and (element.is_signed or element.is_float) else 1
    values = rng.integers(low, 7, ROWS * COLS)
    return (np.where(values == 0, 3, values) / (4 if element.is_float else 1)).astype(element.numpy)


def _tile_case(name, op, make, element, result, rows, chip):
    roles = [role for role in op.FORM if role is not Access.SCRATCH]
    types = [U8 if role is Access.MASK else element for role in roles]
    pointers = {f"in{position}": PtrType(each) for position, each in enumerate(types)}
    module, b, rng = _start(name, **pointers, out=PtrType(result), rows=IndexType())
    *inputs, out, count = b.parameters

    def tile(role, element, pointer):
        mask_cols = COLS if chip.compares_in_one_shape else 32
        shape, valid, strides = {
            Access.PER_ROW: ((ROWS, 1), (count, 1), [1, ROWS]),
            Access.PER_COLUMN: ((1, COLS), (1, VALID_COLS), None),
            Access.MASK: ((ROWS, mask_cols), (count, VALID_COLS // 8), None),
        }.get(role, ((ROWS, COLS), (count, VALID_COLS), None))
        layout = pto.Layout.COL_MAJOR if strides else pto.Layout.ROW_MAJOR
        return b.tile(element, shape, valid, layout), b.view(pointer, shape, strides), [0, 0]

    ins = [
        b.constant(2, each.signless) if role is Access.SCALAR else b.load(*tile(role, each, pointer))
        for role, each, pointer in zip(roles, types, inputs, strict=True)
    ]
    written = Access.MASK if issubclass(op, pto.CompareOp) else Access.ELEMENT
    if issubclass(op, pto.ReductionOp):
        written = Access.PER_ROW if op.AXIS == 1 else Access.PER_COLUMN
    dst, *window = tile(written, result, out)
    b.insert(make(ins, dst))
    b.store(dst, *window)

    arrays = [_numbers(rng, each, signed=op not in (pto.TLogOp, pto.TSqrtOp)) for each in types]
    if op is pto.TCvtOp and element.is_float:
        arrays = [
            (rng.integers(-1200, 1200, ROWS * COLS) * rng.choice([0.25, 1 / 3, 30], ROWS * COLS)).astype(element.numpy)
        ]
    elif op is pto.TCvtOp:
        bits = rng.integers(element.lowest, element.highest, ROWS * COLS, element.numpy)
        arrays = [bits >> rng.integers(0, element.bits, ROWS * COLS).astype(element.numpy)]
    elif roles[:1] == [Access.MASK]:
        arrays[0] = rng.integers(0, 256, ROWS * COLS, np.uint8)
    elif issubclass(op, pto.CompareOp) and element.is_float:
        arrays = [each * element.numpy.type(4) for each in arrays]
    instruction = op.name.removeprefix("pto.").upper()
    return Case(name, instruction, module, (*arrays, np.zeros(ROWS * COLS, result.numpy), rows))


def _movement_case(name, op, element):
    module, b, rng = _start(name, x=PtrType(element), out=PtrType(element))
    x, out = b.parameters
    is_transposed = op is pto.TStoreOp
    layout, strides = (pto.Layout.COL_MAJOR, [1, COLS]) if is_transposed else (pto.Layout.ROW_MAJOR, None)
    shape = (COLS, ROWS) if is_transposed else (ROWS, COLS)
    tile = b.load(b.tile(element, (32, 32), (7, 21), layout), b.view(x, shape, strides), [2, 3])
    if issubclass(op, pto.ScalarAccessOp):
        read = pto.LoadScalarOp(x, b.index(9)) if op is pto.LoadScalarOp else pto.TGetValOp(tile, b.index(34))
        b.insert(pto.TSetValOp(b.index(65), b.insert(read).result, tile))
    b.store(tile, b.view(out, shape, strides), [1, 5])
    calls = {pto.TGetValOp: "GetValue", pto.TSetValOp: "SetValue", pto.LoadScalarOp: "LoadFresh"}
    arguments = _numbers(rng, element), np.zeros(ROWS * COLS, element.numpy)
    return Case(name, calls.get(op, op.name.removeprefix("pto.").upper()), module, arguments)
