"""Attention in strips, as Ascend C on the host model."""

import ptoc
from support.attention_kernels import CASES
from support.chips import on_both_archs, on_host_model, scheduled
from support.ops.case import IS_EXHAUSTIVE

SIZES = 134, 520


@on_both_archs
def test_values(arch):
    cases = [CASES[name] for name in (CASES if IS_EXHAUSTIVE else ("f16", "by_hand", "grouped"))]
    texts = [ptoc.jit(case.function).emit(*case.arguments(*SIZES)[0], to="tiles", arch=arch) for case in cases]
    for case, kernel in zip(cases, on_host_model([scheduled(text, arch) for text in texts], arch), strict=True):
        case.check(kernel, *SIZES)
