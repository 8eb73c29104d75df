"""A tile whose address is an argument must not silently overwrite the tiles that the compiler placed."""

import re

import numpy as np
import pytest

import ptoc
from ptoc.embedding import emit
from support.chips import on_both_archs, on_both_models, scheduled
from support.host_model.runner import ChipFault
from support.tile_text import function

BYTES = 4 * 8 * 4
TEXT = function(
    "%x: !pto.ptr<f32>, %where: i64",
    """
    %mine = pto.alloc_tile addr = %where : !T<4x8xf32>
    %placed = pto.alloc_tile : !T<4x8xf32>
    load %mine, %x
    tadd %mine, %mine -> %placed
    tadd %mine, %placed -> %placed
    store %placed, %x""",
)


def highest_address(arch):
    return int(re.findall(r"pto.ends_by = (\d+)", str(scheduled(TEXT, arch)[0]))[0]) - BYTES


@on_both_archs
def test_the_kernel_stops_at_an_address_that_is_too_high(arch):
    highest = highest_address(arch)
    for kernel, fault in zip(on_both_models([TEXT], arch)[0], (ptoc.PtoError, ChipFault), strict=True):
        kernel(x := np.ones(32, np.float32), highest)
        assert (x == 3).all()
        with pytest.raises(fault, match=r"the compiler's own tiles|Trap"):
            kernel(x, highest + 32)


def test_pto_isa_has_the_same_check():
    source = emit(scheduled(TEXT, "a3")[0], "pto-isa")
    assert re.search(rf"if \(uint64_t\(where\) > {highest_address('a3')}\) {{\s*Trap\(\);", source)
