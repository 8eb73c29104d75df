"""The model's checks fire, and it has the chip's quirks. The kernels here are written by hand."""

from functools import cache
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

from support.host_model.build import BuildError
from support.host_model.runner import ChipFault, HostModule, load

KERNEL = """
#include "kernel_operator.h"
using namespace AscendC;
extern "C" __global__ __vector__ void probe(__gm__ float* data) {{
    {start}
    GlobalTensor<float> g;
    g.SetGlobalBuffer(data);
    const LocalTensor<float> x(TPosition::VECIN, 0, 512), y(TPosition::VECIN, 2048, 512);
    const auto h = y.ReinterpretCast<half>();
    const auto xi = x.ReinterpretCast<int32_t>(), yi = y.ReinterpretCast<int32_t>();
    const auto bytes = y.ReinterpretCast<uint8_t>();
    const DataCopyPadExtParams<float> none;
    const DataCopyExtParams row(1, 256, 0, 0, 0);
    {body}
    {end}
}}
extern "C" void launch_probe(uint32_t blocks, void* stream, float* data) {{ probe<<<blocks, 0, stream>>>(data); }}
"""


def kernel(body: str, start: str = "InitSocState();", end: str = "PipeBarrier<PIPE_ALL>();") -> str:
    return KERNEL.format(start=start, body=body, end=end)


def computing(body: str) -> str:
    """A kernel that runs `body` with 64 elements of its argument in x and zeros in y, and gives back y."""
    sync = "PipeBarrier<PIPE_ALL>();"
    return kernel(f"DataCopyPad(x, g, row, none); Duplicate(y, 0.0f, 64); {sync} {body} {sync} DataCopyPad(g, y, row);")


SET, WAIT = "SetFlag<HardEvent::MTE2_V>(0);", "WaitFlag<HardEvent::MTE2_V>(0);"
LOAD = "DataCopyPad(x, g, row, none);"

# The arch, the kernel, and part of the message.
FAULTS = [
    ("a3", kernel("Abs(yi, xi, 8);"), "int32_t is not supported"),
    ("a3", kernel("And(yi, xi, xi, 8);"), "int32_t is not supported"),
    ("a3", kernel("Compare(bytes, xi, xi, CMPMODE::LT, 64);"), "only EQ"),
    ("a3", kernel("Copy(y, x, 8);"), "only A5"),
    ("a5", kernel("Max(bytes, bytes, bytes, 8, 1, BinaryRepeatParams(1, 1, 1, 8, 8, 8));"), "only the count form"),
    ("a3", kernel("Cast(yi, x, RoundMode::CAST_NONE, 8);"), "rounding mode"),
    ("a3", kernel("Cast(bytes, x, RoundMode::CAST_RINT, 8);"), "float to uint8_t is not supported"),
    ("a3", kernel("Exp(y[1], x, 8);"), "not aligned"),
    ("a3", kernel("WholeReduceMax(y[1], x, 8, 1, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE);"), "a pair of elements"),
    ("a5", kernel("WholeReduceMin(y[3], x, 8, 1, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE);"), "a pair of elements"),
    ("a3", kernel("LocalTensor<float> t(TPosition::VECIN, 16, 8);"), "not aligned"),
    ("a3", kernel("LocalTensor<float> t(TPosition::VECIN, 192 * 1024 - 32, 16);"), "element count"),
    ("a5", kernel("LocalTensor<float> t(TPosition::VECIN, 248 * 1024 - 32, 16); Exp(t, x, 9);"), "spills registers"),
    ("a3", kernel("Exp(y, x, 513);"), "outside the tensor"),
    ("a3", kernel("Exp(x[8], x, 64);"), "neither the same"),
    ("a3", kernel("Exp(x[64], x, 128);"), "earlier repeat"),
    ("a3", kernel("Cast(y, h, RoundMode::CAST_NONE, 64);"), "overlap"),
    ("a3", kernel("Brcb(x, x, 1, BrcbRepeatParams(1, 8));"), "overlap"),
    ("a3", kernel("Compare(bytes, y, x, CMPMODE::LT, 64);"), "overlap"),
    ("a3", kernel("Exp(y, x, 8, 256, UnaryRepeatParams(1, 1, 0, 0));"), "repeatTime is 256"),
    ("a3", kernel("Exp(y, x, 65, 1, UnaryRepeatParams(1, 1, 8, 8));"), "mask is 65"),
    ("a3", kernel("Exp(y, x, 8, 1, UnaryRepeatParams(1, 1, 256, 8));"), "repeat stride is 256"),
    ("a3", kernel("Exp(y, x, 8, 1, UnaryRepeatParams(0, 1, 8, 8));"), "block stride is 0"),
    ("a5", kernel("Exp(y, x, 0);"), "count is 0"),
    ("a3", kernel("ShiftLeft(yi, xi, 33, 8);"), "shift count"),
    ("a3", kernel("DataCopyPad(x, g, DataCopyExtParams(4096, 4, 0, 0, 0), none);"), "blockCount is 4096"),
    ("a3", kernel("DataCopyPad(x, g, DataCopyExtParams(1, 6, 0, 0, 0), none);"), "whole number"),
    ("a3", kernel("DataCopyPad(x, g, DataCopyExtParams(2, 4, -4, 0, 0), none);"), "global gap is -4"),
    ("a3", kernel("DataCopyPad(g[1], x, row);"), "outside every argument"),
    ("a3", kernel(f"{LOAD} Exp(y, x, 8);"), "V reads bytes at 0 that MTE2 may still be writing"),
    ("a3", kernel(f"{SET} {LOAD} {WAIT} Exp(y, x, 8);"), "race"),
    ("a3", kernel(f"Exp(y, x, 8); {LOAD}"), "MTE2 writes bytes at 0 that V may still be reading"),
    ("a3", kernel("Exp(y, x, 8); Exp(y, y, 8);"), "that V may still be writing"),
    ("a5", kernel(f"{LOAD} {LOAD}"), "that MTE2 may still be writing"),
    ("a5", kernel("x.SetValue(0, 1.0f); Exp(y, x, 8);"), "that S may still be writing"),
    ("a3", kernel(f"{SET} {SET}"), "already set"),
    ("a3", kernel(WAIT), "nothing has set"),
    ("a3", kernel(SET), "still set"),
    ("a3", kernel("SetFlag<HardEvent::V_S>(6);"), "event id is 6"),
    ("a3", kernel("PipeBarrier<PIPE_S>();"), "no barrier"),
    ("a3", kernel("Exp(y, x, 8);", start=""), "must come first"),
    ("a3", kernel("Exp(y, x, 8);", end=""), "must come last"),
    ("a3", kernel("SetAtomicAdd<float>();"), "still on"),
    ("a3", kernel("g.GetValue(0); DataCopyPad(g, x, row); PipeBarrier<PIPE_ALL>(); g.GetValue(1);"), "stale"),
    ("a3", kernel("g.SetValue(0, 1.0f);"), "never written back"),
    ("a3", kernel("int32_t n = INT32_MAX; n += GetBlockNum() > 0;"), "signed addition overflows"),
]

