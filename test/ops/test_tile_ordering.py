"""Sorts, merges and arg reductions give NumPy's order on every target, whatever the scores."""

import numpy as np
import pytest

import ptoc
from ptoc.dialects import pto
from ptoc.dialects.elements.types import BF16, F16, F32, I8, I16, I32, I64, U8, U16, U32, U64
from ptoc.dialects.pto import Layout
from support import ordering_programs as programs
from support.chips import on_both_archs, scheduled, simulated
from support.everywhere import Kernels, everywhere

PROGRAMS = {
    "sort f32": programs.sort(F32, (2, 96)),
    "sort f16 with one row of indices": programs.sort(F16, (2, 80), shares_indices=True),
    "sort without room": programs.sort(F32, (1, 64), room=44),
    "sort bf16": programs.sort(BF16, (1, 48)),
    "sort i8": programs.sort(I8, (1, 64)),
    "sort ui32": programs.sort(U32, (1, 40)),
    "runs f32": programs.merge_of_runs(F32, 1, 288, 32),
    "runs f16 of any length": programs.merge_of_runs(F16, 2, 256),
    "runs ui16": programs.merge_of_runs(U16, 1, 16, 2),
    "two lists f32": programs.merge_of_lists(F32, 1, (40, 13), 50),
    "three lists f16": programs.merge_of_lists(F16, 2, (9, 20, 7), 36),
    "four lists f32": programs.merge_of_lists(F32, 1, (8, 8, 5, 16), 7),
    "two lists i32": programs.merge_of_lists(I32, 1, (6, 7), 13),
    "row maxima f32": programs.arg_reduction(pto.TRowArgMaxOp, F32, (9, 200)),
    "row minima f32": programs.arg_reduction(pto.TRowArgMinOp, F32, (20, 24), U32),
    "row minima f16": programs.arg_reduction(pto.TRowArgMinOp, F16, (5, 144), I64),
    "row maxima ui64": programs.arg_reduction(pto.TRowArgMaxOp, U64, (3, 72)),
    "row minima i32": programs.arg_reduction(pto.TRowArgMinOp, I32, (3, 72)),
    "row maxima of columns": programs.arg_reduction(pto.TRowArgMaxOp, I16, (16, 12), layout=Layout.COL_MAJOR),
    "column maxima bf16": programs.arg_reduction(pto.TColArgMaxOp, BF16, (11, 48)),
    "column minima f32": programs.arg_reduction(pto.TColArgMinOp, F32, (7, 80), I64),
    "column maxima ui8": programs.arg_reduction(pto.TColArgMaxOp, U8, (6, 32)),
}
KERNELS = Kernels({name: program.module for name, program in PROGRAMS.items()})


@everywhere
@pytest.mark.parametrize("name", PROGRAMS)
def test_like_numpy(name, place):
    kernel = KERNELS.at(place, name)
    programs.check(kernel, PROGRAMS[name], is_special=False)
    programs.check(kernel, PROGRAMS[name], is_special=True)


LARGE = {
    "more runs than one instruction sorts": lambda: programs.sort(F32, (1, 8192)),
    "more records than one list holds": lambda: programs.merge_of_lists(F32, 1, (4096, 4096), 2048),
    "more rows than one instruction searches": lambda: programs.arg_reduction(pto.TRowArgMaxOp, F32, (600, 8)),
    "rows that fill most of the memory": lambda: programs.arg_reduction(pto.TRowArgMinOp, F32, (160, 256)),
}


@on_both_archs
@pytest.mark.parametrize("name", LARGE)
def test_ordinary_scores_stay_on_the_vector_pipe(name, arch):
    program = LARGE[name]()
    kernel = simulated(*scheduled(str(program.module), arch), arch)
    arguments, expected = next(program.calls(False))
    profile = kernel.profile(*arguments)
    assert arguments[-1].tobytes() == expected.tobytes()
    assert profile.pipe_cycles["S"] < 20 * 11 < profile.pipe_cycles["V"]  # a scalar access takes 11 cycles


