"""What the verifiers and PTOAS's rules refuse in gathers, scatters, transposes, joins, counts and partial ops."""

import pytest

import ptoc
from ptoc.dialects.pto.rules import check_ptoas_rules
from ptoc.embedding import parse
from support.tile_text import function

TILES = {
    "f": "8x32xf32", "f2": "8x32xf32", "part": "8x32xf32, valid=8x9", "low": "8x32xf32, valid=2x32", "half": "8x16xf32",
    "turned": "32x16xf32", "tiny": "1x8xf32", "i": "8x32xi32", "short": "8x32xi16", "byte": "8x32xi8", "b": "8x32xbf16",
    "u": "1x32xui32",
}  # fmt: skip
PARAMETERS = ", ".join(f"%{name}: !T<{type}>" for name, type in TILES.items()) + ", %k: i32"
PATTERN = "pto.tgather ins(%f, {{maskPattern = #pto.mask_pattern<{}>}} : !T<8x32xf32>{}) outs(%half : !T<8x16xf32>)"


def check(body, arch):
    check_ptoas_rules(parse(function(PARAMETERS, body, arch)))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("tci %k -> %u", "a start of type ui32"),
        ("tci %k -> %f", "a scalar of type f32"),
        ("ttri %c1 -> %f", "an integer as diagonal"),
        ("tgather %f -> %f2", "either a tile of indices or a maskPattern, found neither"),
        ("tgather %f, %f -> %f2", "%f to have integer elements"),
        ("tgather %f, %i -> %part", "all 32 columns of %part to be valid"),
        ("tgather %b, %i -> %b", "found bf16"),
        (PATTERN.format("P0001", ""), "%f to have at least 8x61 elements"),
        (PATTERN.format("P1111", ""), "%f to have the valid shape 8x16"),
        (PATTERN.format("P0101", ', "diagonal"'), 'the axis "row" or "col"'),
        ("tscatter %f, %short -> %f2", "%short to have elements of type i32, ui32"),
        ("tscatter %f, %i -> %low", "a dst with at least the source's valid shape 8x32"),
        ("ttrans %f -> %i", "%i to have elements of type f32"),
        ("tconcat %f, %half -> %f2", "room for both sources' 48 valid columns"),
        ("tconcat %part, %low -> %f2", "%low to have the valid shape 8x\\?"),
        ("tinsert %half, %c0, %c17 -> %f", "offsets that keep the source within dst's 8x32"),
        ("tpartadd %f, %f2 -> %part", "%f to be within dst's valid shape 8x9"),
        ("tpartmax %f, %half -> %f2", "%half to have the physical shape 8x32"),
        ("pto.cmo.cacheinvalid %k single_cache_line : i32", "a pointer or a view"),
    ],
)
@pytest.mark.parametrize("arch", ["a3", "a5"])
def test_refused_on_both(body, message, arch):
    with pytest.raises(ptoc.PtoError, match=rf":\d+:\d+: error: .*{message}"):
        check(body, arch)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("tci %k, %tiny -> %i", "a tmp of at least 768 bytes"),
        ("ttri %k -> %b", "found bf16 .a5 accepts it"),
        ("tgather %f, %short -> %f2", "found i16 .a5 accepts it"),
        ("tgather %byte, %i -> %byte", "found i8 .a5 accepts it"),
        ("tgather %f, %i, %tiny -> %f2", "%tiny to have elements of type i32"),
        ("ttrans %f, %tiny -> %turned", "a tmp of at least 1024 bytes"),
        ("tinsert %i, %c0, %c0 -> %i", "found i32 .a5 accepts it"),
        ("tpartmul %part, %low -> %f", "a source with dst's valid shape 8x32"),
    ],
)
def test_refused_on_a3_only(body, message):
    check(body, "a5")
    with pytest.raises(ptoc.PtoError, match=message):
        check(body, "a3")