NAN, INF, TINY = np.nan, np.inf, 1e-40
NO_FLUSH = "static constexpr DivConfig exact{DivAlgo::PRECISION_0ULP_FTZ_FALSE};"
ONES = "Duplicate(x[64], 1.0f, 64);"

# The arch, the kernel, what x starts with, and what y must end with.
QUIRKS: dict[str, tuple[str, str, list[float], NDArray[Any]]] = {
    "casts saturate": (
        "a3",
        computing("Cast(y.ReinterpretCast<int16_t>(), x, RoundMode::CAST_ROUND, 4);"),
        [1e9, -INF, NAN, -2.5],
        np.array([32767, -32768, 0, -3], np.int16),
    ),
    "rounding to odd": (
        "a5",
        computing("Cast(h, x, RoundMode::CAST_ODD, 2);"),
        [2048.5, 2048],
        np.array([2050, 2048], np.float16),
    ),
    "half saturates by default": (
        "a3",
        computing("Cast(h, x, RoundMode::CAST_RINT, 2);"),
        [1e9, NAN],
        np.array([65504, 0], np.float16),
    ),
    "saturation switches off": (
        "a3",
        computing("SetCtrlSpr<48, 48>(1); Cast(h, x, RoundMode::CAST_RINT, 2);"),
        [1e9, NAN],
        np.array([INF, NAN], np.float16),
    ),
    "NE is false for NaN": (
        "a3",
        computing("CompareScalar(bytes, x, 0.0f, CMPMODE::NE, 64);"),
        [1, NAN, 0, 2],
        np.array([0b1001], np.uint8),
    ),
    "a comparison drops its remainder": (
        "a3",
        computing("CompareScalar(bytes, x, 0.0f, CMPMODE::GT, 63);"),
        [1, 1],
        np.array([0], np.uint8),
    ),
    "a load pads with the first element": (
        "a3",
        computing("DataCopyPad(y, g, DataCopyExtParams(1, 12, 0, 0, 0), none);"),
        [7, 8, 9, 10],
        np.array([7, 8, 9, 7, 7, 7, 7, 7, 0], np.float32),
    ),
    "a signed left shift keeps the sign": (
        "a3",
        computing("ShiftLeft(yi, xi, 1, 1);"),
        [2.0],
        np.array([0], np.int32),
    ),
    "A5 flushes": ("a5", computing(f"{ONES} Div(y, x, x[64], 1);"), [TINY], np.array([0], np.float32)),
    "A5 can be told not to flush": (
        "a5",
        computing(f"{NO_FLUSH} {ONES} Div<float, exact>(y, x, x[64], 1);"),
        [TINY],
        np.array([TINY], np.float32),
    ),
    "a flag orders two pipes": (
        "a3",
        computing(f"{LOAD} {SET} {WAIT} Abs(y, x, 1);"),
        [-3],
        np.array([3], np.float32),
    ),
}


@cache
def modules(arch: str) -> dict[str, HostModule]:
    sources = [case[1] for case in (*FAULTS, *QUIRKS.values()) if case[0] == arch]
    return dict(zip(sources, load(sources, arch), strict=True))


@pytest.mark.parametrize(("arch", "source", "message"), FAULTS, ids=[message for *_, message in FAULTS])
def test_fault(arch: str, source: str, message: str) -> None:
    with pytest.raises(ChipFault, match=message):
        modules(arch)[source].launch("probe", [np.zeros(64, np.float32)])


@pytest.mark.parametrize("name", QUIRKS)
def test_quirk(name: str) -> None:
    arch, source, given, expected = QUIRKS[name]
    data = np.zeros(64, np.float32)
    data[: len(given)] = given
    modules(arch)[source].launch("probe", [data])
    np.testing.assert_array_equal(data.view(expected.dtype)[: len(expected)], expected)


@pytest.mark.parametrize("body", ["Adds(y, x, 1, 8);", "x.SetValue(0, x.GetValue(0) * 0.5);", "float f(bfloat16_t{});"])
def test_refused_by_the_compiler(body: str) -> None:
    with pytest.raises(BuildError):
        load([kernel(body)], "a3")
