"""ptoc with upstream MLIR's Python bindings. test_upstream.py runs this file."""

import ctypes
import re

import numpy as np
import pytest
from mlir import ir
from mlir.dialects import arith, func, linalg, math, tensor
from mlir.execution_engine import ExecutionEngine
from mlir.passmanager import PassManager
from mlir.runtime import get_ranked_memref_descriptor

import ptoc
from ptoc.driver import Target
from ptoc.driver.binding import bind
from ptoc.driver.entries import choose_entry, interface_of
from ptoc.embedding import emit, from_upstream, lower, parse, to_text, to_upstream
from support.aliased_tile_programs import ARRAY_TILES, Program
from support.handle_programs import ELEMENTS, PROGRAMS
from support.host_model.runner import load
from support.instruction_cases import instruction_cases

TO_LLVM = """builtin.module(
    func.func(llvm-request-c-wrappers, arith-expand), convert-scf-to-cf, expand-strided-metadata, convert-math-to-llvm,
    convert-arith-to-llvm, convert-index-to-llvm, finalize-memref-to-llvm, convert-func-to-llvm, convert-cf-to-llvm,
    reconcile-unrealized-casts)"""


@pytest.fixture(autouse=True)
def context():
    with ir.Context() as current, ir.Location.unknown():
        yield current


def built_with_the_bindings():
    """floor(x * row) + x"""
    module, f32 = ir.Module.create(), ir.F32Type.get()
    matrix, vector = ir.RankedTensorType.get([37, 50], f32), ir.RankedTensorType.get([50], f32)
    both, last = ir.AffineMap.get_identity(2), ir.AffineMap.get(2, 0, [ir.AffineDimExpr.get(1)])
    with ir.InsertionPoint(module.body):

        @func.FuncOp.from_py_func(matrix, vector)
        def kernel(x, row):
            empty = tensor.EmptyOp([37, 50], f32).result
            maps = ir.ArrayAttr.get([ir.AffineMapAttr.get(each) for each in (both, last, both)])
            loops = ir.ArrayAttr.get([ir.Attribute.parse("#linalg.iterator_type<parallel>")] * 2)
            generic = linalg.GenericOp([matrix], [x, row], [empty], maps, loops)
            with ir.InsertionPoint(body := generic.regions[0].blocks.append(f32, f32, f32)):
                linalg.YieldOp([math.FloorOp(arith.MulFOp(*list(body.arguments)[:2])).result])
            return linalg.elemwise_binary(generic.result, x, outs=[empty], fun=linalg.BinaryFn.add)

    module.operation.verify()
    return module


def run_upstream(module, arguments, blocks=1):
    """Lowers to loops, which upstream parses, verifies, compiles and runs."""
    entry = choose_entry(module, None)
    loops = to_upstream(lower(module, "loops"))
    assert loops.operation.verify()
    assert ir.Module.parse(to_text(module)).operation.verify(), "what --lower-to-loops prints"
    PassManager.parse(" ".join(TO_LLVM.split())).run(loops.operation)
    engine, interface = ExecutionEngine(loops), interface_of(module, entry)
    values = [
        ctypes.pointer(get_ranked_memref_descriptor(each.view(f"i{each.itemsize}")))
        if isinstance(each, np.ndarray)
        else ctypes.c_int64(each)
        for each in bind(interface, Target("cpu"), arguments).flat_arguments(interface)
    ]
    for stage in interface.program.stages:
        for block in range(blocks):
            status = ctypes.c_int32(-1)
            engine.invoke(stage, *map(ctypes.pointer, [*values, ctypes.c_int64(block), ctypes.c_int64(blocks), status]))
            assert status.value == 0


def assert_same_values(module, *arguments, blocks=1):
    ours = [each.copy() if isinstance(each, np.ndarray) else each for each in arguments]
    ptoc.compile(module)(*ours, blocks=blocks)
    run_upstream(module, arguments, blocks)
    for found, expected in zip(arguments, ours, strict=True):
        np.testing.assert_array_equal(found, expected)


@pytest.fixture
def inputs():
    x = np.random.default_rng(0).normal(0, 9, (37, 50)).astype(np.float32)
    return x, x[0].copy(), np.zeros_like(x)


