"""The modelled figures of a run, and its timeline."""

import json
import math
from xml.etree import ElementTree

import numpy as np
import pytest

import ptoc
from support.tile_text import function

TILE = "!T<16x256xf32>"
BYTES = 16 * 256 * 4
LOAD, STORE = BYTES / (100.9 * 2**30 / 1.85e9), BYTES / (188.46 * 2**30 / 1.85e9)
HBM_LATENCY, L2_LATENCY = 420, 220
EXP = 2 * BYTES // 256 + 32
LOOP = f"""
  scf.for %i = %c0 to %n step %c4096 {{
    %t = pto.alloc_tile : {TILE}
    %d = pto.alloc_tile : {TILE}
    load %t, %x at %i
    texp %t -> %d
    store %d, %y at %i
  }}"""


def profile(tiles, name="k"):
    text = function("%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %n: index", LOOP).replace("@k", f'@"{name}"')
    x = np.zeros(4096 * tiles, np.float32)
    return ptoc.compile(text, "sim").profile(x, x.copy(), x.size)


def test_one_tile_takes_the_sum_of_the_published_costs():
    found = profile(1)
    load, store = LOAD + HBM_LATENCY, STORE + L2_LATENCY
    assert found.cycles == math.ceil(load + EXP + store)
    assert found.pipe_cycles == {"MTE2": math.ceil(load), "V": EXP, "MTE3": math.ceil(store), "S": 0}
    assert (found.bytes_loaded, found.bytes_stored, found.bounding_pipe) == (BYTES, BYTES, "MTE2")
    assert found.microseconds == pytest.approx(found.cycles / 1850 + 0.5, abs=0.05)  # with the launch of one core
    assert "modelled cycles" in str(found)


def test_the_pipes_of_a_loop_overlap():
    found = profile(9)
    assert found.cycles == pytest.approx(found.pipe_cycles["MTE2"] + EXP + STORE + L2_LATENCY, abs=2)


def test_a_perfetto_trace_has_a_slice_for_each_op(tmp_path):
    profile(3).save(tmp_path / "trace.json")
    slices = [
        event for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"] if event.get("cat") == "op"
    ]
    assert sorted(event["name"].split()[0] for event in slices) == sorted(["pto.tload", "pto.texp", "pto.tstore"] * 3)


def test_names_in_a_picture_stay_text(tmp_path):
    profile(2, "<script>&").save(tmp_path / "timeline.svg")
    root = ElementTree.parse(tmp_path / "timeline.svg").getroot()
    assert not any(element.tag.endswith("script") for element in root.iter())
    assert any((element.text or "").startswith("<script>& on a3") for element in root.iter())


def test_another_format_is_refused(tmp_path):
    with pytest.raises(ptoc.PtoError, match=r"ends in \.svg or \.json"):
        profile(1).save(tmp_path / "timeline.png")
    assert not list(tmp_path.iterdir())


def test_a_nest_of_loops_overlaps_as_one():
    inner = LOOP.replace("%n", "%c12288").replace("at %i", "at %at")
    inner = inner.replace("load", "%at = arith.addi %row, %i : index\nload", 1)
    body = f"scf.for %row = %c0 to %n step %c12288 {{\n{inner}\n}}"
    kernel = ptoc.compile(function("%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %n: index", body), "sim")
    x = np.zeros(4096 * 9, np.float32)
    assert kernel.profile(x, x.copy(), x.size).cycles == profile(9).cycles
