"""How fast each chip is, by the vendor's published figures. None was measured for ptoc.

ISA is PTO-ISA's cost model, which the vendor fitted to chips. DK is the Ascend C development kit: its tables of
peak rates, and the timings of its samples. Times are in cycles.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Final, NamedTuple

from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.types import F16, F32
from ptoc.dialects.pto.banks import Banks
from ptoc.dialects.pto.hardware import Space

ONE_ULP: Final = "PRECISION_1ULP_FTZ_FALSE"
ZERO_ULP: Final = "PRECISION_0ULP_FTZ_FALSE"
"""The modes in which a call is a software routine that keeps subnormals."""

_GIB = 1 << 30
_LAUNCH_MICROSECONDS = 0.4, 6.5
"""On no core and on all: how much longer a task of DK's add takes on A2 than its cores work."""


class CallRate(NamedTuple):
    per_repeat: float
    per_call: float


CallKey = str | tuple[str, ElementType] | tuple[str, ElementType, str]
"""The name of a vector call in Ascend C. A type, and then a mode, make an entry that takes precedence."""


@dataclass(frozen=True, eq=False)
class Rates:
    clock_hz: float
    calls: Mapping[CallKey, CallRate]
    """Without bank conflicts, where the chip has `banks`."""
    ragged_cycles: float
    """What a call on two tiles takes more if it ends inside a repeat."""
    banks: Banks | None
    """None if no placement avoids conflicts, so that the rates of the calls include them."""
    scalar_access_cycles: float
    """With its share of the arithmetic on addresses and values."""
    copy_rates: Mapping[tuple[Space, Space], float]
    """Bytes a second for one core, by source and destination."""
    least_copy_cycles: float
    """What each of a stream of small copies to or from global memory takes."""
    hbm_latency: float
    l2_latency: float
    """From when a pipe could start its next copy to when this one has arrived."""
    hbm_peak: float
    hbm_rate: float
    """What long copies reach. This, the peak and the next are bytes a second for all cores together."""
    l2_rate: float
    l2_bytes: int

    def of_launch(self, share: float) -> float:
        """The microseconds outside the cores, for a launch on this share of them."""
        return _LAUNCH_MICROSECONDS[0] + share * (_LAUNCH_MICROSECONDS[1] - _LAUNCH_MICROSECONDS[0])

    def of_call(self, name: str, element: ElementType, mode: str | None = None) -> CallRate:
        precise = None if mode is None else self.calls.get((name, element, mode))
        return precise or self.calls.get((name, element)) or self.calls[name]


def _each(names: str, per_repeat: float, per_call: float) -> dict[CallKey, CallRate]:
    return dict.fromkeys(names.split(), CallRate(per_repeat, per_call))


_COPY_RATES = {
    (Space.GM, Space.VEC): 100.9 * _GIB,
    (Space.GM, Space.MAT): 135 * _GIB,
    (Space.VEC, Space.GM): 188.46 * _GIB,
    (Space.MAT, Space.GM): 32 * _GIB,
    (Space.ACC, Space.GM): 70 * _GIB,  # at two bytes for an element of any type
    (Space.MAT, Space.BIAS): 32 * _GIB,
    (Space.MAT, Space.SCALING): 32 * _GIB,
    (Space.ACC, Space.MAT): 128 * _GIB,
    (Space.ACC, Space.VEC): 128 * _GIB,
    (Space.VEC, Space.MAT): 128 * _GIB,  # not published
}
"""ISA's, for A2. It has none for A5."""

_BY_ELEMENTS: dict[CallKey, CallRate] = {
    # DK gives these 2 and 5 elements a cycle, and a repeat of theirs is counted as 32 and 64 elements.
    **_each("Sort32 MrgSort", 32 / 2, 20),
    **_each("Gather", 64 / 5, 24),
}

A3_RATES: Final = Rates(
    clock_hz=1.85e9,
    calls={
        # ISA fits 2 a repeat to calls on two tiles. DK's samples take that with a bank conflict, and 1 without.
        **_each("Add Sub Mul Max Min", 1, 24),
        **_each("And Or Not", 1, 20),
        **_each("Adds Muls Maxs Mins Abs Relu ShiftLeft ShiftRight", 1, 27),
        **_each("Copy Duplicate CreateVecIndex", 1, 24),
        **_each("Compare CompareScalar Cast", 1, 32),
        **_each("Select", 1, 27),
        **_each("Brcb", 1, 18),
        **_each("Div", 4, 30),
        **_each("Exp Ln", 2, 32),
        **_each("Sqrt", 2, 39),
        ("Exp", F16): CallRate(4, 32),  # DK gives these three 32 elements a cycle, of either type
        ("Ln", F16): CallRate(4, 32),
        ("Sqrt", F16): CallRate(4, 39),
        **_each("WholeReduceSum WholeReduceMax WholeReduceMin", 7, 46),
        **_each("GatherMask", 2, 34),
        **_each("TransDataTo5HD", 2, 30),  # a repeat of it is 16 blocks; ISA turns 128 x 128 f32 in 501 cycles
        **_BY_ELEMENTS,
    },
    ragged_cycles=16,
    banks=Banks(groups=16, span=64 << 10),
    scalar_access_cycles=11.4,
    copy_rates=_COPY_RATES,
    least_copy_cycles=20,
    hbm_latency=420,
    l2_latency=220,
    hbm_peak=1.8e12,
    hbm_rate=1.5e12,
    l2_rate=5.2e12,
    l2_bytes=192 << 20,
)


def _routine(special: int, others: int) -> CallRate:
    """From its instructions in DK's source. Its fused GELU takes 2 cycles for a special one, and half for others."""
    return CallRate(2 * special + others / 2, 63)


A5_RATES: Final = Rates(
    clock_hz=1.65e9,
    calls={
        **_each("Add Sub Mul Max Min And Or Compare", 1.25, 55),
        **_each("Adds Muls Maxs Mins Abs Relu Not ShiftLeft ShiftRight CompareScalar", 1.06, 54),
        **_each("Copy Duplicate CreateVecIndex Brcb", 1.06, 54),
        **_each("Cast", 1.32, 52),
        **_each("Select GatherMask", 1.93, 59),
        **_each("Div", 1.91, 65),
        **_each("Exp Ln Sqrt", 1.97, 63),
        **{("Exp", element, ONE_ULP): _routine(3, 4) for element in (F16, F32)},
        **{(name, element, ONE_ULP): _routine(1, 5) for name in ("Ln", "Sqrt") for element in (F16, F32)},
        ("Sqrt", F32, ZERO_ULP): _routine(2, 23),
        ("Div", F32, ZERO_ULP): CallRate(345, 49),  # ISA's fit; the routine has 135 instructions
        **{("Div", element, ONE_ULP): CallRate(345 * 97 / 135, 49) for element in (F16, F32)},
        # Not fitted: one instruction and a turn of ISA's loop over rows, and that instruction's latency.
        **_each("WholeReduceSum WholeReduceMax WholeReduceMin", 1 + 2.9, 55 + 22),
        **_each("TransDataTo5HD", 2, 54),  # not published
        **_BY_ELEMENTS,
    },
    ragged_cycles=0,
    banks=None,
    scalar_access_cycles=10.1,
    copy_rates=_COPY_RATES,
    least_copy_cycles=39,
    hbm_latency=520,
    l2_latency=220,
    hbm_peak=1.6e12,
    hbm_rate=1.6e12,
    l2_rate=5.2e12,
    l2_bytes=128 << 20,
)
