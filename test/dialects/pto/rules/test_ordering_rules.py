"""What the verifier refuses in sorts, arg reductions, quantisation, and gathers from or scatters to global memory."""

import re

import pytest

import ptoc
from ptoc.dialects.parsing import parse
from ptoc.dialects.pto.rules import check_ptoas_rules

ROWS, ELEMENTS = "coalesce = #pto<coalesce row>", "coalesce = #pto<coalesce elem>"
SYMMETRIC = "quant_type = #pto<quant_type INT8_SYM>"
COLUMN, COUNTS, TABLE = "8x1xf32, blayout=col_major", "vector<4xi16>", "!pto.partition_tensor_view<9x32xf32>"

# An op, the types of its ins and its outs, its attributes, and the message on a3.
REFUSED = [
    ("tsort32", ["1x32xi64", "1x32xui32"], ["1x32xi64"], "", "scores of at most 32 bits"),
    ("tsort32", ["1x32xbf16", "1x32xui32"], ["1x128xbf16"], "", "elements of type f32, f16 on a3"),
    ("tsort32", ["1x32xf32", "1x32xi16"], ["1x64xf32"], "", "indices of type i32 or ui32"),
    ("tsort32", ["1x64xf32", "1x32xui32"], ["1x128xf32"], "", "an index for each of the 64 scores"),
    ("tsort32", ["4x32xf32", "2x32xui32"], ["4x64xf32"], "", "indices with 1 or 4 valid rows"),
    ("tsort32", ["1x40xf32", "1x40xui32", "1x8xf32"], ["1x80xf32"], "", "a tmp of at least the source's 160 bytes"),
    ("tmrgsort", ["1x256xf32", "f32"], ["1x256xf32"], "", "a length of type i32"),
    ("tmrgsort", ["1x256xf32", "i32"], ["1x512xf32"], "", "the physical shape 1x256"),
    ("tmrgsort", ["2x256xf32", "i32"], ["2x256xf32"], "", "to have one row"),
    ("tmrgsort", ["1x64xf32"] * 3, ["1x64xf32"], "", "a tile and a length, or else a vector<4xi16>"),
    ("tmrgsort", ["1x64xf32"] * 2, ["1x64xf32", COUNTS], "", "2 to 4 lists, and then a tmp or the word no_tmp"),
    ("tmrgsort", ["1x64xf32"] * 6, ["1x64xf32", COUNTS], "", "2 to 4 lists"),
    ("tmrgsort", ["1x64xf32"] * 3, ["1x64xf32", "i32"], "", "a vector<4xi16> after dst"),
    ("tmrgsort", ["1x64xf32"] * 3, ["1x64xf32", COUNTS], "", "a tmp of at least 128 columns"),
    ("tmrgsort", ["1x64xf32", "1x64xf16", "1x128xf32"], ["1x64xf32", COUNTS], "", "elements of type f32"),
    ("trowargmax", ["8x32xf32"], [COLUMN], "", "a dst of 32-bit or 64-bit integers"),
    ("trowargmax", ["8x32xi8"], ["8x8xi32, valid=8x1"], "", "on a3, found i8"),
    ("trowargmin", ["8x32xf32, valid=8x0"], ["8x8xi32, valid=8x1"], "", "a source that is not empty"),
    ("trowargmin", ["8x128xf32", "8x8xf32"], ["8x8xi32, valid=8x1"], "", "a valid shape of at least 8x16"),
    ("tcolargmax", ["8x32xf32"], ["2x32xi32"], "", "the valid shape 1x32"),
    ("tcolargmin", ["8x32xf32", "8x32xf16"], ["1x32xi32"], "", "elements of type f32"),
    ("tquant", ["8x32xf32", COLUMN, COLUMN], ["8x32xi8"], SYMMETRIC, "a tile and a scale for INT8_SYM"),
    ("tquant", ["8x32xf32", COLUMN], ["8x32xi16"], SYMMETRIC, "a dst of i8 or ui8"),
    ("tquant", ["8x32xf32", "8x8xf32"], ["8x32xi8"], SYMMETRIC, "to be col_major on a3"),
    ("tquant", ["8x32xf32", COLUMN], ["8x32xi8", "4x32xf32"], SYMMETRIC, "the physical shape 8x32"),
    ("tdequant", ["8x32xf32", COLUMN, COLUMN], ["8x32xf32"], "", "integers that become floats"),
    ("tdequant", ["8x32xi32", COLUMN, COLUMN], ["8x32xf32"], "", "on a3, found i32"),
    ("mgather", [TABLE, "1x8xi32"], ["8x32xf32"], "", "a coalesce attribute"),
    ("mgather", [TABLE, "1x8xi32"], ["8x32xf16"], ROWS, "a window of f16"),
    ("mgather", [TABLE, "8x32xi32"], ["8x32xf32"], ROWS, "the valid shape 1x8 or 8x1"),
    ("mgather", [TABLE, "1x8xi32"], ["8x32xf32"], ELEMENTS, "an index for each of the 8x32 elements"),
    ("mgather", [TABLE, "1x8xi64"], ["8x32xf32"], ROWS, "indices of type i32"),
    ("mgather", [TABLE, "1x8xi32"], ["8x32xf32"], f"{ROWS}, gatherOob = #pto<gather_oob skip>", "found skip"),
    ("mscatter", ["8x32xf32", "1x8xi32"], [TABLE], "scatterOob = #pto<scatter_oob skip>", "a coalesce attribute"),
    ("mscatter", ["8x32xf32", "1x8xi32"], [TABLE], f"{ROWS}, scatterConflict = #pto<scatter_conflict last>", "a5"),
]


@pytest.mark.parametrize(("name", "ins", "outs", "attributes", "message"), REFUSED)
def test_refused(name, ins, outs, attributes, message):
    types = [f"!pto.tile_buf<vec, {type}>" if type[0].isdigit() else type for type in (*ins, *outs)]
    names = [f"%v{position}" for position in range(len(types))]
    groups = (
        f"({', '.join(names[part])} : {', '.join(types[part])})" for part in (slice(len(ins)), slice(len(ins), None))
    )
    parameters = ", ".join(map(": ".join, zip(names, types, strict=True)))
    text = (
        f"func.func @f({parameters}) {{\npto.{name} ins{next(groups)} outs{next(groups)} {{{attributes}}}\nreturn\n}}"
    )
    with pytest.raises(ptoc.PtoError, match=rf"f.pto:2:1: error: pto.{name}: expected .*{re.escape(message)}"):
        check_ptoas_rules(parse(text, "f.pto"))


def test_block_scaled_quantisation_is_refused_by_name():
    with pytest.raises(ptoc.PtoError, match="unsupported quant_type 'MXFP8': expected INT8_SYM or INT8_ASYM"):
        parse("module attributes {kind = #pto<quant_type MXFP8>} {}")
