"""The names and flags that users rely on. One may be added here; removing one breaks somebody's code."""

import inspect
import re
from importlib.metadata import entry_points

import pytest

import ptoc
import ptoc.embedding
from ptoc.driver import TARGETS, Kernel
from ptoc.runtime.simulator import Profile
from ptoc.tools import opt, run
from ptoc.tools.universe import UNIVERSE

PTOC = """
    CAST_CEIL CAST_FLOOR CAST_NONE CAST_ODD CAST_RINT CAST_ROUND CAST_TRUNC CachePolicy CastMode DT_BF16 DT_BOOL DT_FP16
    DT_FP32 DT_INT16 DT_INT32 DT_INT64 DT_INT8 DT_UINT16 DT_UINT32 DT_UINT64 DT_UINT8 DYN DYNAMIC DataType Element
    HazardError JitKernel PrecisionType PtoError RunMode STATIC SaturationMode StatusType SymbolicScalar Tensor
    TileOpFormat abs acos acosh add amax amin arange asin asinh assemble atan atan2 atanh axpy_ bitwise_and
    bitwise_left_shift bitwise_not bitwise_or bitwise_right_shift bitwise_xor bytes_of cast cbrt ceil ceil_div ceildiv
    clip clone compile concat cond copysign cos cosh div dynamic element eq erf erfc exp exp2 expand_clone
    expand_exp_dif expm1 floor floor_div fmod from_torch full function gcd ge gelu get_codegen_options
    get_cube_tile_shapes get_debug_options get_host_options get_pass_options get_runtime_options get_vec_tile_shapes
    get_verify_options greater gt hypot is_loop_begin is_loop_end isfinite isnan jit le log log10 log1p log2 logical_and
    logical_not logical_or logical_xor loop loop_unroll lrelu lt max maximum mean min minimum mul mul_no_nan ne neg ones
    options permute pow prelu prod reciprocal relu remainder reset_options reshape rms_norm round rsqrt
    set_codegen_options set_cube_tile_shapes set_debug_options set_host_options set_matrix_size set_options
    set_pass_options set_print_options set_runtime_options set_semantic_label set_vec_tile_shapes set_verify_options
    sigmoid sign signbit silu sin sinh softmax sqrt squeeze sub sum symbolic_scalar tan tanh tensor transpose trunc
    unsqueeze var view where zeros
"""
EMBEDDING = """
    Arch ElementType PtrType Stage TileBuilder emit from_upstream lower new_context parse read register_dialects
    stage_of to_text to_upstream verify
"""
REGISTERED = """
    ascendc pto pto-ascendc pto-convert-linalg pto-convert-to-ascendc pto-convert-to-loops pto-double-buffer
    pto-fit-to-isa pto-guard-divisions pto-inline-calls pto-inline-tile-calls pto-insert-sync pto-isa pto-legalise
    pto-llvm pto-lower-to-ascend pto-lower-to-loops pto-lower-to-tiles pto-plan-memory pto-renew-carried-tiles
    pto-schedule pto-sink-tiles pto-tidy-ascendc pto-tile-tensors pto_tensor
"""
FLAGS = {
    opt: """
        --lower-to-tiles --lower-to-loops --schedule --lower-to-ascend --enable-insert-sync --arch --pto-arch
        --pto-level --emit -o --output-file -p --passes -t --target -f --frontend --disable-verify
        --allow-unregistered-dialect --no-implicit-module --print-between-passes --time-passes --verify-diagnostics
        --parsing-diagnostics --split-input-file --print-op-generic --print-no-properties --print-debuginfo
        --syntax-highlight --shrink -v --version -h --help""",
    run: "--target --arch --pto-arch --entry --blocks -o --profile --strict --self-test --version -h --help",
}


@pytest.mark.parametrize(("module", "names"), [(ptoc, PTOC), (ptoc.embedding, EMBEDDING)], ids=["ptoc", "embedding"])
def test_exports(module, names):
    assert sorted(module.__all__) == sorted(names.split())
    assert [name for name in module.__all__ if not hasattr(module, name)] == []


def test_what_is_registered_with_xdsl():
    assert sorted([*UNIVERSE.all_dialects, *UNIVERSE.all_passes, *UNIVERSE.all_targets]) == sorted(REGISTERED.split())


@pytest.mark.parametrize("tool", FLAGS, ids=["pto-opt", "pto-run"])
def test_flags(tool, capsys):
    with pytest.raises(SystemExit):
        tool.main(["--help"])
    listed = re.findall(r"^  (-\S+(?: \S+)?, -\S+|-\S+)", capsys.readouterr().out, re.MULTILINE)
    assert set(re.findall(r"(?<!\S)-[\w-]+", " ".join(listed))) == set(FLAGS[tool].split())


def test_commands_and_targets():
    commands = {each.name for each in entry_points(group="console_scripts") if each.module.startswith("ptoc.")}
    assert (commands, TARGETS) == ({"pto-opt", "pto-run"}, ("cpu", "interp", "sim", "npu"))


def test_kernels_and_profiles():
    members = {
        ptoc.JitKernel: "on emit profile",
        Kernel: "name parameters profile",
        Profile: "cycles pipe_cycles bytes_loaded bytes_stored save",
        ptoc.embedding.TileBuilder: "kernel block_index block_count view tile load store compute loop when",
    }
    for owner, names in members.items():
        assert set(names.split()) <= {*dir(owner), *inspect.get_annotations(owner)}
    assert list(inspect.signature(ptoc.compile).parameters) == ["source", "target", "arch", "entry", "strict"]
    assert issubclass(ptoc.HazardError, ptoc.PtoError)
