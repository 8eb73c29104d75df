"""Hand-written loops on the cpu target, for the host and for the baseline of its architecture."""

import ctypes
import mmap
from collections.abc import Callable
from functools import cache

import ml_dtypes
import numpy as np
import pytest

from ptoc.dialects.parsing import parse
from ptoc.lowering.loops import llvm
from ptoc.runtime.cpu import Machine, NativeExecutor

HOST = Machine.host()
BASELINE = Machine(HOST.triple)
WITHOUT_AVX512 = Machine(HOST.triple, "", HOST.features.replace("+avx512", "-avx512").replace("+avx10", "-avx10"))
on_host_and_baseline = pytest.mark.parametrize("machine", [HOST, BASELINE], ids=["host", "baseline"])

DTYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64, "i1": np.bool_} | {
    f"i{bits}": np.dtype(f"int{bits}").type for bits in (8, 16, 32, 64)
}


def entry(parameters: str, body: str, status: str = "%ok") -> str:
    """An entry called `k`, with some constants in scope."""
    return f"""
    func.func @k({parameters}, %block: index, %blocks: index) -> i32 attributes {{pto.signature}} {{
      %ok = arith.constant 0 : i32
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      {body}
      func.return {status} : i32
    }}"""


def parallel(body: str, stop: str = "%n", start: str = "%c0", step: str = "%c1") -> str:
    """A parallel loop over `%i`."""
    return f"""
    "scf.parallel"({start}, {stop}, {step}) <{{operandSegmentSizes = array<i32: 1, 1, 1, 0>}}> ({{
    ^bb0(%i: index):
      {body}
      scf.reduce
    }}) : (index, index, index) -> ()"""


def map_text(body: str, inputs: tuple[str, ...], result: str) -> str:
    """An entry that stores `%r`, which `body` computes from the elements `%a`, `%b` and `%c`."""
    named = list(zip("abc", inputs, strict=False))
    parameters = "".join(f"%{name}s: memref<?x{type}>, " for name, type in named)
    loads = "".join(f"%{name} = memref.load %{name}s[%i] : memref<?x{type}>\n" for name, type in named)
    loop = parallel(f"{loads}{body}\nmemref.store %r, %out[%i] : memref<?x{result}>")
    return entry(f"{parameters}%out: memref<?x{result}>, %n: index", loop)


def object_code(text: str, machine: Machine) -> bytes:
    module = parse(text, "loops.mlir")
    return machine.compile(llvm.emit(module, machine.triple, machine.features))


@cache
def kernel(text: str, machine: Machine = HOST) -> Callable[..., None]:
    executor = NativeExecutor(object_code(text, machine))
    return lambda *arguments, blocks=1: executor.run(["k"], arguments, blocks)


def mapped(body: str, inputs: tuple[str, ...], result: str, machine: Machine, *arrays: np.ndarray) -> np.ndarray:
    out = np.empty(len(arrays[0]), DTYPES[result])
    kernel(map_text(body, inputs, result), machine)(*arrays, out, len(out))
    return out


def before_a_guard_page(values: np.ndarray) -> np.ndarray:
    """A copy of a flat array. Touching the memory that follows it stops the process."""
    room = values.nbytes + -values.nbytes % mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, room + mmap.PAGESIZE), np.uint8)
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(pages.ctypes.data + room), mmap.PAGESIZE, 0) == 0
    copy = pages[room - values.nbytes : room].view(values.dtype)
    copy[:] = values
    return copy


def assert_same(actual: np.ndarray, expected: np.ndarray) -> None:
    """Equal bits, except that any NaN matches any other."""
    assert actual.dtype == expected.dtype
    bits = f"u{actual.itemsize}"
    with np.errstate(invalid="ignore"):
        wrong = (actual.view(bits) != expected.view(bits)) & ~((actual != actual) & (expected != expected))
    assert not wrong.any(), f"at {np.flatnonzero(wrong)[:5]}: {actual[wrong][:5]} instead of {expected[wrong][:5]}"