@pytest.mark.parametrize("target", ["cpu", "sim"])
def test_a_linalg_module_compiles_and_is_not_changed(target, inputs):
    module, (x, row, out) = built_with_the_bindings(), inputs
    before = str(module)
    ptoc.compile(module, target)(x, row, out)
    np.testing.assert_array_equal(out, np.floor(x * row) + x)
    assert str(module) == before


def test_it_becomes_ascend_c(inputs):
    x, row, out = inputs
    (library,) = load([emit(from_upstream(built_with_the_bindings()), "ascendc")], "a3")
    library.launch("kernel", [x, row, out], blocks=2)
    np.testing.assert_array_equal(out, np.floor(x * row) + x)


def test_its_loops_go_back(inputs):
    assert_same_values(from_upstream(built_with_the_bindings()), *inputs, blocks=3)


def test_named_ops_and_infinite_constants():
    module = ir.Module.parse("""
    func.func @f(%x: tensor<3xf32>, %half: tensor<3xf16>) -> tensor<3xf32> {
      %floor = arith.constant dense<[0xFF800000, 1.0, 0x7F800000]> : tensor<3xf32>
      %wide = linalg.copy ins(%half : tensor<3xf16>) outs(%x : tensor<3xf32>) -> tensor<3xf32>
      %a = linalg.div ins(%x, %wide : tensor<3xf32>, tensor<3xf32>) outs(%x : tensor<3xf32>) -> tensor<3xf32>
      %b = linalg.map { arith.maximumf } ins(%a, %floor : tensor<3xf32>, tensor<3xf32>) outs(%x : tensor<3xf32>)
      return %b : tensor<3xf32>
    }""")
    ptoc.compile(module)(np.float32([-6, -6, 6]), np.float16([2, 2, 2]), out := np.zeros(3, np.float32))
    np.testing.assert_array_equal(out, [-3, 1, np.inf])


def test_an_error_is_at_the_line_that_the_module_came_from(tmp_path):
    (path := tmp_path / "model.py").write_text("x = 1\ny = popcount(x)\n")
    module = ir.Module.parse(f"""
    func.func @f(%x: tensor<3xi32>) -> tensor<3xi32> {{
      %y = math.ctpop %x : tensor<3xi32> loc("{path}":2:5)
      return %y : tensor<3xi32>
    }}""")
    with pytest.raises(ptoc.PtoError, match=rf"{re.escape(str(path))}:2:5: error: math.ctpop.*\ny = popcount"):
        ptoc.compile(module)


def test_tile_ir_passes_through_as_unregistered_ops(context):
    text = PROGRAMS["operands with different pitches"]
    with pytest.raises(ptoc.PtoError, match="upstream MLIR refuses this module"):
        to_upstream(parse(text))
    context.allow_unregistered_dialects = True
    assert "pto.tsub" in to_text(from_upstream(to_upstream(parse(text))))


@pytest.mark.parametrize("name", PROGRAMS)
def test_loops_of_tile_programs(name):
    x, y = np.random.default_rng(0).integers(-99, 99, (2, ELEMENTS)).astype(np.float32)
    assert_same_values(parse(PROGRAMS[name]), x, y, 3)


@pytest.mark.parametrize("seed", range(10))
def test_loops_of_random_programs(seed):
    x, y = np.random.default_rng(seed).integers(-1000, 1000, (2, 64 * ARRAY_TILES), np.int32)
    assert_same_values(parse(Program(seed).text), x, y, 5, 7)


@pytest.mark.parametrize(
    "case", {case.instruction: case for case in instruction_cases("a5")}.values(), ids=lambda c: c.name
)
def test_loops_of_every_instruction(case):
    assert_same_values(case.module, *case.fresh_arguments())


@pytest.mark.parametrize("name", ["softmax", "gelu", "sin", "tanh", "log", "pow", "remainder"])
def test_loops_of_python_kernels(name):
    @ptoc.jit
    def kernel(x, out):
        out[:] = getattr(ptoc, name)(x, *{"softmax": [1], "pow": [x], "remainder": [0.3]}.get(name, []))

    x, out = np.random.default_rng(0).normal(size=(2, 19, 70)).astype(np.float32)
    module = parse(kernel.emit(x, out, to="tensor"))
    ptoc.compile(module)(x, ours := np.zeros_like(out))
    run_upstream(module, [x, out], blocks=2)
    # Native code may sum in another order, and fuses the steps of a polynomial.
    np.testing.assert_allclose(out, ours, rtol=8 * np.finfo(np.float32).eps)
