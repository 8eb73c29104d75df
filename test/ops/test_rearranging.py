"""Counts, gathers, scatters, transposes and joins give NumPy's bits on every target, and stop at a bad index."""

import re

import numpy as np
import pytest

import ptoc
from ptoc.dialects import pto
from ptoc.dialects.elements.types import F16, F32, I8, I16, I32, I64, U8, U32, U64
from ptoc.embedding import emit, parse
from support.chips import on_both_archs, on_host_model, scheduled, simulated
from support.ops.case import IS_EXHAUSTIVE
from support.rearranging_cases import Maker, cases
from support.tile_text import function, on_cpu_and_interp

CASES = {f"{number}-{case.name}": case for number, case in enumerate(cases())}
EVERYWHERE = pytest.mark.parametrize(
    ("target", "arch"), [("cpu", None), ("interp", None), ("sim", "a3"), ("sim", "a5")]
)


@on_cpu_and_interp
@pytest.mark.parametrize("name", CASES)
def test_values_in_loops(name, target):
    CASES[name].check(ptoc.compile(CASES[name].text, target))


@on_both_archs
@pytest.mark.parametrize("first", range(0, len(CASES), 32))
def test_values_on_both_models_of_a_chip(first, arch):
    chosen = list(CASES.values())[first : first + 32]
    chosen = chosen if IS_EXHAUSTIVE else chosen[arch == "a5" :: 2]  # the archs take turns
    modules = [scheduled(case.text, arch) for case in chosen]
    for case, (module, entry) in zip(chosen, modules, strict=True):
        case.check(simulated(module, entry, arch))
    for case, kernel in zip(chosen, on_host_model(modules, arch), strict=True):
        case.check(kernel)


def with_index(case, position, index):
    case.operands[position].values[1, 2] = index
    return case


BAD = {
    "past the end": (lambda: with_index(Maker(F32).gather(), 1, 256), "'pto.tgather' .*expected 0 to 255, found 256"),
    "negative": (lambda: with_index(Maker(F16).gather(index=I16), 1, -1), "'pto.tgather' .*found -1"),
    "unsigned": (lambda: with_index(Maker(I8).gather(index=U32), 1, 2**32 - 2), "'pto.tgather' .*found 4294967294"),
    "64 bits": (lambda: with_index(Maker(F32).gather(index=I64), 1, 2**32 + 1), "'pto.tgather' .* 4294967297"),
    "in a scalar loop": (lambda: with_index(Maker(U64).gather(index=I64), 1, -(2**40)), f"found {-(2**40)}"),
    "scattered": (lambda: with_index(Maker(F32).scatter(), 1, 96), "'pto.tscatter' .*expected 0 to 95, found 96"),
    "that 16 bits would wrap": (lambda: with_index(Maker(U8).scatter(), 1, 65537), "'pto.tscatter' .*found 65537"),
    "checked": (lambda: with_index(Maker(I64).check_indices(I32), 0, 100), "expected 0 to 99, found 100"),
    "an offset": (lambda: Maker(F32, is_dynamic=True).insert(2, 47), "'pto.tinsert' .*expected 0 to 46, found 47"),
}


@EVERYWHERE
@pytest.mark.parametrize("name", BAD)
def test_an_index_out_of_range_is_named(name, target, arch):
    case = BAD[name][0]()
    with pytest.raises(ptoc.PtoError, match=rf":\d+:\d+: error: .*{BAD[name][1]}\n"):
        case.run(ptoc.compile(case.text, target, arch))


@on_both_archs
def test_a_chip_touches_no_other_memory_for_it(arch):
    """The host model stops at an access outside a tensor."""
    chosen = [make() for make, _ in BAD.values()]
    for case, kernel in zip(chosen, on_host_model([scheduled(case.text, arch) for case in chosen], arch), strict=True):
        assert case.run(kernel)[0].tobytes() == case.operands[0].values.tobytes()