def test_a_sort_may_fill_all_the_memory_of_a3():
    module, b = programs.start(a=F32, indices=U32, out=F32)
    scores, indices = (programs.loaded(b, pointer, (3, 4096), (1, 64)) for pointer in b.parameters[:2])
    records = b.compute(pto.TSort32Op, [scores, indices], b.tile(F32, (3, 8192), (1, 128)))
    b.store(records, b.view(b.parameters[2], (1, 128)), [0, 0])
    kernel = Kernels({"full": module}).at("host-a3", "full")
    for special in (1, -0.0, np.nan):
        values, numbers = np.float32([0, special, -2, 3] * 16), np.arange(64, dtype=np.uint32)
        kernel(values, numbers, out := np.zeros(128, np.float32))
        assert out.view(np.uint32)[1:64:2].tolist() == programs.descending(values[:32])


def sorting_in_place(offset):
    """Three rows are each sorted, and merged twice, within one tile whose first `offset` columns are skipped."""
    module, b = programs.start(a=F32, indices=U32, out=F32)
    a, indices, out = b.parameters
    numbers = programs.loaded(b, indices, (1, 256))
    with b.loop(0, 3) as row:
        records = b.subview(b.tile(F32, (1, 520)), (0, offset), (1, 512))
        scores = b.load(b.subview(records, (0, 0), (1, 256)), b.view(a, (3, 256)), [row, 0])
        b.compute(pto.TSort32Op, [scores, numbers], records)
        b.compute(pto.TMrgSortOp, [records, b.index(64)], records)
        b.insert(pto.TMrgSortOp.of_lists(b, [b.subview(records, (0, at), (1, 256)) for at in (0, 256)], records))
        b.store(records, b.view(out, (3, 512)), [row, 0])
    return module


IN_PLACE = Kernels({offset: sorting_in_place(offset) for offset in (0, 2)})


def check_in_place(kernel):
    values = programs.scores(np.random.default_rng(0), F32, (3, 256), False)
    values[1, 200], values[2, 70], values[2, 10] = np.nan, 0.0, -0.0
    kernel(values, np.arange(256, dtype=np.uint32), out := np.zeros((3, 512), np.float32))
    assert out.view(np.uint32)[:, 1::2].tolist() == [*map(programs.descending, values)]


@pytest.mark.parametrize(
    ("place", "offset"), [("cpu", 0), ("cpu", 2), ("sim-a3", 0), ("host-a3", 0), ("host-a3", 2), ("host-a5", 0)]
)
def test_the_records_may_overwrite_their_sources(place, offset):
    check_in_place(IN_PLACE.at(place, offset))


def test_scheduled_text_gives_the_same_order():
    text = str(scheduled(str(sorting_in_place(0)), "a3")[0])
    assert "pto.tsort32" in text
    check_in_place(ptoc.compile(text, "cpu"))


def test_the_simulator_does_not_guess_what_the_instruction_makes_of_a_nan():
    program = programs.merge_of_lists(F32, 1, (4, 4), 4)
    given = programs.records(np.float32([[1, np.nan, 0, 0], [5, 1, 1, 1]]), np.arange(8).reshape(2, 4))
    with pytest.raises(ptoc.PtoError, match="a NaN or -0 to order; each list has to be in descending order"):
        ptoc.compile(program.module, "sim")(given.view(np.float32), 4, np.zeros(8, np.float32))


def test_a_list_that_is_not_sorted_is_merged_head_by_head():
    program = programs.merge_of_lists(F32, 1, (4, 4), 8)
    given = programs.records(np.float32([[1, 9, 8, 0], [5, 1, 7, 2]]), np.arange(8).reshape(2, 4))
    for target in ("cpu", "sim"):
        ptoc.compile(program.module.clone(), target)(
            np.pad(given, [(0, 0), (0, 4)]).view(np.float32), 4, out := np.zeros(16, np.float32)
        )
        assert out[::2].tolist() == [5, 1, 9, 8, 1, 7, 2, 0]
