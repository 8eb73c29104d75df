"""Whatever goes wrong with CANN is reported in its own words, and leaks nothing: the `npu` fixture checks that."""

import ctypes
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ptoc
from ptoc.dialects.pto import arch_of
from ptoc.embedding import parse
from ptoc.runtime.npu import Toolkit, session, shut_down, toolkit
from support.cann.kernels import ADD, ones_and_zeros
from support.tile_text import function


def refusal(action):
    with pytest.raises(ptoc.PtoError) as caught:
        action()
    return str(caught.value)


def compile_add(**keywords):
    return ptoc.compile(ADD, "npu", **keywords)


@pytest.fixture
def no_cann(monkeypatch, tmp_path):
    for variable in ("ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(toolkit, "USUAL_PLACES", [place for place in toolkit.USUAL_PLACES if place.startswith("~")])


def test_without_cann_the_error_points_to_other_targets(no_cann):
    assert re.search("needs Huawei's CANN.*ASCEND_HOME_PATH.*cpu target.*sim", refusal(compile_add), re.DOTALL)


def test_a_folder_that_is_not_cann_is_named(no_cann, monkeypatch, tmp_path):
    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path))
    assert f"ASCEND_HOME_PATH is '{tmp_path}', but that has no lib64/libascendcl.so" in refusal(compile_add)
    (tmp_path / "lib64").mkdir()
    (tmp_path / "lib64/libascendcl.so").write_text("not a library")
    assert "has no bisheng" in refusal(compile_add)
    (tmp_path / "bisheng").touch(0o755)
    assert re.search("cannot load libascendcl.so.*set_env.sh", refusal(compile_add), re.DOTALL)


def test_cann_is_found_in_a_usual_place(no_cann, cann_root, tmp_path):
    root = shutil.copytree(cann_root, tmp_path / "Ascend/ascend-toolkit/latest")
    (root / "compiler/ccec_compiler").mkdir(parents=True)
    (root / "bin").rename(root / "compiler/ccec_compiler/bin")
    assert Toolkit.find() == Toolkit(root, root / "lib64/libascendcl.so", root / "compiler/ccec_compiler/bin/bisheng")


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("STAND_IN_NO_DEVICES", "1", "finds no NPU"),
        ("STAND_IN_CHIP", "Ascend310P3", "this NPU is an Ascend310P3; ptoc supports"),
        ("STAND_IN_CHIP", "Ascend910B", "this NPU is an Ascend910B; ptoc supports"),
        ("TILE_FWK_DEVICE_ID", "2", "there is no NPU 2: CANN finds 2"),
        ("TILE_FWK_DEVICE_ID", "npu:0", "TILE_FWK_DEVICE_ID must be the number of a device"),
    ],
)
def test_a_device_that_cannot_be_used(npu, monkeypatch, variable, value, message):
    monkeypatch.setenv(variable, value)
    assert message in refusal(compile_add)


@pytest.mark.parametrize(
    ("arch", "chips"),
    [
        ("a2", "Ascend910B1 Ascend910B2C Ascend910B4-1"),
        ("a3", "Ascend910_9362 Ascend910_9392 Ascend910C4"),
        ("a5", "Ascend950PR_957bx Ascend950DT_95A2 Ascend910_9599 Ascend350_354f ascend350_355e"),
    ],
)
def test_every_family_of_chips_has_its_arch(npu, monkeypatch, arch, chips):
    for chip in chips.split():
        monkeypatch.setenv("STAND_IN_CHIP", chip)
        assert session().device().arch == arch
        assert arch != "a5" or arch_of(parse(f'module attributes {{"pto.device-spec" = "{chip}"}} {{}}')) == arch
        shut_down()


def test_an_arch_that_the_device_is_not(npu):
    assert "a kernel for a5 cannot run on NPU 0 (Ascend910_9391, a3" in refusal(lambda: compile_add(arch="a5"))


def test_the_chosen_device_is_used_and_the_threads_own_is_kept(npu, monkeypatch):
    monkeypatch.setenv("TILE_FWK_DEVICE_ID", "1")
    session()
    assert npu.library.aclrtSetDevice(0) == 0
    compile_add()(*ones_and_zeros(8))
    current = ctypes.c_int32(-1)
    assert [npu.library.aclrtGetDevice(ctypes.byref(current)), npu.library.aclrtResetDevice(0)] == [0, 0]
    assert (npu.count("last device"), current.value) == (1, 0)


