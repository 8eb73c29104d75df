"""Sorts, scans and arg reductions from Python give NumPy's values as PTO-ISA, on the vendor's simulator."""

import numpy as np
from interop.isa_host import SIMULATOR, IsaKernel, build

import ptoc
from ptoc.embedding import parse


@ptoc.jit
def ordered(x, n, best, order, sums, largest):
    best[:], largest[:] = ptoc.topk(x, 1100, largest=False).indices, ptoc.argmax(x)
    order[:], sums[:] = ptoc.argsort(n), ptoc.cumsum(ptoc.cast(n >> 24, ptoc.DT_FP32), 1)


def test_on_the_simulator():
    rng, arch = np.random.default_rng(0), "a3"
    x, n = rng.normal(size=(2, 4200)).round(1).astype(np.float32), rng.integers(-(2**31), 2**31, (3, 70), np.int32)
    x[1, 3000::500] = np.inf  # no NaN, which the simulator's TROWMAX drops
    outputs = np.empty((2, 1100), np.int32), np.empty_like(n), np.empty(n.shape, np.float32), np.empty(2, np.int32)
    kernel = IsaKernel(parse(ordered.emit(x, n, *outputs, to="tiles", arch=arch)), arch)
    build({"ordered": kernel}, SIMULATOR[arch])
    kernel(x, n, *outputs, blocks=2)
    wanted = x.argsort(kind="stable")[:, :1100], n.argsort(kind="stable"), (n >> 24).cumsum(1), x.argmax(1)
    for got, want in zip(outputs, wanted, strict=True):
        np.testing.assert_array_equal(got, want)
