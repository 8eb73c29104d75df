"""The instructions of A2/A3 and of A5.

An op is listed for a type only if PTOAS's verifier accepts it, and both Ascend C and PTO-ISA have a call for it that
means exactly what the op does. So `trsqrt` (low precision), `trem` and `tfmod` (inexact), `tdivs` (may multiply by a
reciprocal), integer `tdiv` (a zero divisor is undefined) and `tcvt` from f32 to f32 (loses -0) are not.
"""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import NamedTuple

from ptoc.dialects import pto
from ptoc.dialects.elements import Cast, ElementType, Function, RoundMode
from ptoc.dialects.elements.primitives import Div, Eq, Ne, Sqrt
from ptoc.dialects.elements.types import BF16, F16, F32, I8, I16, I32, I64, NUMBERS, U8, U16, U32
from ptoc.dialects.pto import Access, Arch, Core, KernelKind
from ptoc.dialects.pto.chips.rates import A3_RATES, A5_RATES, Rates
from ptoc.dialects.pto.hardware import CORES

Types = Set[ElementType]

_FLOAT = {F16, F32}
_BYTE, _SIGNED, _UNSIGNED = {I8, U8}, {I16, I32}, {U16, U32}
_BASIC = _FLOAT | _SIGNED
_WIDE = _BASIC | _UNSIGNED
_INTEGER = _BYTE | _SIGNED | _UNSIGNED

