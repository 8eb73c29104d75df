"""Rearranged operands, folded reductions and long softmaxes, as Ascend C on the host model."""

import numpy as np

import ptoc
from support import rearranged_kernels
from support.chips import on_both_archs, on_host_model, scheduled


def built(functions, arguments, arch):
    texts = (ptoc.jit(each).emit(*x, to="tiles", arch=arch) for each, x in zip(functions, arguments, strict=True))
    return on_host_model([scheduled(text, arch) for text in texts], arch)


@on_both_archs
def test_rearranged_operands(arch):
    cases = rearranged_kernels.CASES
    arguments = [*map(rearranged_kernels.arguments_of, cases)]
    kernels = built([case.function for case in cases], arguments, arch)
    for case, kernel, arrays in zip(cases, kernels, arguments, strict=True):
        wanted = rearranged_kernels.expected(case, arrays)
        kernel(*arrays)
        for found, want in zip(arrays, wanted, strict=True):
            np.testing.assert_array_equal(found, want, str(case))


def centre(x, out):
    out[:] = x - ptoc.amax(x, 1, keepdim=True) + ptoc.sum(x, 1, keepdim=True)


def centre_columns(x, out):
    out[:] = x - ptoc.amin(x, 0, keepdim=True)


def softmax(x, out):
    out[:] = ptoc.softmax(x, 1)


def _softmax(x):
    weights = np.exp(x.astype(float) - x.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)


REDUCTIONS = [
    (centre, (301, 1280), lambda x: x - x.max(1, keepdims=True) + x.sum(1, keepdims=True)),
    (centre, (250, 1001), lambda x: x - x.max(1, keepdims=True) + x.sum(1, keepdims=True)),
    (centre_columns, (3001, 50), lambda x: x - x.min(0)),
    (softmax, (2, 70_001), _softmax),
]


@on_both_archs
def test_reductions(arch):
    generator = np.random.default_rng(0)
    arguments = [[*generator.integers(-9, 10, (2, *shape)).astype(np.float32)] for _, shape, _ in REDUCTIONS]
    kernels = built([function for function, *_ in REDUCTIONS], arguments, arch)
    for (*_, reference), kernel, (x, out) in zip(REDUCTIONS, kernels, arguments, strict=True):
        kernel(x, out)
        np.testing.assert_allclose(out, reference(x), rtol=2e-6)
