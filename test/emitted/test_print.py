"""Prints as Ascend C, on the host model."""

import re

import numpy as np

from support.chips import on_both_archs, on_host_model, scheduled
from support.printing import AWKWARD, CASES, compiled_and_expected, numbers, numbers_in, tile_program


@on_both_archs
def test_the_chip_shows_the_same_numbers_in_the_same_order(arch, capfd):
    cases = [compiled_and_expected(case, capfd) for case in CASES.values()]
    texts = [kernel.emit(*arguments, to="tiles", arch=arch) for kernel, arguments, *_ in cases]
    *kernels, tiles = on_host_model([scheduled(text, arch) for text in (*texts, tile_program(arch, True))], arch)
    for kernel, (_, arguments, expected, results) in zip(kernels, cases, strict=True):
        kernel(*arguments)
        found = capfd.readouterr().out
        assert "DumpTensor" in found
        assert found.count(AWKWARD) == expected.count(AWKWARD)
        assert numbers_in(re.sub("DumpTensor.*", "", found)) == numbers_in(expected)
        assert all(map(np.array_equal, arguments, results))

    tiles(x := numbers(4, 8), 0.5, -1)
    expected = f"block 0, 0.5% of 4294967295 {x[:2, :3] * 0.5} {x[2:]} {x[:2, :2].T}"
    assert numbers_in(re.sub("DumpTensor.*", "", capfd.readouterr().out)) == numbers_in(expected)