@pytest.mark.parametrize(
    "call",
    [
        *("aclInit", "aclrtGetDevice", "aclrtGetDeviceCount", "aclrtGetCurrentContext", "aclrtSetDevice"),
        *("aclrtGetDeviceInfo", "aclrtCreateStream"),
    ],
)
def test_a_failure_to_start_is_reported_and_can_be_retried(npu, call):
    npu.fail(call, 507899)
    assert re.search(
        f"{call} failed with status 507899\n.*the driver says: injected fault in {call}", refusal(compile_add)
    )
    npu.mend()
    compile_add()(*(arguments := ones_and_zeros(8)))
    np.testing.assert_array_equal(arguments[2], 2)


@pytest.mark.parametrize(
    ("call", "after", "words"),
    [
        ("aclrtSetCurrentContext", 0, "aclrtSetCurrentContext failed"),
        ("aclrtMalloc", 2, "cannot allocate 32 bytes on the NPU: aclrtMalloc failed"),
        ("aclrtMemcpy", 1, "aclrtMemcpy failed"),
        ("aclrtMemcpy", 3, "aclrtMemcpy failed"),
        ("launch", 0, "cannot launch @add on NPU 0"),
        ("aclrtSynchronizeStream", 0, "@add failed on NPU 0"),
    ],
)
def test_a_failed_call_frees_its_memory_and_writes_nothing(npu, call, after, words):
    kernel, arguments = compile_add(), ones_and_zeros(8)
    npu.fail(call, 207001, after)
    assert re.search(f"{words}.* 207001\n.*injected fault in {call}$", refusal(lambda: kernel(*arguments)))
    assert npu.count("live allocations") == 0
    np.testing.assert_array_equal(arguments[2], 0)
    npu.mend()
    kernel(*arguments)
    np.testing.assert_array_equal(arguments[2], 2)


def test_the_first_failure_is_the_one_reported(npu):
    kernel = compile_add()
    npu.fail("aclrtSynchronizeStream", 507035)
    npu.fail("aclrtFree", 507899)
    assert "aclrtSynchronizeStream failed with status 507035" in refusal(lambda: kernel(*ones_and_zeros(8)))
    assert npu.count("aclrtFree") == 3
    ptoc.runtime.npu.shut_down()
    npu.library.stand_in_reset()


def test_a_kernels_fault_comes_with_the_drivers_message(npu):
    kernel = ptoc.compile(
        function("%x: !pto.ptr<f32>", "%t = pto.alloc_tile : !T<8x8xf32>\nload %t, %x\nstore %t, %x"), "npu"
    )
    assert re.search("507035\n.*outside every argument", refusal(lambda: kernel(np.zeros(8, np.float32))))


def test_a_failed_build_shows_the_output_and_keeps_the_source(npu, monkeypatch, tmp_path):
    monkeypatch.setenv("STAND_IN_PREFIX", "#error out of stack\n")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    message = refusal(lambda: ptoc.compile(ADD.replace("@add", "@unbuilt"), "npu"))
    assert re.search("bisheng failed with status 1:.*out of stack.*--npu-arch=dav-2201", message, re.DOTALL)
    kept = Path(re.search("the source is kept in (.*)", message)[1])
    assert "launch_unbuilt" in kept.read_text()
    assert list(tmp_path.iterdir()) == [kept.parent]


def test_another_process_reuses_the_build_and_releases_the_device(npu, monkeypatch, tmp_path):
    monkeypatch.setenv("STAND_IN_BUILD_LOG", str(log := tmp_path / "builds"))
    text = ADD.replace("@add", "@cached")
    ptoc.compile(text, "npu")
    script = f"""
import atexit, ctypes, os, numpy as np
count = ctypes.CDLL({str(npu.root / "lib64/libascendcl.so")!r}).stand_in_count
atexit.register(lambda: print(count(b"live devices"), count(b"live streams"), count(b"initialised")))
import ptoc
kernel = ptoc.compile({text!r}, "npu")
kernel(ones := np.ones(2, np.float32), ones, x := np.zeros(2, np.float32))
print(x, flush=True)
if os.fork() == 0:
    try:
        kernel(ones, ones, x)
    except ptoc.PtoError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert re.fullmatch(r"\[2. 2.\]\n.*after a fork.*\n0 0 0\n", done.stdout), done.stdout + done.stderr
    assert log.read_text() == "dav-2201\n"
