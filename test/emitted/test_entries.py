"""Exported folders, built by CMake on the stand-in for CANN, and called through their C entries."""

import numpy as np
import pytest

from support.exported import Exported, shell
from support.exported_kernels import export_all, joined
from support.ops.case import IS_EXHAUSTIVE

RANDOM = np.random.default_rng(0)
VECTOR_CORES, CUBE_CORES = 6, 3
pytestmark = pytest.mark.parametrize("npu", ["a3", "a5"] if IS_EXHAUSTIVE else ["a3"], indirect=True)
_folders = {}


@pytest.fixture
def load(npu, request, tmp_path_factory):
    if (arch := request.node.callspec.params["npu"]) not in _folders:
        export_all(folder := tmp_path_factory.mktemp("kernels [built]"), arch)
        shell("cmake -S . -B build && cmake --build build", folder, npu.root)
        _folders[arch] = folder
    return lambda name: Exported(_folders[arch], name, npu)


def numbers(*shape, dtype=np.float32):
    return RANDOM.integers(-2, 3, shape).astype(dtype)


@pytest.mark.parametrize("rows", [0, 1, 700])
def test_stages_of_each_kind_run_in_order(load, rows):
    x, w, out = (numbers(*shape, dtype=np.float16) for shape in ((rows, 32), (32, 32), (rows, 32)))
    assert load("layer")(x, w, out, rows, rows) == "success"
    y = x.astype(np.float32) @ w
    y -= y.max(0, initial=-99)
    np.testing.assert_array_equal(out, abs(y @ w).astype(np.float16) + x)


def test_each_stage_gets_the_cores_of_its_kind_and_no_more_than_it_can_use(load, npu):
    def blocks(rows):
        before, x = npu.count("blocks"), numbers(rows, 32, dtype=np.float16)
        assert layer(x, numbers(32, 32, dtype=np.float16), x.copy(), rows, rows) == "success"
        return npu.count("blocks") - before

    layer = load("layer")
    assert (blocks(1), blocks(3000)) == (3, CUBE_CORES + VECTOR_CORES + CUBE_CORES)


def test_a_broken_rule_is_named_and_nothing_is_launched(load, npu):
    layer, (x, w, out) = load("layer"), numbers(3, 32, 32, dtype=np.float16)
    odd = np.zeros(1 << 16, np.uint8)[1:]
    assert layer(x, w, out, 32, 31).startswith("needs out.shape[0] == x.shape[0] (exported_kernels.py:")
    assert layer(x, w, out, -1, -1).startswith("x must have no negative size")
    assert layer(x, w, out, 2**63 - 1, 2**63 - 1).endswith("fit in memory")
    assert layer(x, None, out, 32, 32).startswith("w must not be null")
    assert layer(odd, w, out, 32, 32).endswith("aligned to its elements")
    assert layer(x, w, w[1:], 31, 31) == "out must not overlap another array"
    for workspace in (None, odd, out):
        assert layer(x, w, out, 32, 32, workspace=workspace).startswith("workspace must not be null")
    assert npu.count("launch") == 0
    assert layer(None, w, None, 0, 0) == "success"


@pytest.mark.parametrize(("call", "after", "launches"), [("launch", 1, 2), ("aclrtGetDeviceInfo", 0, 0)])
def test_a_failure_of_the_runtime_is_the_status_and_stops_later_stages(load, npu, call, after, launches):
    layer, arrays = load("layer"), numbers(3, 32, 32, dtype=np.float16)
    npu.fail(call, 507000, after)
    assert (layer(*arrays, 32, 32), npu.count("launch")) == ("aclError 507000", launches)
    npu.mend()
    assert layer(*arrays, 32, 32) == "success"


def test_strides(load):
    add, wide, y = load("add"), numbers(50, 70), numbers(50, 32)
    x, out, before = wide[:, :32], wide[:, 35:67], wide.copy()
    assert add(x, y, out, 50, 70, 50, 50, 70) == "success"  # columns of one matrix do not overlap
    before[:, 35:67] = x + y
    np.testing.assert_array_equal(wide, before)
    assert add(x, y, wide[:, 31:63], 50, 70, 50, 50, 70).startswith("out must not overlap")
    for stride in (31, 0, -70, 1 << 30):
        assert add(x, y, out, 50, stride, 50, 50, 70).startswith("x must lie in rows")
    assert add(x, y[1:], out, 1, -5, 1, 1, 1 << 40) == "success"  # the stride of one row has no effect
    np.testing.assert_array_equal(out[0], x[0] + y[1])


def test_an_output_may_be_the_very_same_array_as_an_input_but_not_a_part_of_it(load):
    add, (x, y) = load("add"), numbers(2, 50, 32)
    want = x + y
    assert add(x, y, y, 50, 32, 50, 50, 32) == "success"
    np.testing.assert_array_equal(y, want)
    assert add(x, y, y[1:], 49, 32, 49, 49, 32).startswith("out must not overlap")
    assert add(x, y, y, 25, 32, 25, 25, 64).startswith("out must not overlap")


def test_constant_tables_and_scalars(load):
    x, out = numbers(2, 40, 3)
    assert load("if")(x, out, 0.5, -7, 40, 40) == "success"
    np.testing.assert_array_equal(out, x / 2 + [1, 20, 300] - 7)


def test_a_scalar_that_is_a_size(load):
    head, x, out = load("head"), numbers(9), np.zeros(4, np.float32)
    assert head(x, out, 4, 9, 4) == "success" and (out == x[:4]).all()
    assert head(x, out, 4, 3, 4).startswith("needs x.shape[0] >= n")


def test_awkward_names_and_sizes_that_are_sums(load):
    (a, c), b, both, greater = numbers(2, 3, 32), numbers(2, 32), numbers(5, 32), np.zeros((3, 32), bool)
    assert load("time")(a, b, c, both, greater, 3, 2, 3, 5, 3) == "success"
    assert (both == np.concatenate([a, b])).all() and (greater == (a > c)).all()
    assert load("time")(a, b, c, both, greater, 3, 2, 3, 4, 3).startswith("needs")


def test_a_tile_function_runs_on_one_block(load, npu):
    x, y = numbers(2, 16, dtype=np.float16)
    assert (load("k2_x2Estep")(x, y, 0.25), npu.count("blocks")) == ("success", 1)
    np.testing.assert_array_equal(y, x + 0.25)


def test_a_tile_function_that_counts_its_blocks_takes_their_number(load, request):
    kernel, program = load("kernel"), joined(request.node.callspec.params["npu"])
    arguments = program.arguments()
    assert kernel(*arguments, program.blocks) == "success"
    program.check(arguments)
    assert kernel(*arguments, 0) == "blocks must be from 1 to 65535"
    assert "must not outnumber the device's cube cores" in kernel(*arguments, CUBE_CORES + 1)


def test_the_headers_are_plain_c_and_go_together(load, npu, request):
    folder = _folders[request.node.callspec.params["npu"]]
    includes = "#include <complex.h>\n#include <time.h>\n" + "".join(
        f'#include "{h}"\n' for h in [*folder.glob("*.h")] * 2
    )
    (folder / "all.c").write_text(includes)
    shell("gcc -std=c99 -pedantic -Wall -Wextra -Wstrict-prototypes -Werror -fsyntax-only all.c", folder, npu.root)
