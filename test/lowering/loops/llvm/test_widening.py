"""Parallel loops of every length, alignment and kind of access give what a scalar loop gives."""

import numpy as np
import pytest

from ptoc.dialects.parsing import parse
from ptoc.lowering.loops import llvm
from support.native import DTYPES, HOST, before_a_guard_page, entry, kernel, map_text, on_host_and_baseline, parallel

LENGTHS = [*range(42), 63, 64, 65, 511, 512, 513, 1000]
TYPES = pytest.mark.parametrize("type", ["i8", "i16", "i32", "i64"])


def strided_copy(type, load_stride, store_stride, count=None):
    """out[k + i * store_stride] = x[j + i * load_stride] + 1"""
    loop = parallel(f"""
        %one = arith.constant 1 : {type}
        %ls = arith.constant {load_stride} : index
        %ss = arith.constant {store_stride} : index
        %l = arith.muli %i, %ls : index
        %from = arith.addi %j, %l : index
        %s = arith.muli %ss, %i : index
        %to = arith.addi %s, %k : index
        %a = memref.load %x[%from] : memref<?x{type}>
        %r = arith.addi %a, %one : {type}
        memref.store %r, %out[%to] : memref<?x{type}>""")
    parameters = f"%x: memref<?x{type}>, %out: memref<?x{type}>, %j: index, %k: index"
    if count is None:
        return entry(f"{parameters}, %n: index", loop)
    return entry(f"{parameters}, %unused: index", f"%n = arith.constant {count} : index\n{loop}")


def check_copy(run, type, load_stride, store_stride, count):
    x = np.arange(8000).astype(DTYPES[type])
    out, steps, start = np.full(8000, -1, x.dtype), np.arange(count), 4000 + count % 13
    expected = out.copy()
    expected[start + steps * store_stride] = x[4000 + steps * load_stride] + 1
    run(x, out, 4000, start, count)
    np.testing.assert_array_equal(out, expected)


@on_host_and_baseline
@TYPES
@pytest.mark.parametrize("strides", [(1, 1), (0, 1), (-1, 3), (2, -1)], ids=str)
def test_any_length(strides, type, machine):
    for count in LENGTHS:
        check_copy(kernel(strided_copy(type, *strides), machine), type, *strides, count)


@pytest.mark.parametrize("count", [0, 1, 3, 8, 31, 32, 33, 70, 515])
@pytest.mark.parametrize("strides", [(1, 1), (-1, 3), (2, -1)], ids=str)
def test_constant_length(strides, count):
    check_copy(kernel(strided_copy("i16", *strides, count)), "i16", *strides, count)


@on_host_and_baseline
@TYPES
def test_nothing_is_read_past_the_end(type, machine):
    readable = before_a_guard_page(np.zeros(42, DTYPES[type]))
    for count in range(1, 42):
        out = np.zeros(count, readable.dtype)
        kernel(strided_copy(type, 1, 1), machine)(readable[-count:], out, 0, 0, count)
        assert (out == 1).all()


@on_host_and_baseline
def test_gather_and_scatter(machine):
    loop = parallel("""
        %p = memref.load %positions[%i] : memref<?xi32>
        %at = arith.index_cast %p : i32 to index
        %a = memref.load %x[%at] : memref<?xi32>
        %own = arith.index_cast %i : index to i32
        %r = arith.addi %a, %own : i32
        memref.store %r, %out[%at] : memref<?xi32>""")
    run = kernel(entry("%positions: memref<?xi32>, %x: memref<?xi32>, %out: memref<?xi32>, %n: index", loop), machine)
    positions, x = np.random.default_rng(0).permutation(1000).astype(np.int32), np.arange(1000, dtype=np.int32) * 1000
    for count in LENGTHS:
        out, expected = np.full((2, 1000), -1, np.int32)
        expected[positions[:count]] = x[positions[:count]] + np.arange(count)
        run(positions, x, out, count)
        np.testing.assert_array_equal(out, expected)


def test_start_and_step():
    loop = parallel(
        "%r = arith.index_cast %i : index to i32\nmemref.store %r, %out[%i] : memref<?xi32>", "%n", "%s", "%t"
    )
    run = kernel(entry("%out: memref<?xi32>, %s: index, %n: index, %t: index", loop))
    for start, stop, step in [(3, 200, 3), (5, 5, 1), (9, 2, 2), (1, 2, 7)]:
        out, expected = np.zeros((2, 200), np.int32)
        expected[start:stop:step] = range(start, stop, step)
        run(out, start, stop, step)
        np.testing.assert_array_equal(out, expected)


