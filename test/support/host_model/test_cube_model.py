"""The model of the cube: a product that is written by hand from the vendor's reference, and faults planted in it."""

from functools import cache

import numpy as np
import pytest

from support.host_model.runner import ChipFault, load

# c = a @ transpose(b), for a of 32x48 and b of 16x48.
KERNEL = """
#include "kernel_operator.h"
using namespace AscendC;
template <HardEvent event> void Sync() { SetFlag<event>(0); WaitFlag<event>(0); }
extern "C" __global__ __cube__ void probe(__gm__ half* a, __gm__ half* b, __gm__ float* c) {
    InitSocState();
    GlobalTensor<half> ga, gb;
    GlobalTensor<float> gc;
    ga.SetGlobalBuffer(a), gb.SetGlobalBuffer(b), gc.SetGlobalBuffer(c);
    const LocalTensor<half> ma(TPosition::A1, 0, 1536), mb(TPosition::B1, 4096, 768);
    const LocalTensor<half> left(TPosition::A2, 0, 1536), right(TPosition::B2, 0, 768);
    const LocalTensor<float> sums(TPosition::CO1, 0, 512);
    DataCopy(ma, ga, Nd2NzParams(1, 32, 48, 0, 48, 32, 1, 0));
    DataCopy(mb, gb, Nd2NzParams(1, 16, 48, 0, 48, 16, 1, 0));
    Sync<HardEvent::MTE2_MTE1>();
#if __NPU_ARCH__ == 2201
    for (int i = 0; i < 2; ++i) LoadData(left[i * 768], ma, LoadData2DParams(i, 3, 2, 0, 0, false, 0));
    LoadData(right, mb, LoadData2DParams(0, 3, 1, 0, 0, false, 0));
#else
    LoadData(left, ma, LoadData2DParamsV2(0, 0, 2, 3, 2, 2, false, 0));
    LoadData(right, mb, LoadData2DParamsV2(0, 0, 1, 3, 1, 1, false, 0));
#endif
    Sync<HardEvent::MTE1_M>();
    Mmad(sums, left, right, MmadParams(32, 16, 48, 0, false, true));
    Sync<HardEvent::M_FIX>();
    FixpipeParamsV220 out(16, 32, 32, 16, false);
    Fixpipe(gc, sums, out);
    PipeBarrier<PIPE_ALL>();
}
extern "C" void launch_probe(uint32_t blocks, void* stream, half* a, half* b, float* c) {
    probe<<<blocks, 0, stream>>>(a, b, c);
}
"""
A, B = (np.random.default_rng(rows).integers(-6, 7, (rows, 48)).astype(np.float16) for rows in (32, 16))
PRODUCT = "Mmad(sums, left, right, MmadParams(32, 16, 48, 0, false, true));"
STORE = "Fixpipe(gc, sums, out);"
FLAGGED_STORE = {"Sync<HardEvent::M_FIX>();": "", STORE: f"out.unitFlag = 3; {STORE}"}

# The arch, what is changed, and part of the message.
FAULTS = {
    "no flag before a move": ("a3", {"Sync<HardEvent::MTE2_MTE1>();": ""}, "race: MTE1 reads"),
    "no flag before a product": ("a5", {"Sync<HardEvent::MTE1_M>();": ""}, "race: M reads"),
    "no flag before a store": ("a3", {"Sync<HardEvent::M_FIX>();": ""}, "race: FIX reads"),
    "small products with no barrier": ("a3", {PRODUCT: 2 * PRODUCT}, "race: M writes"),
    "a unit flag that nothing sets": ("a5", FLAGGED_STORE, "deadlock"),
    "a vector kernel": ("a3", {"__cube__": "__vector__"}, "cannot reach L1"),
    "a scalar event": ("a3", {"MTE1_M>": "MTE2_S>"}, "no event MTE2_S"),
    "a long stride": ("a3", {"48, 0, 48, 32": "48, 0, 65536, 32"}, "srcDValue is 65536"),
    "rows that overlap": ("a5", {"48, 0, 48, 32": "48, 0, 48, 16"}, "twice"),
    "a factor off its fractal": ("a3", {"A2, 0,": "A2, 256,"}, "not aligned to 512"),
    "factors in the wrong buffers": ("a5", {"sums, left, right": "sums, right, left"}, "fm is not in L0A"),
    "a conversion with no mode": ("a3", {STORE: "Fixpipe(ga, sums, out);"}, "does not convert"),
    "the other chip's move": ("a3", {"__NPU_ARCH__ == 2201": "0"}, "only A5"),
}
VARIANTS = {
    "a3": ("a3", {}),
    "a5": ("a5", {}),
    "unit flags": ("a3", {**FLAGGED_STORE, "48, 0, false, true": "48, 3, false, true"}),
    "A2's left on A5": ("a5", {"__NPU_ARCH__ == 2201": "1"}),
    "one row": ("a3", {"MmadParams(32": "MmadParams(1"}),
}


@cache
def modules(arch):
    sources = {name: KERNEL for name, case in (FAULTS | VARIANTS).items() if case[0] == arch}
    for name in sources:
        for old, new in (FAULTS | VARIANTS)[name][1].items():
            assert old in KERNEL
            sources[name] = sources[name].replace(old, new)
    return dict(zip(sources, load([*sources.values()], arch), strict=True))


def run(name):
    result = np.zeros((32, 16), np.float32)
    modules((FAULTS | VARIANTS)[name][0])[name].launch("probe", [A.copy(), B.copy(), result])
    return result


@pytest.mark.parametrize("name", ["a3", "a5", "unit flags"])
def test_product(name):
    np.testing.assert_array_equal(run(name), A.astype(np.float32) @ B.T)


def test_the_chips_lay_out_the_left_factor_differently():
    assert not np.array_equal(run("A2's left on A5"), A.astype(np.float32) @ B.T)


def test_one_row_is_read_as_a_plain_row():
    found = run("one row")
    np.testing.assert_array_equal(found[0], A[:3, :16].astype(np.float32).ravel() @ B.T)
    assert np.isnan(found[1:]).all()


@pytest.mark.parametrize("name", FAULTS)
def test_fault(name):
    with pytest.raises(ChipFault, match=FAULTS[name][2]):
        run(name)
