"""Which accesses ask for memory ahead of time."""

import re

import numpy as np
import pytest

import ptoc
from ptoc.dialects.parsing import parse
from ptoc.lowering.loops import llvm
from support.native import before_a_guard_page


@ptoc.jit
def add(x, y, out):
    out[:] = x + y


@ptoc.jit
def polynomial(x, y, out):
    out[:] = (((x * y + 1) * x + 2) * x + 3) * x + y


@ptoc.jit
def centre(x, out):
    out[:] = x - ptoc.amax(x, -1, keepdim=True)


def lines_prefetched(kernel, *shapes, level=1):
    """Without features, one round of the main loop covers one cache line."""
    loops = parse(kernel.emit(*(np.zeros(shape, np.float32) for shape in shapes), to="loops"))
    text = llvm.emit(loops, "x86_64-unknown-linux-gnu")
    return len(re.findall(rf"call void @llvm\.prefetch\S+ %\w+, i32 0, i32 {4 - level},", text))


def test_the_inputs_of_many_tiles_are_prefetched():
    assert lines_prefetched(polynomial, *[(512, 1024)] * 3) == 2


def test_a_light_loop_is_left_to_the_processor():
    assert lines_prefetched(add, *[(512, 1024)] * 3) == 0


def test_a_single_tile_is_not_prefetched():
    assert lines_prefetched(polynomial, *[(4, 256)] * 3) == 0


def test_a_row_that_every_tile_reads_is_not():
    assert lines_prefetched(polynomial, (512, 1024), (1024,), (512, 1024)) == 1


def test_both_passes_of_a_reduction_are():
    assert lines_prefetched(centre, (512, 1024), (512, 1024)) == 2


@pytest.mark.parametrize(("rows", "pages"), [(512, 0), (4096, 1)])
def test_the_first_pass_starts_the_next_pages_of_an_array_too_large_for_the_cache(rows, pages):
    assert lines_prefetched(centre, (rows, 1024), (rows, 1024), level=2) == pages


@pytest.mark.parametrize(("rows", "loops"), [(50_000, 1), (100, 0)])
def test_a_row_of_a_large_table_is_asked_for_at_once(rows, loops):
    @ptoc.jit
    def embedding(table, ids, out):
        out[:] = ptoc.index_select(table, 0, ptoc.cast(ids, ptoc.DT_INT32))

    assert lines_prefetched(embedding, (rows, 768), (64,), (64, 768)) == loops


@pytest.mark.parametrize("columns", [128, 200])
def test_short_rows_of_a_large_array_are_written_past_the_cache(columns):
    x = np.random.default_rng(0).random((33_000, columns), np.float32)
    out = np.empty_like(x)
    assert "!nontemporal" in centre.emit(x, out, to="llvm")
    centre(x, out)
    np.testing.assert_array_equal(out, x - x.max(1, keepdims=True))


@pytest.mark.parametrize("dtype", [np.int64, np.int32, np.uint8])
def test_the_next_index_is_not_read_past_the_end(dtype):
    @ptoc.jit
    def lookup(table, ids, out):
        out[:] = table[ids] * 2

    table, out = np.arange(8192 * 768, dtype=np.float32).reshape(8192, 768), np.empty((50, 768), np.float32)
    ids = before_a_guard_page(np.arange(250, 0, -5, dtype=dtype))
    assert "llvm.umin" in lookup.emit(table, ids, out, to="llvm")
    lookup(table, ids, out)
    assert (out == table[ids] * 2).all()
