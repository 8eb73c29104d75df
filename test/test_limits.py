"""Inputs at the limits of docs/limits.md compile and run, and those past them are refused before the work."""

import tracemalloc

import numpy as np
import pytest

import ptoc
from ptoc.dialects.limits import MAX_NESTING
from ptoc.dialects.parsing import parse
from ptoc.dialects.printing import to_text
from ptoc.lowering.pipelines import lower
from support.tile_text import function

on_host_targets = pytest.mark.parametrize("target", ["cpu", "interp", "sim"])

REGIONS = {
    "for": ("scf.for %iN = %c0 to %n step %c1 {", "}"),
    "if": ("scf.if %yes {", "}"),
    "else": ("scf.if %no {} else {", "}"),
}
PRELUDE = """%yes = arith.cmpi eq, %n, %c1 : index
%no = arith.cmpi ne, %n, %c1 : index
"""


def nested(kinds, body):
    regions = [REGIONS[kinds[level % len(kinds)]] for level in range(MAX_NESTING)]
    openings = (opening.replace("N", str(level)) for level, (opening, _) in enumerate(regions))
    return PRELUDE + "\n".join([*openings, body, *(closing for _, closing in regions)])


def nested_tiles(kinds):
    body = "load %t, %x\ntadd %t, %t -> %t\nstore %t, %x"
    return function("%x: !pto.ptr<f32>, %n: index", f"%t = pto.alloc_tile : !T<1x8xf32>\n{nested(kinds, body)}")


def nested_tensors(kinds):
    body = """%v = pto_tensor.load %x[0] sizes [8] : memref<8xf32> -> tensor<8xf32>
        %w = pto_tensor.add %v, %v : tensor<8xf32>, tensor<8xf32>
        pto_tensor.store %w, %x[0] sizes [8] : tensor<8xf32>, memref<8xf32>"""
    constants = "%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index"
    return f"func.func @k(%x: memref<8xf32>, %n: index) {{\n{constants}\n{nested(kinds, body)}\nreturn\n}}"


@on_host_targets
@pytest.mark.parametrize("level", [nested_tiles, nested_tensors])
@pytest.mark.parametrize("kinds", [["for"], ["if", "else"], ["for", "if"]], ids="-".join)
def test_regions_nested_to_the_limit_run_within_the_default_recursion_limit(target, level, kinds):
    x = np.ones(8, np.float32)
    ptoc.compile(level(kinds), target)(x, 1)
    assert x.tolist() == [2] * 8


def call_tree(depth, leaf="pto.tadds ins(%t, %one : !t, f32) outs(%t : !t)"):
    """Each function calls the one before it twice."""
    bodies = [leaf, *(f"func.call @f{level}(%t, %one) : (!t, f32) -> ()\n" * 2 for level in range(depth))]
    callees = "".join(
        f"func.func private @f{level}(%t: !t, %one: f32) {{\n{body}\nreturn\n}}\n" for level, body in enumerate(bodies)
    )
    body = f"""%t = pto.alloc_tile : !T<1x8xf32>
        load %t, %x
        func.call @f{depth}(%t, %one) : (!t, f32) -> ()
        store %t, %x"""
    entry = function("%x: !pto.ptr<f32>, %one: f32", body).replace("func.func", f"{callees}func.func")
    return f"!t = !pto.tile_buf<vec, 1x8xf32>\n{entry}"


@on_host_targets
def test_a_tree_of_calls_runs_or_is_refused_by_its_size(target):
    x = np.zeros(8, np.float32)
    ptoc.compile(call_tree(6), target)(x, 1)
    assert x.tolist() == [64] * 8
    for text in call_tree(17), call_tree(60, leaf=""):
        with pytest.raises(ptoc.PtoError, match="would add more than the limit of 10000 ops"):
            ptoc.compile(text, target)


def test_the_ops_that_a_linalg_kernel_inlines_count_too():
    steps = "".join(f"%v{n + 1} = arith.addf %v{n}, %v0 : !t\n" for n in range(100))
    calls = "".join(f"%v{n + 1} = func.call @step(%v{n}) : (!t) -> !t\n" for n in range(500))
    text = f"""!t = tensor<8xf32>
        func.func private @step(%v0: !t) -> !t {{ {steps} return %v100 : !t }}
        func.func @k(%v0: !t) -> !t {{ {calls} return %v500 : !t }}"""
    with pytest.raises(ptoc.PtoError, match="would add more than the limit of 10000 ops"):
        ptoc.compile(text, "interp")


def splat_sum(literal, elements, element="f32"):
    tensor = f"tensor<{elements}x{element}>"
    return f"""func.func @k(%x: {tensor}) -> {tensor} {{
      %c = arith.constant dense<{literal}> : {tensor}
      %r = arith.addf %x, %c : {tensor}
      return %r : {tensor}
    }}"""


@pytest.mark.parametrize("literal", ["-2.5", "0xC0200000", '"0x000020C0"', "// a comment\n -2.5"])
def test_a_splat_takes_no_memory_for_its_elements(literal):
    x, out = np.ones((2, 5000), np.float32)
    ptoc.compile(splat_sum(literal, 5000))(x, out)
    assert (out == -1.5).all()
    tracemalloc.start()
    text = to_text(parse(splat_sum(literal, 1 << 32)))
    ptoc.compile(text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert f"dense<-2.500000e+00> : tensor<{1 << 32}xf32>" in text
    assert peak < 16 << 20


def test_a_long_chain_of_ops_is_cut_into_loops_of_bounded_length():
    x, text = np.zeros(8, np.float32), call_tree(9)
    loops = to_text(lower(parse(text), "loops"))
    assert loops.count("scf.parallel") == 2
    ptoc.compile(loops, "interp")(x, 1)
    assert x.tolist() == [512] * 8
