"""Upstream MLIR compiles and runs the same text as ptoc, and gives the same values."""

import ctypes
import sys
from pathlib import Path

import pytest
from mlir import ir
from mlir.dialects.transform import interpreter
from mlir.execution_engine import ExecutionEngine
from mlir.passmanager import PassManager
from mlir.runtime import get_ranked_memref_descriptor

import ptoc
from support.foreign import CASES

TO_BUFFERS = """builtin.module(
    convert-elementwise-to-linalg, empty-tensor-to-alloc-tensor,
    one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops},
    convert-bufferization-to-memref)"""
TO_LLVM = """builtin.module(
    scf-forall-to-for, convert-linalg-to-loops, expand-strided-metadata, lower-affine,
    func.func(llvm-request-c-wrappers), convert-scf-to-cf, convert-math-to-llvm, convert-arith-to-llvm,
    convert-index-to-llvm, finalize-memref-to-llvm, convert-func-to-llvm, convert-cf-to-llvm,
    reconcile-unrealized-casts)"""
DECOMPOSITIONS = """
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %softmax = transform.structured.match ops{["linalg.softmax"]} in %root : (!transform.any_op) -> !transform.any_op
    %parts = transform.structured.decompose_interface %softmax : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %root { transform.apply_patterns.tensor.decompose_concat } : !transform.any_op
    transform.yield
  }
}"""
"""Upstream has no pass for these two ops."""


def caller_of(signature):
    """A function that takes what ptoc's kernel takes: a memref for each tensor, and then one for each result."""

    def buffer(type):
        return str(type).replace("tensor", "memref") if ir.ShapedType.isinstance(type) else f"memref<{type}>"

    inputs, results, lines = signature.inputs, signature.results, []
    parameters = [f"%a{n}: {str(type).replace('tensor', 'memref')}" for n, type in enumerate(inputs)]
    parameters += (f"%o{n}: {buffer(type)}" for n, type in enumerate(results))
    arguments = [f"%t{n}" if "tensor" in str(type) else f"%a{n}" for n, type in enumerate(inputs)]
    for n, type in enumerate(inputs):
        lines += [f"%t{n} = bufferization.to_tensor %a{n} restrict : {buffer(type)}"] * ("tensor" in str(type))
    lines.append(f"{f'%r:{len(results)} = ' * bool(results)}call @f({', '.join(arguments)}) : {signature}")
    for n, type in enumerate(results):
        lines.append(
            f"bufferization.materialize_in_destination %r#{n} in writable %o{n} : ({type}, {buffer(type)}) -> ()"
            if "tensor" in str(type)
            else f"memref.store %r#{n}, %o{n}[] : {buffer(type)}"
        )
    return "\n".join([f"func.func @caller({', '.join(parameters)}) {{", *lines, "return }"])


def upstream_kernel(text):
    alone = ir.Module.parse(text)
    type = ir.FunctionType(ir.TypeAttr(list(alone.body.operations)[-1].attributes["function_type"]).value)
    module, script = ir.Module.parse(text + caller_of(type)), ir.Module.parse(DECOMPOSITIONS)
    interpreter.apply_named_sequence(module, script.body.operations[0], script)
    # Bufferization refuses a function with two returns.
    for passes in (TO_BUFFERS, TO_LLVM) if "tensor" in text else (TO_LLVM,):
        PassManager.parse(" ".join(passes.split())).run(module.operation)
    libraries = Path(sys.prefix, "lib").glob("libmlir_c_runner_utils.so.*")
    engine = ExecutionEngine(module, shared_libs=[str(next(libraries))])
    scalars = {"index": ctypes.c_int64, "i32": ctypes.c_int32, "f32": ctypes.c_float}
    types = [*map(str, type.inputs), *[""] * len(type.results)]

    def kernel(*arguments):
        values = [
            scalars[type](x)
            if type in scalars
            else ctypes.pointer(get_ranked_memref_descriptor(x.view(f"i{x.itemsize}")))
            for x, type in zip(arguments, types, strict=True)
        ]
        engine.invoke("caller", *map(ctypes.pointer, values))

    return kernel


# MLIR 19 takes a linalg op without outputs for dead, whatever its body stores.
@pytest.mark.parametrize("name", [name for name in CASES if name != "buffers: a masked scatter"])
def test_the_same_values(name):
    case = CASES[name]
    with ir.Context(), ir.Location.unknown():
        theirs = case.results_of(upstream_kernel(case.text))
        case.compare(case.results_of(ptoc.compile(case.text)), theirs)
        case.compare(case.results_of(ptoc.compile(str(ir.Module.parse(case.text)), "interp")), theirs)
        case.compare(case.results_of(ptoc.compile(ir.Module.parse(case.text), "interp")), theirs)
