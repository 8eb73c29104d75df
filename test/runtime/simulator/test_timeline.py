"""What a profile says of each source line, and the pictures of it."""

import json
import random
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pytest

import ptoc
from ptoc.runtime.simulator.timeline import Bar, to_perfetto, to_svg
from support.ops.case import IS_EXHAUSTIVE


@ptoc.jit
def squashed(x, out):
    doubled = x * 2
    bent = ptoc.tanh(doubled)
    out[:] = bent + 1


DOUBLED, BENT, STORED = ((__file__, squashed.__wrapped__.__code__.co_firstlineno + n) for n in (2, 3, 4))
SLOW = f"test_timeline.py:{BENT[1]}"


@pytest.fixture(scope="module")
def profile():
    x = np.ones(1 << 21, np.float32)
    return squashed.on("sim").profile(x, x.copy())


def test_lines_share_out_the_cycles_and_the_bytes(profile):
    assert list(profile.lines) == [DOUBLED, BENT, STORED] and max(profile.lines, key=profile.lines.get) == BENT
    assert sum(profile.lines.values()) == pytest.approx(sum(profile.pipe_cycles.values()), abs=4)
    moved = {(cost.line, cost.lane): cost.bytes for cost in profile.costs if cost.bytes}
    assert moved == {(DOUBLED, "MTE2"): 4 << 21, (STORED, "MTE3"): 4 << 21}


def test_the_table_quotes_the_source_and_names_the_slow_line(profile):
    lines = str(profile).splitlines()
    row = next(line for line in lines if line.endswith("bent = ptoc.tanh(doubled)"))
    assert row.split()[:3] == [SLOW, "V", f"{profile.lines[BENT]:,}"]
    assert lines[-1].startswith("The V pipe bounds this kernel") and SLOW in lines[-1]


def test_a_small_kernel_is_bound_by_its_launch():
    @ptoc.jit
    def fill(out):
        out[:] = 0

    assert str(fill.on("sim").profile(np.ones(64, np.float32))).splitlines()[-1].startswith("The launch bounds")


def test_a_kernel_that_overlaps_nothing_is_bound_by_its_waits():
    @ptoc.jit
    def chain(x):
        for i in ptoc.loop(1, 100):
            x[i] = ptoc.exp(x[i - 1]) * 0

    verdict = str(chain.on("sim").profile(np.ones((100, 2048), np.float32))).splitlines()[-1]
    assert verdict.startswith("No one pipe bounds") and "waits longest for pto.t" in verdict


def test_the_picture_has_an_axis_a_legend_and_waits(profile):
    root = ElementTree.fromstring(profile._repr_svg_())
    texts = {kind: [each.text for each in root.iterfind(f".//{{*}}{kind}")] for kind in ("text", "title")}
    assert {"time in modelled cycles", SLOW, "waits"} <= set(texts["text"])
    assert any(each.startswith(f"pto.tstore test_timeline.py:{STORED[1]}: ") for each in texts["title"])
    assert any(each.startswith(f"waits for pto.tadds test_timeline.py:{STORED[1]} on V") for each in texts["title"])


def test_each_wait_ends_with_the_op_that_it_names(profile):
    ends = {(span.op, span.lane, span.end) for span in profile.spans}
    waits = [span for span in profile.spans if span.wait and span.lane != "MTE2"]
    assert waits and all((span.wait.op, span.wait.lane, span.start) in ends for span in waits)


def test_slices_of_a_trace_do_not_overlap(profile, tmp_path):
    profile.save(tmp_path / "trace.json")
    slices = [each for each in json.loads((tmp_path / "trace.json").read_text())["traceEvents"] if each["ph"] == "X"]
    assert {each["cat"] for each in slices} == {"op", "wait"} and all(
        "test_timeline.py:" in each["name"] for each in slices
    )
    assert all(a["ts"] + a["dur"] <= b["ts"] + 1e-6 for a, b in pairwise(slices) if a["tid"] == b["tid"])


@pytest.mark.parametrize("count", [1_000_000 if IS_EXHAUSTIVE else 100_000])
def test_a_long_run_stays_under_a_megabyte(count):
    chance, names = random.Random(0), [f"vector 1 MTE{n}" for n in range(16)]
    lanes, cycles = [], 0
    for _ in names:
        lanes.append(bars := [])
        for at in range(count // len(names)):
            start = bars[-1].end if bars else 0
            length = chance.choice([1, 1, 1, 40, 40, 3000])
            bars.append(
                Bar("pto.trowexpandexpdif", f"{'<' * 32}:{at % 500}", start, start + length, names[0] * (at % 2))
            )
        cycles = max(cycles, bars[-1].end)
    picture, trace = to_svg("long", names, lanes, cycles), to_perfetto("long", names, lanes, cycles, 1.85e9)
    assert len(picture.encode()) < 1e6 and len(trace.encode()) < 1e6
    assert ElementTree.fromstring(picture) is not None and "op by op" in picture
    covered = sum(each["args"]["modelled cycles"] for each in json.loads(trace)["traceEvents"] if each["ph"] == "X")
    assert covered == sum(lane[-1].end for lane in lanes)
