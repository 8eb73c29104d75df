"""The products of Python kernels, as Ascend C on the host model."""

import ptoc
from support.chips import on_both_archs, on_host_model, scheduled
from support.product_kernels import CASES


@on_both_archs
def test_values(arch):
    calls = {name: case.calls() for name, case in CASES.items()}
    texts = [ptoc.jit(CASES[name].function).emit(*calls[name][0].arguments, to="tiles", arch=arch) for name in CASES]
    for name, kernel in zip(CASES, on_host_model([scheduled(text, arch) for text in texts], arch), strict=True):
        print(name)
        for call in calls[name]:
            call.check(kernel)
