"""What MLIR 20 and 21 print, and MLIR 19 cannot read."""

import numpy as np
import pytest

import ptoc
from ptoc.embedding import parse, to_text
from support.foreign.case import Case, whole
from support.mlir_text import function, generic, named

X, M = "[4x6xf32]", "memref<4x6xf32>"
MAPS = "indexing_maps = [" + ", ".join(f"affine_map<(m, n, k) -> ({x})>" for x in ("m, k", "n, k", "m, n")) + "]"
GRAM = "%z = arith.constant dense<0.5> : [4x4xf32]; %r = "
INDICES = "%i = linalg.index 0 : index; %j = linalg.index 1 : index"


def of_x(result, formula, *lines):
    return Case(function(f"%x: {X}", result, *lines, "%r"), [whole(4, 6) + 9], formula)


def looked_up(formula, subscripts):
    body = f"{INDICES}; {subscripts}; %v = tensor.extract %x[%u, %w] : {X}; %v"
    return of_x(X, formula, "%r = " + generic("i, j", {}, {"%x": X}, body))


CASES = {
    **{
        name: of_x(
            "[4x4xf32]",
            lambda x: x @ x.T + 0.5,
            GRAM + named(f"{name} {MAPS}", {"%x": X, "%x ": X}, {"%z": "[4x4xf32]"}),
        )
        for name in ("matmul", "contract")
    },
    "to_buffer": of_x(
        X,
        lambda x: x,
        f"%m = bufferization.to_buffer %x read_only : {X} to {M}; %r = bufferization.to_tensor %m : {M} to {X}",
    ),
    "a flat index": looked_up(
        lambda x: x.reshape(6, 4).T,
        "%n = affine.linearize_index disjoint [%j, %i] by (6, 4) : index;"
        "%u, %w = affine.delinearize_index %n into (6) : index, index",
    ),
    "a map with a symbol for a divisor": looked_up(
        lambda x: x[[0, 1, 2, 0]],
        "%u = affine.apply affine_map<(d0)[s0] -> (d0 mod s0)>(%i)[%c3]; %w = arith.addi %j, %c0 : index",
    ),
    "a rounding mode": of_x(
        "[4x6xf16]",
        lambda x: np.nextafter((x * 1024).astype("f2"), np.float16(np.inf)),
        f"%k = arith.constant dense<1024.0> : {X}; %e = arith.constant dense<0.5> : {X}",
        f"%m = arith.mulf %x, %k : {X}; %s = arith.addf %m, %e : {X}",
        f"%r = arith.truncf %s upward : {X} to [4x6xf16]",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_values(name):
    case = CASES[name]
    case.compare(case.results_of(ptoc.compile(to_text(parse(case.text)), "interp")), case.expected())


def test_locations_resources_and_other_dialects():
    text = """
    #place = loc("model.py":3:4 to 5:6)
    module attributes {host.target = #host.chip<cores = [1, 2]>} {
      host.table private @names = ["a", "b"] loc(#place)
      func.func @f(%x: tensor<2xf32> {host.role = #host.role<input>} loc("x")) -> tensor<2xf32> {
        %w = arith.constant dense_resource<weights> : tensor<2xf32> loc(fused<"cse">[#place, #later])
        %r = arith.mulf %x, %w fastmath<nnan> : tensor<2xf32> loc("model.py":7:1 to :9)
        return %r : tensor<2xf32>
      }
    }
    #later = loc(callsite("f"(#place) at #place))
    {-# dialect_resources: { builtin: { weights: "0x040000000000000000000080" } } #-}"""
    assert 'host.table private @names = ["a", "b"]' in to_text(parse(text))
    ptoc.compile(to_text(parse(text)))(np.ones(2, np.float32), out := np.ones(2, np.float32))
    assert out.tobytes() == np.float32([0.0, -0.0]).tobytes()
