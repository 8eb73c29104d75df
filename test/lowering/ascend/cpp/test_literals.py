"""Constants, printed as C++ and run on the host model."""

import numpy as np

from ptoc.embedding import emit, parse
from support.host_model.runner import load
from support.tile_text import function

LITERALS = {
    "f32": [0x80000000, 0x7F800000, 0xFF800000, 0x7FC00000, 0x00000001, 0x7F7FFFFF, 0x3DCCCCCD, 0x4B800001],
    "f16": [0x8000, 0x7C00, 0xFC00, 0x7E00, 0x0001, 0x7BFF, 0x2E66],
    "bf16": [0x8000, 0x7F80, 0xFF80, 0x7FC0, 0x0001, 0x7F7F, 0x3DCD],
    "i64": [2**63, 2**63 - 1, 2**64 - 1, 2**64 - 2**31, 2**31],
}


def test_literals_are_exact():
    def filling(type, patterns):
        lines = (
            f"%v{at} = arith.constant 0x{bits:X} : {type}\n"
            f"pto.tsetval ins(%c{at}, %v{at} : index, {type}) outs(%t : !T<1x16x{type}>)"
            for at, bits in enumerate(patterns)
        )
        body = "\n".join([f"%t = pto.alloc_tile : !T<1x16x{type}>", *lines, "store %t, %z"])
        return emit(parse(function(f"%z: !pto.ptr<{type}>", body)), "ascendc")

    for (type, patterns), library in zip(
        LITERALS.items(), load([*map(filling, *zip(*LITERALS.items(), strict=True))], "a3"), strict=True
    ):
        library.launch("k", [found := np.zeros(16, f"u{int(type[-2:]) // 8}")])
        assert found[: len(patterns)].tolist() == patterns