# fmt: off
_INSTRUCTIONS: Mapping[type[pto.PipeOp], tuple[Types, Types]] = {
    # op                  A2/A3                   A5
    pto.TAddOp:          (_BASIC,                 _WIDE | _BYTE | {BF16}),
    pto.TSubOp:          (_BASIC,                 _WIDE | _BYTE),
    pto.TMulOp:          (_BASIC,                 _WIDE),
    pto.TDivOp:          (_FLOAT,                 _FLOAT),
    pto.TMaxOp:          (_BASIC,                 _WIDE | _BYTE),
    pto.TMinOp:          (_BASIC,                 _WIDE | _BYTE | {BF16}),
    pto.TAddSOp:         (_BASIC,                 _BASIC | _BYTE | {BF16}),
    pto.TMulSOp:         (_BASIC,                 _BASIC | {BF16}),
    pto.TMaxSOp:         (_BASIC,                 _BASIC | _BYTE | {BF16}),
    pto.TMinSOp:         (_BASIC,                 _BASIC | _BYTE | {BF16}),
    pto.TExpOp:          (_FLOAT,                 _FLOAT),
    pto.TLogOp:          (_FLOAT,                 _FLOAT),
    pto.TSqrtOp:         (_FLOAT,                 _FLOAT),
    pto.TAbsOp:          (_FLOAT,                 _FLOAT),
    pto.TReluOp:         (_FLOAT | {I32},         _FLOAT | {I32}),
    pto.TAndOp:          ({I16, U16},             _INTEGER),
    pto.TOrOp:           ({I16, U16},             _INTEGER),
    pto.TNotOp:          ({I16, U16},             _INTEGER),
    pto.TShlSOp:         (_UNSIGNED,              _UNSIGNED | {U8}),  # on signed types it keeps the sign bit
    pto.TShrSOp:         (_SIGNED | _UNSIGNED,    _INTEGER),
    pto.TCmpOp:          (_FLOAT | {I32},         _WIDE | _BYTE),  # see Chip.compares
    pto.TCmpSOp:         (_FLOAT | {I32},         _WIDE | _BYTE),
    pto.TSelOp:          (_WIDE | {BF16},         _WIDE | _BYTE | {BF16}),
    pto.TSelSOp:         (_WIDE,                  _WIDE | _BYTE),
    pto.TMovOp:          (_WIDE | {BF16},         _WIDE | _BYTE | {BF16}),
    pto.TExpandSOp:      (_WIDE | {BF16},         _WIDE | _BYTE | {BF16}),
    pto.TRowExpandOp:    (_WIDE | {BF16},         _WIDE | {BF16}),
    pto.TColExpandOp:    (_WIDE | {BF16},         _WIDE | _BYTE | {BF16}),
    pto.TRowExpandAddOp: (_BASIC,                 _WIDE),
    pto.TRowExpandSubOp: (_BASIC,                 _WIDE),
    pto.TRowExpandMulOp: (_BASIC,                 _WIDE),
    pto.TRowExpandDivOp: (_FLOAT,                 _FLOAT),
    pto.TRowExpandMaxOp: (_BASIC,                 _WIDE),
    pto.TRowExpandMinOp: (_BASIC,                 _WIDE),
    pto.TColExpandAddOp: (_BASIC,                 _WIDE | _BYTE),
    pto.TColExpandSubOp: (_BASIC,                 _WIDE | _BYTE),
    pto.TColExpandMulOp: (_BASIC,                 _WIDE),
    pto.TColExpandDivOp: (_FLOAT,                 _FLOAT),
    pto.TColExpandMaxOp: (_BASIC,                 _WIDE | _BYTE),
    pto.TColExpandMinOp: (_BASIC,                 _WIDE | _BYTE),
    pto.TRowSumOp:       ({F32},                  {F32, I32}),  # f16 would be summed in f16
    pto.TRowMaxOp:       (_FLOAT,                 _BASIC),
    pto.TRowMinOp:       (_FLOAT,                 _BASIC),
    pto.TColSumOp:       (_SIGNED | {F32},        _SIGNED | {F32}),
    pto.TColProdOp:      (_SIGNED | {F32},        _SIGNED | {F32}),
    pto.TColMaxOp:       (_BASIC,                 _WIDE | _BYTE),
    pto.TColMinOp:       (_BASIC,                 _WIDE | _BYTE),
    pto.TRowArgMaxOp:    ({F32},                  {F32}),  # these four see no NaN or -0: see OrderingOp
    pto.TRowArgMinOp:    ({F32},                  {F32}),
    pto.TSort32Op:       (_FLOAT,                 _FLOAT),
    pto.TMrgSortOp:      (_FLOAT,                 _FLOAT),
    pto.TCiOp:           (set[ElementType](),     _SIGNED),  # Ascend C's call for A3 needs a TPipe
    pto.TGatherOp:       (_WIDE,                  _WIDE),
    pto.TGatherPatternOp: (_WIDE,                 _WIDE),
    pto.TScatterOp:      (_WIDE | _BYTE | {BF16}, _WIDE | _BYTE | {BF16}),  # a loop on the scalar pipe
    pto.TTransOp:        (_WIDE,                  _WIDE),
    pto.TLoadOp:         (NUMBERS,                NUMBERS),
    pto.TStoreOp:        (NUMBERS,                NUMBERS),
    pto.TGetValOp:       (NUMBERS,                NUMBERS),
    pto.TSetValOp:       (NUMBERS,                NUMBERS),
    pto.LoadScalarOp:    (NUMBERS,                NUMBERS),  # no store: cores that share a cache line lose data
}
# fmt: on

ATOMIC_TYPES = _BASIC | {BF16, I8}
"""What a store can add to global memory."""

_EXACT = (RoundMode.NONE,)
_ROUNDED = (RoundMode.RINT, RoundMode.ROUND, RoundMode.FLOOR, RoundMode.CEIL, RoundMode.TRUNC)

Conversions = Mapping[ElementType, Mapping[ElementType, tuple[RoundMode, ...]]]

_A3_CONVERSIONS: Conversions = {
    F32: {F16: (*_ROUNDED, RoundMode.ODD), BF16: _ROUNDED, I16: _ROUNDED, I32: _ROUNDED, I64: _ROUNDED},
    F16: {F32: _EXACT, I8: _ROUNDED, U8: _ROUNDED, I16: _ROUNDED, I32: _ROUNDED},
    BF16: {F32: _EXACT, I32: _ROUNDED},
    I8: {F16: _EXACT},
    U8: {F16: _EXACT},
    I16: {F16: _ROUNDED, F32: _EXACT},
    I32: {F32: _ROUNDED, I16: _EXACT, I64: _EXACT},
    I64: {F32: _ROUNDED, I32: _EXACT},
}
_A5_ADDS: Conversions = {
    I8: {I16: _EXACT, I32: _EXACT},
    U8: {U16: _EXACT},
    I16: {U8: _EXACT, I32: _EXACT},
    I32: {U8: _EXACT, U16: _EXACT},
}


