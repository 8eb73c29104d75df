"""bisheng compiles a file once for the device and once for the host. This is the second of those, with clang."""

import re
import subprocess

import ml_dtypes
import numpy as np
import pytest
from interop import vendor_headers

import ptoc
from ptoc.embedding import emit, parse
from support.host_model.build import rewrite_launches
from support.mixed_programs import CASES

# The vendor's own host code uses all of these, half and bfloat16_t included, with no header that defines them.
BUILT_IN = """
#include <cstdint>
#include <cstddef>
#include <type_traits>
#define __global__
#define __gm__
#define __ubuf__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define __fbuf__
#define __biasbuf__
#define __tf__
using half = _Float16;
using bfloat16_t = __bf16;
namespace host_model { template <typename Kernel> void Launch(const int64_t (&shape)[4], const Kernel& kernel) {} }
"""


def clang(source, *flags):
    command = ["clang++-19", "-std=c++17", "-w", f"-I{vendor_headers.pto_isa()}", *flags, "-xc++", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True)


def without_device_bodies(source):
    """The host pass reads only the signature of a device function, unless constants depend on it."""
    kept, position = [], 0
    while (start := source.find("[aicore]", position)) >= 0:
        end = re.compile(r"[{;]").search(source, start).start()
        kept += source[position:start], source[start + len("[aicore]") : end]
        position, depth = end, 0
        if source[end] == "{":
            for brace in re.compile("[{}]").finditer(source, end):
                if not (depth := depth + (1 if brace[0] == "{" else -1)):
                    break
            position = brace.end()
            kept.append(source[end:position] if "constexpr" in kept[-1] else "{}")
    return "".join([*kept, source[position:]])


def host_pass_errors(source):
    expanded = clang(BUILT_IN + rewrite_launches(source), "-E", "-P")
    assert expanded.returncode == 0, expanded.stderr
    return clang(without_device_bodies(expanded.stdout), "-fsyntax-only").stderr


@ptoc.jit
def scaled(x, y, out):
    out[:] = ptoc.cast(x, ptoc.DT_FP32) * ptoc.cast(y, ptoc.DT_FP32)


def with_both_halves(arch):
    arrays = (np.zeros((8, 100), dtype) for dtype in (np.float16, ml_dtypes.bfloat16, np.float32))
    return scaled.emit(*arrays, to="pto-isa", arch=arch)


@pytest.mark.parametrize("arch", ["a3", "a5"])
def test_a_kernel_of_both_half_types(arch):
    assert not host_pass_errors(with_both_halves(arch))


def test_device_functions_that_take_tiles_and_views():
    text = """
    func.func @fetch(%t: !pto.tile_buf<vec, 8x16xbf16>, %w: !pto.partition_tensor_view<8x16xbf16>) {
      pto.tload ins(%w : !pto.partition_tensor_view<8x16xbf16>) outs(%t : !pto.tile_buf<vec, 8x16xbf16>)
      return
    }"""
    assert not host_pass_errors(emit(parse(text), "pto-isa"))


@pytest.mark.parametrize("arch", ["a3", "a5"])
@pytest.mark.parametrize("name", ["attention", "syncall-vectors"])
def test_kernels_that_signal(name, arch):
    assert not host_pass_errors(emit(parse(CASES[name].make(arch).text), "pto-isa", arch))


def test_the_tile_types_need_their_own_header():
    source = with_both_halves("a3").replace("#include <pto/common/pto_tile.hpp>", "")
    assert "undeclared identifier 'DYNAMIC'" in host_pass_errors(source)