@EVERYWHERE
def test_what_lies_between_the_rows_of_a_subview_is_out_of_range(target, arch):
    body = """
      %whole = pto.alloc_tile : !T<2x16xi32>
      %indices = pto.alloc_tile : !T<1x8xi32>
      load %whole, %x
      load %indices, %at
      %left = pto.subview %whole[%c0, %c0] sizes [2, 8] : !T<2x16xi32> -> !T<2x8xi32>
      tgather %left, %indices {reported_as = "lookup"} -> %indices
      store %indices, %at"""
    kernel = ptoc.compile(function("%x: !pto.ptr<i32>, %at: !pto.ptr<i32>", body), target, arch)
    kernel(x := np.arange(32, dtype=np.int32) * 3, at := np.array([23, 0, 7, 16, 1, 1, 20, 2], np.int32))
    assert at.tolist() == [69, 0, 21, 48, 3, 3, 60, 6]
    with pytest.raises(ptoc.PtoError, match="'lookup' is given an index that is out of range: 8\n"):
        kernel(x, np.array([0, 1, 8, 2, 3, 4, 5, 6], np.int32))


@EVERYWHERE
def test_in_place(target, arch):
    body = """
      %a = pto.alloc_tile : !T<16x16xi32>
      load %a, %x
      ttrans %a -> %a
      tscatter %a, %a -> %a
      store %a, %y"""
    x, y = np.random.default_rng(0).integers(0, 256, (2, 256), np.int32)
    ptoc.compile(function("%x: !pto.ptr<i32>, %y: !pto.ptr<i32>", body), target, arch)(x, y)
    assert y.tolist() == [n * (n in x) for n in range(256)]


@EVERYWHERE
def test_constant_valid_shapes_that_the_types_leave_open(target, arch):
    body = """
      %a = pto.alloc_tile valid_row = %c16 valid_col = %c32 : !T<16x32xi32, valid=?x?>
      %odd = pto.alloc_tile valid_row = %c16 valid_col = %c16 : !T<16x16xi32, valid=?x?>
      %d = pto.alloc_tile valid_row = %c16 valid_col = %c16 : !T<16x16xi32, valid=?x?>
      load %a, %x
      tgather %a {maskPattern = #pto.mask_pattern<P1010>} -> %odd
      ttrans %odd -> %d
      store %d, %y"""
    x, y = np.arange(512, dtype=np.int32).reshape(16, 32), np.zeros((16, 16), np.int32)
    ptoc.compile(function("%x: !pto.ptr<i32>, %y: !pto.ptr<i32>", body), target, arch)(x, y)
    np.testing.assert_array_equal(y, x[:, 1::2].T)


FLAGGED = function(
    "%x: !pto.ptr<ui32>, %start: i32",
    """
      %d = pto.alloc_tile : !T<1x64xui32>
      %from = builtin.unrealized_conversion_cast %start : i32 to ui32
      tci %from {descending = true} -> %d
      store %d, %x
      pto.cmo.cacheinvalid %x single_cache_line : !pto.ptr<ui32>
      pto.cmo.cacheinvalid all #pto.address_space<gm>
      pto.fence.barrier_all #pto.fence_scope<gm>""",
)


@EVERYWHERE
def test_an_unsigned_start_wraps_and_fences_change_nothing(target, arch):
    ptoc.compile(FLAGGED, target, arch)(x := np.zeros(64, np.uint32), 2)
    assert x.tolist() == [(2 - j) % 2**32 for j in range(64)]


@on_both_archs
def test_caches_and_fences_reach_the_source(arch):
    source = emit(parse(FLAGGED), "ascendc", arch)
    assert "SINGLE_CACHE_LINE" in source
    assert "ENTIRE_DATA_CACHE" in source
    assert "PipeBarrier<PIPE_ALL>();\n    DataSyncBarrier<MemDsbT::DDR>();" in source
    assert re.search(
        r"(?s)Cache\(x, false\);.*InvalidateCache\(nullptr, true\);.*Fence\(\);", emit(parse(FLAGGED), "pto-isa", arch)
    )
    (kernel,) = on_host_model([scheduled(FLAGGED, arch)], arch)
    kernel(x := np.zeros(64, np.uint32), 100)
    assert x.tolist() == list(range(100, 36, -1))


@on_both_archs
@pytest.mark.parametrize("element", [F32, F16, I8])
def test_the_scalar_pipe_takes_no_step_for_each_element(element, arch):
    make = Maker(element)
    patterns = [make.pattern("P1010", axis, gathers, (3, 64), (3, 60)) for axis in (0, 1) for gathers in (True, False)]
    for case in (make.gather(index=I64), make.scatter(), make.transpose(), *patterns):
        spans = ptoc.compile(case.text, "sim", arch).profile(*case.arguments()).spans
        assert sum(isinstance(span.op, pto.ScalarAccessOp) for span in spans) <= 8, case.name
