"""Every instruction of a chip can be printed. test/interop runs what is printed."""

import re

import pytest

import ptoc
from ptoc.dialects.pto import Arch
from ptoc.dialects.pto.chips import chip_of
from ptoc.embedding import emit, parse
from support.handle_programs import PROGRAMS
from support.instruction_cases import instruction_cases
from support.tile_text import function


@pytest.mark.parametrize("arch", ["a3", "a5"])
def test_every_instruction_is_called_by_its_name(arch):
    cases = {case.instruction: case for case in instruction_cases(arch)}
    assert len(cases) == len({op.name for op in chip_of(Arch(arch)).instructions}) + 1  # and TCVT
    del cases["TSCATTER"]  # a loop on the scalar pipe, which no call does better
    missing = [
        name for name, case in cases.items() if not re.search(rf"\b{name}[<(]", emit(case.module, "pto-isa", arch))
    ]
    assert missing == []


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_same_text_on_every_run(name):
    assert emit(parse(PROGRAMS[name]), "pto-isa") == emit(parse(PROGRAMS[name]), "pto-isa")


def test_names_stay_text():
    text = (
        PROGRAMS["a store that adds"].replace("@k", '@"a*/\\0A#b"').replace("%a", "%TLOAD").replace("%n", "%set_flag")
    )
    source = emit(parse(text, "evil\n#error\\"), "pto-isa")
    assert "void launch_a_x2A_x2F_x0A_x23b(" in source
    assert "TLOAD(TLOAD_, " in source
    assert "int64_t set_flag_1" in source
    assert not re.search(r"^\s*#(b|error)|\\$", source, re.MULTILINE)


def test_tiles_of_two_pitches_cannot_meet():
    body = """
      %wide = pto.alloc_tile : !T<8x32xf32>
      %own = pto.alloc_tile : !T<8x16xf32>
      load %wide, %x
      load %own, %x
      %part = pto.subview %wide[%c0, %c0] sizes [8, 16] : !T<8x32xf32> -> !T<8x16xf32>
      %either = arith.select %first, %part, %own : !T<8x16xf32>
      store %either, %x"""
    with pytest.raises(ptoc.PtoError, match=r"<input>:\d+:\d+: error: tiles with different row pitches meet here"):
        emit(parse(function("%x: !pto.ptr<f32>, %first: i1", body)), "pto-isa")