class CubeCalls(NamedTuple):
    """Where the vendor's calls for the cube differ between chips."""

    has_second_versions: bool
    """Whether `LoadData` moves a grid of boxes, `Mmad` has `disableGemv`, and `Fixpipe` has parameters of its own."""
    bias_unit: int
    """The bytes in which a copy to `bias` counts."""
    bias_types: Types
    """What that copy can read."""


class Toolchain(NamedTuple):
    """How bisheng is told which chip to build for."""

    title: str
    ascendc_flags: str
    isa_flags: str
    """With `{}` for the kind of core: `-vec`, `-cube`, or nothing for both."""
    passes_counters: bool = False
    """Whether the launcher of a PTO-ISA kernel has to tell it where the counters of its signals are."""


@dataclass(frozen=True, eq=False)
class Chip:
    """One generation of chips. Passes, emitters and the simulator learn every difference from a field of this."""

    name: str
    cores: Mapping[KernelKind, Core]
    instructions: Mapping[type[pto.PipeOp], Types]
    inexact: Set[tuple[Function, ElementType]]
    """What has an instruction, but none that is correctly rounded for every operand. It is expanded."""
    conversions: Conversions
    orders_integers: bool
    """Whether integers can be compared for more than equality."""
    compares_in_one_shape: bool
    """Whether the mask of a `tcmp` has to have as many columns, of a byte each, as its sources."""
    reduces_in_scratch: bool
    """Whether row reductions and `tsels` need a scratch tile that grows with the source."""
    transposes_in_scratch: bool
    """Whether a transpose needs a scratch tile of the size of its source."""
    flushes_subnormals: bool
    """Whether division, `exp`, `log` and `sqrt` flush subnormals to zero, unless a call asks for a precise mode."""
    ignores_empty_calls: bool
    """Whether a vector call with a count of 0 is sure to do nothing."""
    spills_above_budget: bool
    """Whether the vendor's compiler keeps registers in the vector memory above the budget. Else only selects use it."""
    isa_copies_whole_blocks: bool
    """Whether the PTO-ISA library rounds each row up to whole blocks when it copies one tile to another."""
    isa_selects_on_scalar_pipe: bool
    """Whether the PTO-ISA library's TSELS writes its scratch tile from the scalar pipe, without waiting."""
    left_layout: pto.Layout
    """The order of the boxes in a `left` tile."""
    transposes_squares: bool
    """Whether a move from `mat` that transposes boxes needs squares of them."""
    loads_columns_into_nz: bool
    """Whether a load can fill an NZ tile from a window whose columns are contiguous."""
    moves_whole_sums: bool
    """Whether a move from `acc` to `mat` may keep the accumulator's type."""
    quantisations: Mapping[ElementType, Types]
    """What each type of accumulator can become under a quantisation word."""
    f32_passes: int
    """How many cycles the cube takes for a box of f32 factors. For other types it takes one."""
    right_bytes_per_cycle: int
    """From `mat` to `right`."""
    rates: Rates
    cube_calls: CubeCalls
    toolchain: Toolchain

    @property
    def vector_core(self) -> Core:
        return self.cores[KernelKind.VECTOR]

    def has(
        self, function: Function, element: ElementType, last: Access = Access.ELEMENT, *, exactly: bool = True
    ) -> bool:
        """Whether one instruction computes `function` on full tiles and a last operand that is read as `last`."""
        if isinstance(function, Cast):
            return last is Access.ELEMENT and function in self.casts(element, function.to)
        leading = (Access.MASK,) * function.conditions + (Access.ELEMENT,) * (function.arity - function.conditions - 1)
        op = pto.ptoas_op(function, (*leading, Access.PER_ROW if last is Access.ROW_BLOCK else last))
        if op is None or not self.lists(op, element) or (exactly and (function, element) in self.inexact):
            return False
        return not function.is_predicate or self.compares(function, element)

    def lists(self, op: type[pto.PipeOp], element: ElementType) -> bool:
        return element in self.instructions.get(op, ())

    def reduces_rows(self, function: Function, element: ElementType) -> bool:
        ops = (op for op in self.instructions if issubclass(op, pto.RowReductionOp) and function == op.FUNCTION)
        return any(self.lists(op, element) for op in ops)

    def compares(self, function: Function, element: ElementType) -> bool:
        if element.is_float:
            return not isinstance(function, Ne)  # which the chip makes false on a NaN
        return self.orders_integers or isinstance(function, Eq)

    def casts(self, source: ElementType, to: ElementType) -> list[Cast]:
        """The forms of `tcvt` between two types. To an integer type that cannot hold every value, all saturate."""
        saturates = to.is_integer and (source.is_float or source.bits > to.bits)
        return [Cast(to, mode, saturates) for mode in self.conversions.get(source, {}).get(to, ())]


