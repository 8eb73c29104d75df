"""Our view of ACL, and the stand-in for it, held against the vendor's headers."""

import ctypes
import subprocess

import numpy as np
import pytest
from interop import vendor_headers

import ptoc
from ptoc.runtime.npu import acl
from support.cann.install import install
from support.cann.kernels import ADD, ones_and_zeros

_TRAITS = """
#include <acl/acl.h>
#include <acl/error_codes/rt_error_codes.h>
#include <type_traits>

// How ctypes has to pass a type: an integer by its size, and a pointer by what the callee may write through it.
template <typename T> constexpr int kPassedAs = std::is_integral_v<T> || std::is_enum_v<T> ? sizeof(T) : -1;
template <typename T> constexpr int kPassedAs<T*> = 100 + sizeof(T);
template <> constexpr int kPassedAs<void*> = 100;
template <> constexpr int kPassedAs<const void*> = 100;

template <int... passed> struct Signature {
    template <typename Result, typename... Parameters, typename = std::enable_if_t<
        std::is_same_v<Signature<kPassedAs<Result>, kPassedAs<Parameters>...>, Signature>>>
    static constexpr bool Fits(Result (*)(Parameters...)) { return true; }
};
"""


@pytest.fixture(scope="session")
def cann_root(tmp_path_factory):
    return install(tmp_path_factory.mktemp("stand in") / "cann", vendor_headers.acl())


def passed_as(ctype):
    if hasattr(ctype, "contents"):
        return 100 + ctypes.sizeof(ctype._type_)
    return {ctypes.c_void_p: 100, ctypes.c_char_p: 101}.get(ctype, ctypes.sizeof(ctype))


def compiler_errors(signatures, constants):
    lines = [f"static_assert({name} == {value});" for name, value in constants.items()]
    for name, types in signatures.items():
        lines.append(f"static_assert(Signature<{', '.join(str(passed_as(each)) for each in types)}>::Fits({name}));")
    command = ["g++", "-std=c++17", "-fsyntax-only", "-isystem", vendor_headers.acl(), "-xc++", "-"]
    return subprocess.run(command, input=_TRAITS + "\n".join(lines), capture_output=True, text=True).stderr


def test_signatures_and_constants():
    constants = {name: value for name, value in vars(acl).items() if name.startswith("ACL_")}
    assert len(constants) > 5
    assert compiler_errors(acl.SIGNATURES, constants) == ""


def test_a_wrong_signature_would_be_noticed():
    assert "no matching function" in compiler_errors({"aclrtFree": (ctypes.c_int, ctypes.c_int)}, {})


def test_a_kernel_runs_on_a_stand_in_built_against_the_real_headers(npu):
    ptoc.compile(ADD, "npu")(*(arguments := ones_and_zeros(5000)))
    np.testing.assert_array_equal(arguments[2], 2)
