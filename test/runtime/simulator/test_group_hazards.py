"""Mixed kernels on the simulator: the faults that it reports at the lines of both sides, and what it times."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import ptoc
from support.chips import on_both_archs
from support.cube_programs import exact, numbers
from support.flash_attention import flash_attention
from support.mixed_programs import (
    CASES,
    Group,
    across_blocks,
    among_vectors,
    raw_signals,
    slot_views,
    to_cube,
    to_vectors,
)
from support.ops.case import IS_EXHAUSTIVE
from support.targets import on_every_target

EXAMPLE = Path(__file__).parents[3] / "examples" / "deadlock.pto"
LANES = [
    *(f"cube {pipe}" for pipe in ("MTE2", "MTE1", "M", "FIX", "MTE3", "S")),
    *(f"vector {core} {pipe}" for core in (0, 1) for pipe in ("MTE2", "V", "MTE3", "S")),
]


def reported(text, arch, arguments, message, blocks=1):
    """The ops on the lines that the report points at, starting with that of the error."""
    before = [each.copy() for each in arguments]
    with pytest.raises(ptoc.HazardError, match=message) as raised:
        ptoc.compile(text, "sim", arch)(*arguments, blocks=blocks)
    np.testing.assert_equal(arguments, before)
    places = [raised.value.location, *(note.location for note in raised.value.notes if note.location)]
    return [re.search(r"(?:pto|func)\.([\w.]+)", text.split("\n")[place.line - 1])[1] for place in places]


def damaged(program, arch, pattern, replacement, message, count=0):
    text, changes = re.subn(pattern, replacement, program.text, count=count)
    assert changes
    return reported(text, arch, program.arguments(), message, program.blocks)


def one_way(arch, pushes=1, pops=1, *, slots=2, slot_size=4096, popped=(16, 32), pushed=32, valid=None):
    """The cube pushes an accumulator of 32x32 some times, of which `pushed` rows and columns are valid."""
    group = Group(arch, a="f16", slots="f32", c="f32")
    group.queue(1, slot_size, slots)
    cube, vector = group.cores
    factors = [cube.op("tmov", [cube.loaded("a", (32, 32))], cube.tile(x, (32, 32), "f16")) for x in ("left", "right")]
    total = cube.op("tmatmul", factors, cube.tile("acc", (32, 32), "f32", (pushed, pushed)))
    for _ in range(pushes):
        cube.push(total, 1)
    for _ in range(pops):
        vector.op("tneg", [vector.pop(popped, "f32", 1, valid=valid)], vector.plain(popped, valid=valid))
        vector.free(1)
    return str(group), arch, [np.ones(1024, np.float16), *np.zeros((2, 1 << 14), np.float32)]


def runs():
    """By default the cases take turns among the archs."""
    for turn, (name, case) in enumerate(CASES.items()):
        yield from ((name, arch) for arch in (case.archs if IS_EXHAUSTIVE else [case.archs[turn % len(case.archs)]]))


@pytest.mark.parametrize(("name", "arch"), list(runs()))
def test_scheduled_kernels_have_no_hazard_and_give_their_values(name, arch):
    program = CASES[name].make(arch)
    ptoc.compile(program.text, "sim", arch, entry="kernel")(*(arguments := program.arguments()), blocks=program.blocks)
    program.check(arguments)


@on_both_archs
def test_a_race_within_a_core_names_it(arch):
    program = to_vectors(arch, 1)
    flag = "".join(f"pto.{kind}_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID0>]\n" for kind in ("set", "wait"))
    message = "race on bytes .* on PIPE_MTE3 of vector core 0 is not ordered after .* on PIPE_V of vector core 0"
    assert damaged(program, arch, "pto.tadd", f"{flag}pto.tadd", message) == ["tstore", "tadd"]


@on_both_archs
@pytest.mark.parametrize("flag", [0, 1], ids=["full", "free"])
def test_a_race_between_the_cube_and_a_vector_core(flag, arch):
    message = r"race between cores on bytes .* \(%stage\): (?=.*the cube core)(?=.*vector core)"
    ops = damaged(raw_signals(arch), arch, rf"pto\.sync\.\w+ <\w+>, {flag}.*", "", message)
    assert set(ops) == {"tload", "tstore"}


def test_two_real_pushes_of_an_unsplit_entry_race_on_a3():
    message = "race between cores .* of vector core 1 .* of vector core 0"
    ops = damaged(to_cube("a3", 0), "a3", r"cmpi eq,", "cmpi sge,", message)
    assert ops == ["tpush_to_aic", "tpush_to_aic"]


@on_both_archs
@pytest.mark.parametrize("make", [across_blocks, lambda arch: among_vectors(arch, "syncall")], ids=["mix", "vectors"])
def test_blocks_race_without_their_syncall(make, arch):
    assert set(damaged(make(arch), arch, r"pto\.syncall.*", "", "race between cores")) == {"tload", "tstore"}


@on_both_archs
def test_a_syncall_that_some_core_never_reaches_is_a_deadlock(arch):
    message = "deadlock: pto.syncall on vector core 0 of block 0 waits for the other cores to reach it"
    ops = damaged(across_blocks(arch), arch, r"pto\.syncall.*", "", message, count=1)
    assert (ops[0], ops[-1]) == ("syncall", "func")


def test_blocks_that_wait_for_each_other_may_not_outnumber_the_groups():
    program = across_blocks("a3", blocks=25)
    message = "deadlock: .* the 25 blocks outnumber the chip's 24 groups"
    assert reported(program.text, "a3", program.arguments(), message, 25) == ["syncall"]


@on_both_archs
def test_a_pop_with_no_push_is_a_deadlock(arch):
    ops = reported(*one_way(arch, pops=2), "deadlock: .* waits for entry 1 of queue 0, which is never pushed")
    assert (ops[0], ops[-1]) == ("tpop_from_aic", "tpush_to_aiv")


@on_both_archs
def test_a_push_waits_for_a_whole_batch_of_slots(arch):
    ops = reported(*one_way(arch, 5, 1, slots=4), "deadlock: .* entry 4 in queue 0, where its 4 slots come back 2 at")
    assert (ops[0], ops[-1]) == ("tpush_to_aiv", "tpop_from_aic")


@on_both_archs
def test_a_signal_that_is_never_set_is_a_deadlock(arch):
    ops = damaged(raw_signals(arch), arch, r"(sync\.set <PIPE_MTE2>), 1", r"\1, 2", "deadlock: .* waits for flag")
    assert "sync.wait" in ops and len(ops) > 1


@on_both_archs
def test_an_entry_that_is_never_popped_leaves_its_counter_unbalanced(arch):
    ops = reported(
        *one_way(arch, 3, 2, slots=8), "unbalanced: the cube core pushes 3 entries, and vector core 0 pops 2"
    )
    assert (ops[0], ops[-1]) == ("tpush_to_aiv", "tpop_from_aic")


@on_both_archs
@pytest.mark.parametrize(("steps", "message"), [(1, "flag 1 is left unbalanced"), (17, "flag 1 may go above 15")])
def test_signals_that_nothing_waits_for(steps, message, arch):
    group = Group(arch)
    group.cube("pto.sync.wait <PIPE_FIX>, 1")
    for _ in range(steps + 1):
        group.vector("pto.sync.set <PIPE_MTE3>, 1")
    assert reported(str(group), arch, [], message) == ["sync.set", "sync.wait"]


@on_both_archs
def test_an_entry_that_is_larger_than_its_slot(arch):
    ops = reported(*one_way(arch, slot_size=2048), "larger than its slot: .* takes 4096 bytes, and slot_size is 2048")
    assert ops[:3] == ["tpush_to_aiv", "aic_initialize_pipe", "tpop_from_aic"]


@pytest.mark.parametrize(
    ("arch", "shapes", "pitches"),
    [
        ("a3", {"pushed": 24, "valid": (12, 32)}, (128, 96)),
        ("a5", {"popped": (16, 64), "valid": (16, 32), "slot_size": 8192}, (256, 128)),
    ],
    ids=["by valid columns", "by physical columns"],
)
def test_a_pitch_that_differs_between_push_and_pop(arch, shapes, pitches):
    message = r"(?s)pitch differs between push and pop: .* a pitch of {} bytes.* a pitch of {} bytes".format(*pitches)
    assert reported(*one_way(arch, **shapes), message) == ["tpop_from_aic", "tpush_to_aiv"]
    text, other, arguments = one_way("a5" if arch == "a3" else "a3", **shapes)
    ptoc.compile(text, "sim", other)(*arguments, blocks=1)


@on_both_archs
@pytest.mark.parametrize(
    ("make", "user", "ops"),
    [
        (to_vectors, "tadd", ["tadd", "tfree_from_aic", "tpush_to_aiv"]),
        (slot_views, "tload", ["tload", "tfree_from_aiv", "tpush_to_aic"]),
    ],
    ids=["tile", "view"],
)
def test_use_after_tfree(make, user, ops, arch):
    found = damaged(make(arch, 1), arch, rf"(pto\.{user} .*)\n *(pto\.tfree.*)", r"\2\n\1", "use after pto.tfree", 1)
    assert found[:3] == ops


@on_both_archs
def test_a_popped_tile_that_a_product_misreads(arch):
    """With 16 of 32 rows valid, the product assumes another pitch than the copies use."""
    ops = damaged(to_cube(arch, 1), arch, "<left, 32x64xf16,", r"\g<0> valid=16x64,", "misreads .* with m = 16")
    assert ops == ["tmatmul", "alloc_tile"]


def example_arguments():
    factors = [numbers("f16", rows, 32, seed=seed).ravel() for seed, rows in enumerate((128, 32, 32))]
    return [*factors, *np.zeros((3, 4096), np.float32)]


@on_both_archs
def test_the_example_deadlocks(arch):
    message = "deadlock: pto.tpush_to_aiv on the cube core waits for room for entry 2 in queue 0"
    assert reported(EXAMPLE.read_text(), arch, example_arguments(), message)[:2] == ["tpush_to_aiv", "tpop_from_aic"]


@on_every_target
def test_the_mended_example_gives_its_values(target):
    mended = re.sub(r"(?m)^.*// mend$", "", EXAMPLE.read_text())
    ptoc.compile(mended, target.name, target.arch)(*(arguments := example_arguments()), blocks=1)
    x, gate, up, *_, y = (each.reshape(-1, 32) for each in arguments)
    np.testing.assert_array_equal(y, np.maximum(exact(x, gate), 0) * exact(x, up))


@on_both_archs
def test_cores_overlap_but_an_entry_is_used_only_after_its_push(arch):
    text, arguments, _ = flash_attention(arch, blocks=2)
    profile = ptoc.compile(text, "sim", arch).profile(*arguments, blocks=2)
    pushes, maxima = (
        [span for span in profile.spans if (span.core, span.op.name) == wanted]
        for wanted in (("cube", "pto.tpush_to_aiv"), ("vector 1", "pto.trowmax"))
    )
    assert pushes[0].end < maxima[0].start and pushes[3].start < maxima[1].start
    assert profile.pipe_cycles["V"] == profile.lane_cycles["vector 0 V"] == profile.lane_cycles["vector 1 V"] > 0


def test_the_timeline_has_the_pipes_of_all_three_cores(tmp_path):
    program = to_vectors("a3", 1)
    profile = ptoc.compile(program.text, "sim").profile(*program.arguments(), blocks=1)
    profile.save(picture := tmp_path / "timeline.svg")
    assert re.findall(r">([\w ]+) \d+%<", picture.read_text()) == LANES
    profile.save(trace := tmp_path / "timeline.json")
    events = json.loads(trace.read_text())["traceEvents"]
    lanes = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    assert [lanes[event["tid"]] for event in events if event["name"].startswith("pto.tadd ")].count("vector 1 V") == 5
