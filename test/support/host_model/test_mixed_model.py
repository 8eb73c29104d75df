"""The model of a group: a kernel that is written by hand from the vendor's reference, and faults planted in it."""

from functools import cache

import numpy as np
import pytest

from support.host_model.runner import ChipFault, load

# out[block] = 2a @ a, for a of 16x16. The vector cores double a, and each stores half of the rows of the product.
KERNEL = """
#include "kernel_operator.h"
using namespace AscendC;
template <HardEvent event> void Sync() { SetFlag<event>(0); WaitFlag<event>(0); }
constexpr FixpipeConfig kToVector{CO2Layout::ROW_MAJOR, true};
extern "C" __global__ __mix__(1, 2) void probe(
    __gm__ half* a, __gm__ half* twice, __gm__ float* stage, __gm__ float* out) {
    InitSocState();
    GlobalTensor<half> ga, gt;
    GlobalTensor<float> gs, go;
    const int64_t block = GetBlockIdx() / GetSubBlockNum(), part = GetSubBlockIdx() * 128;
    ga.SetGlobalBuffer(a), gt.SetGlobalBuffer(twice + block * 256), gs.SetGlobalBuffer(stage + block * 256);
    go.SetGlobalBuffer(out);
    const Nd2NzParams boxes(1, 16, 16, 0, 16, 16, 1, 0);
    const DataCopyExtParams halves(1, 256, 0, 0, 0), floats(1, 512, 0, 0, 0);
    if ASCEND_IS_AIC {
        const LocalTensor<half> ml(TPosition::A1, 0, 256), mr(TPosition::A1, 512, 256);
        const LocalTensor<half> left(TPosition::A2, 0, 256), right(TPosition::B2, 0, 256);
        const LocalTensor<float> sums(TPosition::CO1, 0, 256);
        DataCopy(mr, ga, boxes);
#if __NPU_ARCH__ == 2201
        CrossCoreWaitFlag<2, PIPE_MTE2>(0);
        DataCopy(ml, gt, boxes);
#else
        CrossCoreWaitFlag<4, PIPE_MTE1>(0); CrossCoreWaitFlag<4, PIPE_MTE1>(16);
#endif
        Sync<HardEvent::MTE2_MTE1>();
        LoadData(left, ml, LoadData2DParams(0, 1, 1, 0, 0, false, 0));
        LoadData(right, mr, LoadData2DParams(0, 1, 1, 0, 0, true, 0));
        Sync<HardEvent::MTE1_M>();
        Mmad(sums, left, right, MmadParams(16, 16, 16, 0, false, true));
        Sync<HardEvent::M_FIX>();
#if __NPU_ARCH__ == 2201
        Fixpipe(gs, sums, FixpipeParamsV220(16, 16, 16, 16, false));
#else
        FixpipeParamsArch3510<CO2Layout::ROW_MAJOR> shape(16, 16, 16, 16);
        shape.dualDstCtl = 1;
        Fixpipe<float, float, kToVector>(LocalTensor<float>(TPosition::VECIN, 1024, 128), sums, shape);
#endif
        CrossCoreSetFlag<2, PIPE_FIX>(1);
    }
    if ASCEND_IS_AIV {
        const LocalTensor<half> x(TPosition::VECIN, 0, 128);
        const LocalTensor<float> y(TPosition::VECIN, 1024, 128);
        DataCopyPad(x, ga[part], halves, DataCopyPadExtParams<half>());
        Sync<HardEvent::MTE2_V>();
        Add(x, x, x, 128);
        Sync<HardEvent::V_MTE3>();
#if __NPU_ARCH__ == 2201
        DataCopyPad(gt[part], x, halves);
        CrossCoreSetFlag<2, PIPE_MTE3>(0);
        CrossCoreWaitFlag<2, PIPE_MTE2>(1);
        DataCopyPad(y, gs[part], floats, DataCopyPadExtParams<float>());
        Sync<HardEvent::MTE2_MTE3>();
#else
        DataCopy(LocalTensor<half>(TPosition::A1, 0, 256)[part], x, DataCopyParams(1, 8, 0, 0));
        CrossCoreSetFlag<4, PIPE_MTE3>(0);
        CrossCoreWaitFlag<2, PIPE_MTE3>(1);
#endif
        DataCopyPad(go[GetBlockIdx() * 128], y, floats);
        // joined
    }
    // last
    PipeBarrier<PIPE_ALL>();
}
extern "C" void launch_probe(uint32_t blocks, void* stream, half* a, half* twice, float* stage, float* out) {
    probe<<<blocks, 0, stream>>>(a, twice, stage, out);
}
"""
A = np.random.default_rng(0).integers(-6, 7, (16, 16)).astype(np.float16)
READY = "CrossCoreSetFlag<2, PIPE_FIX>(1);"
HALF_READY = "CrossCoreSetFlag<2, PIPE_MTE3>(0);"
READ_NEXT = "Sync<HardEvent::MTE3_MTE2>(); DataCopyPad(y, go[{} * 128], floats, DataCopyPadExtParams<float>());"
READ_OTHER_BLOCK = READ_NEXT.format("(GetBlockIdx() + 2) % (2 * GetBlockNum())")
READ_OTHER_CORE = READ_NEXT.format("(GetBlockIdx() ^ 1)")
JOIN = "CrossCoreSetFlag<{0}, PIPE_MTE3>(5); CrossCoreWaitFlag<{0}, PIPE_MTE2>(5);"
CUBE_READS = "if ASCEND_IS_AIC DataCopy(LocalTensor<float>(TPosition::A1, 2048, 256), go, boxes);"