def reduction(type, combine, count=None):
    memref = f"memref<?x{type}>"
    body = f"""
        %n = {"arith.addi %count, %c0" if count is None else f"arith.constant {count}"} : index
        %init = memref.load %out[%c0] : {memref}
        %total = "scf.parallel"(%c0, %n, %c1, %init) <{{operandSegmentSizes = array<i32: 1, 1, 1, 1>}}> ({{
        ^bb0(%i: index):
          %v = memref.load %x[%i] : {memref}
          scf.reduce(%v : {type}) {{
          ^bb1(%a: {type}, %b: {type}):
            {combine} : {type}
            scf.reduce.return %r : {type}
          }}
        }}) : (index, index, index, {type}) -> {type}
        memref.store %total, %out[%c0] : {memref}"""
    return entry(f"%x: {memref}, %out: {memref}, %count: index", body)


@on_host_and_baseline
@pytest.mark.parametrize(
    ("type", "combine", "reference"),
    [
        ("f32", "%r = arith.addf %a, %b", np.add),
        ("f32", "%r = arith.maximumf %a, %b", np.maximum),
        ("f16", "%r = arith.minimumf %b, %a", np.minimum),
        ("i32", "%r = arith.muli %a, %b", np.multiply),
        ("i8", "%r = arith.maxsi %a, %b", np.maximum),
        ("i64", "%t = arith.addi %a, %b : i64\n%r = arith.ori %t, %t", np.add),
    ],
)
def test_reductions(type, combine, reference, machine):
    x = (np.random.default_rng(0).integers(-50, -1, 1000) | 1).astype(DTYPES[type])
    for count in LENGTHS:
        for known in [None, count] if count in (3, 41, 64) else [None]:
            out = np.array([-25], x.dtype)
            kernel(reduction(type, combine, known), machine)(x, out, count)
            assert out[0] == reference.reduce(x[:count], initial=-25, dtype=x.dtype)


def test_a_sum_does_not_depend_on_the_address():
    values, memory, sums = np.random.default_rng(0).normal(size=3000), np.zeros(3016, np.float32), set()
    for shift in range(16):
        memory[shift : shift + 3000], out = values, np.zeros(1, np.float32)
        kernel(reduction("f32", "%r = arith.addf %a, %b"))(memory[shift:], out, 3000)
        sums.add(out[0])
    assert len(sums) == 1


@on_host_and_baseline
def test_an_inner_loop_with_the_same_bounds_in_every_lane(machine):
    body = """
        %c5 = arith.constant 5 : index
        %r = scf.for %round = %c0 to %c5 step %c1 iter_args(%sum = %a) -> (i32) {
          %next = arith.muli %sum, %a : i32
          scf.yield %next : i32
        }"""
    text, x, out = map_text(body, ("i32",), "i32"), np.arange(45, dtype=np.int32), np.zeros(45, np.int32)
    kernel(text, machine)(x, out, 45)
    np.testing.assert_array_equal(out, x**6)
    assert "mul <16 x i32>" in llvm.emit(parse(text, "loops.mlir"))


def test_an_inner_loop_whose_bounds_differ():
    body = """
        %r = scf.for %round = %c0 to %i step %c1 iter_args(%sum = %a) -> (i32) {
          %next = arith.addi %sum, %a : i32
          scf.yield %next : i32
        }"""
    x, out = np.arange(45, dtype=np.int32), np.zeros(45, np.int32)
    kernel(map_text(body, ("i32",), "i32"))(x, out, 45)
    np.testing.assert_array_equal(out, x * (x + 1))


@on_host_and_baseline
@pytest.mark.parametrize("type", ["i8", "i32"])
def test_large_outputs_are_streamed(type, machine):
    assert "!nontemporal" in llvm.emit(parse(strided_copy(type, 1, 1), "loops.mlir"), HOST.triple, HOST.features)
    x = np.random.default_rng(0).integers(0, 100, (16 << 20) // 4 + 1000, np.int32).view(DTYPES[type])
    out = np.full(len(x) + 6, -1, x.dtype)
    kernel(strided_copy(type, 1, 1), machine)(x, out, 0, 3, len(x))
    assert np.array_equal(out[3:-3], x + 1)
    assert (out[:3] == -1).all() and (out[-3:] == -1).all()


@on_host_and_baseline
@TYPES
def test_a_streamed_run_of_any_length_is_written_once_and_whole(type, machine):
    run, size = kernel(strided_copy(type, 1, 1), machine), np.dtype(DTYPES[type]).itemsize
    generator, out = np.random.default_rng(0), np.empty((16 << 20) // size, DTYPES[type])
    x = generator.integers(0, 100, (1 << 19) // size).astype(out.dtype)
    around_pages = [4096 * pages // size + extra for pages in (1, 2, 3, 7, 8, 9, 32, 33) for extra in (-1, 0, 1, 70)]
    for count in [*around_pages, *map(int, generator.integers(0, len(x), 20))]:
        start, seen = count % 61, out[: len(x) + 4096]
        seen[:] = -1
        run(x, out, 0, start, count)
        assert np.array_equal(seen, np.pad(x[:count] + 1, (start, len(seen) - start - count), constant_values=-1))
