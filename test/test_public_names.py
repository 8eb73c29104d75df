"""The names that the user docs show keep working. Nothing else is promised, so any other name may move or go."""

import inspect
import re
from importlib.metadata import entry_points

import numpy as np
import pytest

import ptoc
import ptoc.dialects.pto
import ptoc.embedding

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
OPS = """
    AddPtrOp AllocTileOp BarrierOp BarrierSyncOp BitcastOp GetBlockIdxOp GetBlockNumOp GetSubblockIdxOp GetSubblockNumOp
    GetTensorViewDimOp GetTensorViewStrideOp GetValidShapeOp LoadScalarOp MakeTensorViewOp PartitionViewOp RecordEventOp
    SectionVectorOp SetFlagDynOp SetFlagOp SetValidShapeOp StoreScalarOp SubviewOp TAbsOp TAddCOp TAddOp TAddReluOp
    TAddSCOp TAddSOp TAndOp TAndSOp TApplyOp TAxpyOp TCmpOp TCmpSOp TColExpandAddOp TColExpandDivOp TColExpandExpDifOp
    TColExpandMaxOp TColExpandMinOp TColExpandMulOp TColExpandOp TColExpandSubOp TColMaxOp TColMinOp TColProdOp
    TColSumOp TCvtOp TDivOp TDivSOp TExpOp TExpandSOp TExtractOp TFillPadOp TFmodOp TFmodSOp TGetValOp TLReluOp TLoadOp
    TLogOp TMaxOp TMaxSOp TMinOp TMinSOp TMovOp TMulOp TMulSOp TNegOp TNotOp TOrOp TOrSOp TPReluOp TPowOp TPowSOp
    TRecipOp TReluOp TRemOp TRemSOp TReshapeOp TRowExpandAddOp TRowExpandDivOp TRowExpandExpDifOp TRowExpandMaxOp
    TRowExpandMinOp TRowExpandMulOp TRowExpandOp TRowExpandSubOp TRowMaxOp TRowMinOp TRowProdOp TRowSumOp TRsqrtOp
    TSelOp TSelSOp TSetValOp TShlOp TShlSOp TShrOp TShrSOp TSqrtOp TStoreOp TSubCOp TSubOp TSubSCOp TSubSOp TXorOp
    TXorSOp WaitEventOp WaitFlagDynOp WaitFlagOp
"""
REGISTERED = """
    ascendc pto pto-ascendc pto-convert-linalg pto-convert-to-ascendc pto-convert-to-loops pto-double-buffer
    pto-fit-to-isa pto-guard-divisions pto-inline-calls pto-inline-tile-calls pto-insert-sync pto-isa pto-legalise
    pto-llvm pto-lower-to-ascend pto-lower-to-loops pto-lower-to-tiles pto-plan-memory pto-renew-carried-tiles
    pto-schedule pto-sink-tiles pto-tidy-ascendc pto-tile-tensors pto_tensor
"""
FLAGS = {
    "pto-opt": """
        --lower-to-tiles --lower-to-loops --schedule --lower-to-ascend --enable-insert-sync --arch --pto-arch
        --pto-level --emit -o --output-file -p --passes -t --target -f --frontend --disable-verify
        --allow-unregistered-dialect --no-implicit-module --print-between-passes --time-passes --verify-diagnostics
        --parsing-diagnostics --split-input-file --print-op-generic --print-no-properties --print-debuginfo
        --syntax-highlight --shrink -v --version -h --help""",
    "pto-run": "--target --arch --pto-arch --entry --blocks -o --profile --strict --self-test --version -h --help"
    " --debug-nans --compare",
}


def missing(names, owner):
    return [name for name in names.split() if not hasattr(owner, name)]


@pytest.mark.parametrize(
    ("names", "module"),
    [(PTOC, ptoc), ("jit function dynamic", ptoc.frontend), (EMBEDDING, ptoc.embedding), (OPS, ptoc.dialects.pto)],
    ids=["ptoc", "frontend", "embedding", "ops"],
)
def test_modules(names, module):
    assert missing(names, module) == []


def test_what_is_registered_with_xdsl():
    universe = entry_points(group="xdsl.universe")["ptoc"].load()
    assert set(REGISTERED.split()) <= {*universe.all_dialects, *universe.all_passes, *universe.all_targets}


@pytest.mark.parametrize("tool", FLAGS)
def test_flags(tool, capsys):
    with pytest.raises(SystemExit):
        entry_points(group="console_scripts")[tool].load()(["--help"])
    listed = re.findall(r"^  (-\S+(?: \S+)?, -\S+|-\S+)", capsys.readouterr().out, re.MULTILINE)
    assert set(FLAGS[tool].split()) <= set(re.findall(r"(?<!\S)-[\w-]+", " ".join(listed)))


def test_members():
    @ptoc.jit
    def copy(x, out):
        out[:] = x

    arrays = np.zeros((2, 8), np.float32)
    profile = copy.on("sim").profile(*arrays)
    assert missing("cycles pipe_cycles bounding_pipe bytes_loaded bytes_stored save", profile) == []
    assert missing("name parameters profile", ptoc.compile(copy.emit(*arrays, to="tensor"))) == []
    builder = "kernel block_index block_count view tile load store compute loop when insert minimum sub"
    assert missing(builder, ptoc.embedding.TileBuilder) == []
    assert list(inspect.signature(ptoc.compile).parameters)[:5] == ["source", "target", "arch", "entry", "strict"]
    assert issubclass(ptoc.HazardError, ptoc.PtoError)