# The arch, what is changed, and part of the message.
FAULTS = {
    "no signal": ("a3", {READY: ""}, "deadlock: it waits for flag 1, on vector core 0 of block 0"),
    "a signal too many": ("a3", {READY: 2 * READY}, "left over in flag 1"),
    "a counter that overflows": ("a3", {READY: 16 * READY}, "goes past 15"),
    "a signal from one core": ("a3", {HALF_READY: f"if (part) {HALF_READY}"}, "deadlock"),
    "a signal on the wrong pipe": ("a3", {"<2, PIPE_FIX>": "<2, PIPE_M>"}, "race: it reads global memory"),
    "a wait on the wrong pipe": ("a5", {"WaitFlag<2, PIPE_MTE3>": "WaitFlag<2, PIPE_MTE2>"}, "another core's FIX"),
    "a wait for one core": ("a5", {"<4, PIPE_MTE1>(16)": "<4, PIPE_M>(16)"}, "another core's MTE3"),
    "blocks with one stage": ("a3", {"stage + block * 256": "stage"}, "global memory that a core of block 0"),
    "blocks that do not join": ("a3", {"// joined": JOIN.format(1) + READ_OTHER_BLOCK}, "race"),
    "cores that do not join": ("a5", {"// joined": READ_OTHER_CORE}, "race"),
    "the scalar pipe": ("a3", {"<2, PIPE_FIX>": "<2, PIPE_S>"}, "does not take this pipe"),
    "mode 4": ("a3", {"<2, PIPE_FIX>": "<4, PIPE_FIX>"}, "no mode 4"),
    "a high id": ("a3", {"PIPE_FIX>(1)": "PIPE_FIX>(16)"}, "flag id is 16"),
    "a kernel of one kind": ("a3", {"__mix__(1, 2)": "__vector__"}, "only a __mix__ kernel"),
    "a converting split": ("a5", {"dualDstCtl = 1;": "dualDstCtl = shape.reluEn = 1;"}, "cannot convert"),
    "no isToUB": ("a5", {"ROW_MAJOR, true}": "ROW_MAJOR}"}, "dst is not in L1"),
}
VARIANTS = {
    "a3": ("a3", {}),
    "a5": ("a5", {}),
    "mode 0": ("a3", {"// joined": JOIN.format(0) + READ_OTHER_BLOCK}),
    "mode 1": ("a5", {"// joined": JOIN.format(1) + READ_OTHER_CORE}),
    "vector cores of all blocks": ("a5", {"// joined": "SyncAll<true>();" + READ_OTHER_BLOCK}),
    "all cores": ("a3", {"// last": "SyncAll<false>();" + CUBE_READS}),
}


@cache
def modules(arch):
    sources = {name: KERNEL for name, case in (FAULTS | VARIANTS).items() if case[0] == arch}
    for name in sources:
        for old, new in (FAULTS | VARIANTS)[name][1].items():
            assert old in KERNEL
            sources[name] = sources[name].replace(old, new)
    return dict(zip(sources, load([*sources.values()], arch), strict=True))


def run(name, blocks=3):
    twice, stage, out = (np.zeros((blocks, 16, 16), dtype) for dtype in (np.float16, np.float32, np.float32))
    modules((FAULTS | VARIANTS)[name][0])[name].launch("probe", [A.copy(), twice, stage, out], blocks)
    return out


@pytest.mark.parametrize("name", VARIANTS)
def test_values(name):
    np.testing.assert_array_equal(run(name), [2 * A.astype(np.float32) @ A] * 3)


@pytest.mark.parametrize("name", FAULTS)
def test_fault(name):
    with pytest.raises(ChipFault, match=FAULTS[name][2]):
        run(name)


def test_blocks_that_wait_for_each_other_have_to_fit_the_chip():
    run("all cores", 24)
    with pytest.raises(ChipFault, match="deadlock"):
        run("all cores", 25)
