"""Which accesses ask for memory ahead of time."""

import re

import numpy as np
import pytest

import ptoc
from ptoc.dialects.parsing import parse
from ptoc.lowering.loops import llvm


@ptoc.jit
def add(x, y, out):
    out[:] = x + y


@ptoc.jit
def centre(x, out):
    out[:] = x - ptoc.amax(x, -1, keepdim=True)


def lines_prefetched(kernel, *shapes, level=1, features=""):
    """Without features, one round of a loop's bulk covers one cache line."""
    loops = parse(kernel.emit(*(np.zeros(shape, np.float32) for shape in shapes), to="loops"))
    text = llvm.emit(loops, "x86_64-unknown-linux-gnu", features)
    return len(re.findall(rf"call void @llvm\.prefetch\S+ %\w+, i32 0, i32 {4 - level},", text))


def test_arrays_of_many_tiles_are_prefetched():
    assert lines_prefetched(add, *[(512, 1024)] * 3) == 3


def test_a_single_tile_is_not():
    assert lines_prefetched(add, *[(4, 256)] * 3) == 0


def test_a_row_that_every_tile_reads_is_not():
    assert lines_prefetched(add, (512, 1024), (1024,), (512, 1024)) == 2


def test_both_passes_of_a_fold_are():
    assert lines_prefetched(centre, (512, 1024), (512, 1024)) == 3


def test_the_first_pass_starts_the_next_pages():
    assert lines_prefetched(centre, (512, 1024), (512, 1024), level=2) == 1


def test_a_processor_that_reads_ahead_is_only_helped_with_folds_and_heavy_loops():
    @ptoc.jit
    def heavy(x, out):
        out[:] = ptoc.exp(x)

    assert lines_prefetched(add, *[(512, 1024)] * 3, features="+sse4a") == 0
    assert lines_prefetched(centre, (512, 1024), (512, 1024), features="+sse4a") == 2
    assert lines_prefetched(heavy, (512, 1024), (512, 1024), features="+sse4a") == 1


@pytest.mark.parametrize(("rows", "pages"), [(512, 0), (4096, 1)])
def test_it_starts_pages_only_in_an_array_too_large_for_the_cache(rows, pages):
    assert lines_prefetched(centre, (rows, 1024), (rows, 1024), level=2, features="+sse4a") == pages