_A3 = Chip(
    name="a2/a3",
    cores=CORES[Arch.A3],
    instructions={op: types for op, (types, _) in _INSTRUCTIONS.items() if types},
    inexact=frozenset(),
    conversions=_A3_CONVERSIONS,
    orders_integers=False,
    compares_in_one_shape=False,
    reduces_in_scratch=True,
    transposes_in_scratch=True,
    flushes_subnormals=False,
    ignores_empty_calls=True,
    spills_above_budget=False,
    isa_copies_whole_blocks=True,
    isa_selects_on_scalar_pipe=True,
    left_layout=pto.Layout.ROW_MAJOR,
    transposes_squares=True,
    loads_columns_into_nz=False,
    moves_whole_sums=False,
    quantisations={F32: _BYTE, I32: _BYTE | {F16}},
    f32_passes=2,
    right_bytes_per_cycle=128,
    rates=A3_RATES,
    cube_calls=CubeCalls(has_second_versions=False, bias_unit=64, bias_types=frozenset([F16, F32, I32])),
    toolchain=Toolchain(
        "A2 and A3", "--npu-arch=dav-2201", "--cce-aicore-arch=dav-c220{} -DMEMORY_BASE", passes_counters=True
    ),
)
_A5 = Chip(
    name="a5",
    cores=CORES[Arch.A5],
    instructions={op: types for op, (_, types) in _INSTRUCTIONS.items()},
    inexact={(Div(), F16), (Sqrt(), F16), (Sqrt(), F32)},
    conversions={source: {**targets, **_A5_ADDS.get(source, {})} for source, targets in _A3_CONVERSIONS.items()},
    orders_integers=True,
    compares_in_one_shape=True,
    reduces_in_scratch=False,
    transposes_in_scratch=False,
    flushes_subnormals=True,
    ignores_empty_calls=False,
    spills_above_budget=True,
    isa_copies_whole_blocks=False,
    isa_selects_on_scalar_pipe=False,
    left_layout=pto.Layout.COL_MAJOR,
    transposes_squares=False,
    loads_columns_into_nz=True,
    moves_whole_sums=True,
    quantisations={F32: _BYTE | {F16, BF16, F32}, I32: _BYTE | {F16, BF16}},
    f32_passes=8,
    right_bytes_per_cycle=256,
    rates=A5_RATES,
    cube_calls=CubeCalls(has_second_versions=True, bias_unit=32, bias_types=frozenset([F16, BF16, F32, I32])),
    toolchain=Toolchain("A5", "--npu-arch=dav-3510", "--cce-aicore-arch=dav-c310{} -DREGISTER_BASE"),
)


def chip_of(arch: Arch) -> Chip:
    return _A5 if arch is Arch.A5 else _A3
