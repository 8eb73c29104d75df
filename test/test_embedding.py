"""ptoc as the back end of another compiler."""

import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from xdsl.context import Context
from xdsl.dialects.builtin import Builtin, IndexType, ModuleOp
from xdsl.parser import Parser

import ptoc
from ptoc.dialects import pto
from ptoc.embedding import ElementType, PtrType, TileBuilder, emit, lower, parse, register_dialects, to_text, verify
from support.cann.kernels import ADD, ones_and_zeros

EXAMPLE = Path(__file__).parents[1] / "examples" / "expression_compiler.py"
HOST = """
"host.global"() {sym_name = "table"} : () -> ()
func.func @host(%a: memref<4xf64>, %n: i32) -> i32 {
  %quotient = arith.divsi %n, %n : i32
  %r = "host.call"(%a, %quotient) : (memref<4xf64>, i32) -> i32
  return %r : i32
}
func.func @could_be_a_kernel(%n: i32) {
  %unused = arith.divsi %n, %n : i32
  return
}
"""


def scaling():
    module = ModuleOp([])
    b = TileBuilder.kernel(module, "scale", x=PtrType(ElementType.F32), n=IndexType())
    x, n = b.parameters
    view = b.view(x, [n])
    with b.loop(b.mul(b.block_index(), 64), n, b.mul(b.block_count(), 64)) as start:
        tile = b.tile(ElementType.F32, (1, 64), valid=(1, b.minimum(b.sub(n, start), 64)))
        b.store(b.compute(pto.TMulSOp, [b.load(tile, view, [start]), 3], tile), view, [start])
    return module


@pytest.mark.parametrize("target", ["cpu", "sim"])
def test_a_built_module_runs_and_is_not_changed(target):
    module, x = scaling(), np.arange(300, dtype=np.float32)
    before = to_text(module)
    ptoc.compile(module, target)(x, 290, blocks=2)
    np.testing.assert_array_equal(x, np.arange(300) * np.where(np.arange(300) < 290, 3, 1))
    assert to_text(module) == before


@pytest.mark.parametrize("stage", ["tiles", "loops", "scheduled", "ascendc"])
@pytest.mark.parametrize("kernel", [ADD, to_text(scaling().body.block.first_op)], ids=["linalg", "tiles"])
def test_a_hosts_ops_are_left_alone_in_its_own_context(kernel, stage):
    context = Context(allow_unregistered=True)
    context.load_dialect(Builtin)
    module = Parser(register_dialects(context), HOST + kernel).parse_module()
    theirs = list(module.ops)[:3]
    before = [*map(to_text, theirs)]
    verify(lower(module, stage, context=context))
    assert [to_text(op) for op in module.ops if op in theirs] == before


@pytest.mark.parametrize("kind", ["llvm", "ascendc", "pto-isa"])
def test_a_hosts_functions_are_not_emitted(kind):
    source = emit(parse(HOST + ADD, context=register_dialects(Context(allow_unregistered=True))), kind)
    assert ("add" in source, "host" in source, "could_be_a_kernel" in source) == (True, False, False)


def test_threads_compile_at_once_and_leave_no_trace():
    limit, archs = sys.getrecursionlimit(), ["a3", "a5"] * 3
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda arch: emit(parse(ADD), "ascendc", arch), archs))
    assert found == [emit(parse(ADD), "ascendc", arch) for arch in archs[:2]] * 3
    assert sys.getrecursionlimit() == limit


def test_it_loads_neither_llvm_nor_the_front_end():
    script = f"""
import sys
from ptoc.embedding import emit, parse
emit(parse({ADD!r}), "ascendc")
print([name for name in ("llvmlite", "torch", "mlir", "ptoc.frontend", "dialects") if name in sys.modules])"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


def test_a_module_of_other_bindings_is_known_by_what_it_can_do():
    module = SimpleNamespace(operation=SimpleNamespace(get_asm=lambda **_: ADD))
    ptoc.compile(module)(*(arguments := ones_and_zeros(3)))
    np.testing.assert_array_equal(arguments[2], 2)


class TestExpressionCompiler:
    @pytest.mark.parametrize("target", ["cpu", "sim"])
    def test_values(self, target):
        evaluate = runpy.run_path(str(EXAMPLE))["compile_formula"]("-sqrt(abs(y)) / (x - 2.5) * x + 1", target)
        x, y = np.random.default_rng(0).normal(size=(2, 1000)).astype(np.float32)
        np.testing.assert_array_equal(evaluate(x=x, y=y), -np.sqrt(abs(y)) / (x - 2.5) * x + 1)

    def test_as_a_script(self, monkeypatch, capsys):
        monkeypatch.setattr("sys.argv", [str(EXAMPLE), "a * b"])
        runpy.run_path(str(EXAMPLE), run_name="__main__")
        printed = capsys.readouterr().out
        assert "launch_formula" in printed
        assert printed.endswith("// is [ 2.  6. 12.]\n")

    def test_it_stays_little(self):
        assert len(EXAMPLE.read_text().splitlines()) < 100
