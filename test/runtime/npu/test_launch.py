"""The npu target from a call to its results, on the stand-in CANN."""

import ctypes
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import ptoc
from support import mixed_programs
from support.cann.kernels import ADD, ones_and_zeros
from support.cube_programs import exact, numbers, stored
from support.tile_text import function

LESS_THE_MAXIMUM = """
func.func @centre(%x: memref<600x700xf32>, %out: memref<600x700xf32>) {
  %a = pto_tensor.load %x[0, 0] sizes [600, 700] : memref<600x700xf32>
  %rows = pto_tensor.reduce maximum %a axis 1 keepdim : tensor<600x700xf32>
  %top = pto_tensor.reduce maximum %rows axis 0 keepdim : tensor<600x1xf32>
  %r = pto_tensor.sub %a, %top : tensor<600x700xf32>, tensor<1x1xf32>
  pto_tensor.store %r, %out[0, 0] sizes [600, 700] : tensor<600x700xf32>, memref<600x700xf32>
  return
}"""


@ptoc.jit
def add(x, y, out):
    out[:] = x + y


@pytest.mark.parametrize("npu", ["a2", "a3", "a5"], indirect=True)
def test_the_device_decides_the_arch(npu):
    # The host model refuses this type of add on A2 and A3, and needs their barriers.
    x, out = np.arange(-100, 100, dtype=np.int8), np.zeros(200, np.int8)
    bytes_add = ADD.replace("f32", "i8").replace("addf", "addi")
    kernel = ptoc.compile(f'module attributes {{pto.target_arch = "a5"}} {{{bytes_add}}}', "npu")
    kernel(x, x, out)
    np.testing.assert_array_equal(out, x + x)


def test_only_what_is_written_comes_back(npu):
    x, y, out = np.arange(3000, dtype=np.float32), *ones_and_zeros(3000)[1:]
    x.flags.writeable = False
    ptoc.compile(ADD, "npu")(x, y, out)
    np.testing.assert_array_equal(out, x + 1)
    assert (npu.count("bytes up"), npu.count("bytes down")) == (3 * x.nbytes, x.nbytes)
    assert npu.count("live allocations") == 0


def test_an_output_may_be_an_input(npu):
    x, y, _ = ones_and_zeros(100)
    ptoc.compile(ADD, "npu")(x, y, x)
    np.testing.assert_array_equal(x, 2)
    assert npu.count("aclrtMalloc") == 2


def test_arrays_that_interleave_share_one_allocation(npu):
    memory = np.arange(5 * 48, dtype=np.float32).reshape(5, 48)
    expected = memory.copy()
    expected[:, 16:32] = memory[:, :16] + memory[:, 32:]
    add.on("npu")(memory[:, :16], memory[:, 32:], memory[:, 16:32])
    np.testing.assert_array_equal(memory, expected)
    assert npu.count("aclrtMalloc") == 1


def test_strides_that_a_copy_cannot_express_are_packed(npu):
    x, memory = np.arange(60, dtype=np.float32).reshape(6, 10), np.zeros((6, 20), np.float32)
    add.on("npu")(x[::-1], x.T.copy().T, memory[:, ::2])
    np.testing.assert_array_equal(memory[:, ::2], x[::-1] + x)
    np.testing.assert_array_equal(memory[:, 1::2], 0)


def test_empty_arrays_take_no_memory(npu):
    ptoc.compile(ADD, "npu")(*ones_and_zeros(0))
    assert npu.count("aclrtMalloc") == 0


def test_stages_share_a_workspace_that_is_never_copied(npu):
    x, out = np.random.default_rng(0).normal(size=(2, 600, 700)).astype(np.float32)
    kernel = ptoc.compile(LESS_THE_MAXIMUM, "npu")
    kernel(x, out)
    np.testing.assert_array_equal(out, x - x.max())
    assert npu.count("launch") > 1
    assert npu.count("aclrtMalloc") > 2
    assert (npu.count("bytes up"), npu.count("bytes down")) == (2 * x.nbytes, x.nbytes)


def test_the_block_count_is_the_devices(npu, monkeypatch):
    monkeypatch.setenv("STAND_IN_CORES", "5")
    assert ptoc.compile(ADD, "npu").run(ones_and_zeros(1_000_000)).blocks == 5


def test_scalars_arrive_exactly(npu):
    body = """
      %halves = pto.alloc_tile : !T<1x16xf16>
      %words = pto.alloc_tile : !T<1x4xi64>
      %wide = arith.extsi %byte : i8 to i64
      texpands %half -> %halves
      pto.tsetval ins(%c0, %big : index, i64) outs(%words : !T<1x4xi64>)
      scf.for %i = %c1 to %c4 step %c1 {
        pto.tsetval ins(%i, %wide : index, i64) outs(%words : !T<1x4xi64>)
      }
      store %halves, %h
      store %words, %w"""
    kernel = ptoc.compile(
        function("%h: !pto.ptr<f16>, %byte: i8, %half: f16, %big: i64, %w: !pto.ptr<i64>", body), "npu"
    )
    halves, words = np.zeros(16, np.float16), np.zeros(4, np.int64)
    kernel(halves, -3, 1 + 2**-11 + 2**-30, -(2**62) - 1, words)  # as an f32, the half would be a tie
    np.testing.assert_array_equal(halves, 1 + 2**-10)
    np.testing.assert_array_equal(words, [-(2**62) - 1, -3, -3, -3])


def test_threads_may_write_windows_of_one_array(npu):
    x, out = np.ones((40, 8), np.float32), np.zeros((40, 64), np.float32)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda at: add.on("npu")(x, x * at, out[:, at : at + 8]), range(0, 64, 8)))
    np.testing.assert_array_equal(out[7], 1 + np.arange(64) // 8 * 8)


class TestTorchTensors:
    @pytest.fixture
    def torch_npu(self, npu, monkeypatch):
        """As much of torch_npu as ptoc uses. It has started CANN itself, and chosen the second device."""

        class Tensor(torch.Tensor):
            device = SimpleNamespace(type="npu", index=1)
            npu_format = 2

            def data_ptr(self):
                storage = self.untyped_storage()
                npu.library.stand_in_adopt(storage.data_ptr(), storage.nbytes(), self.device.index)
                return super().data_ptr()

        api, stream, drains = npu.library, ctypes.c_void_p(), []
        assert [api.aclInit(None), api.aclrtSetDevice(1), api.aclrtCreateStream(ctypes.byref(stream))] == [0] * 3
        current = SimpleNamespace(npu_stream=stream.value, synchronize=lambda: drains.append(npu.count("launch")))
        monkeypatch.setattr(torch, "npu", SimpleNamespace(current_stream={1: current}.get), raising=False)
        with monkeypatch.context() as loaded:
            loaded.setitem(sys.modules, "torch_npu", SimpleNamespace(get_npu_format=lambda tensor: tensor.npu_format))
            yield SimpleNamespace(Tensor=Tensor, stream=stream.value, drains=drains)
            ptoc.runtime.npu.shut_down()
        assert npu.count("aclFinalize") == npu.count("aclrtResetDevice") == 0
        api.stand_in_reset()

    def test_they_are_used_in_place_on_the_current_stream(self, npu, torch_npu):
        x, out = (each.as_subclass(torch_npu.Tensor) for each in (torch.arange(500.0), torch.zeros(500)))
        add(x, x, out)
        assert out.tolist() == [2 * i for i in range(500)]
        assert npu.count("aclrtMalloc") == npu.count("aclrtMemcpy") == 0
        assert (npu.count("last stream"), npu.count("last device")) == (torch_npu.stream, 1)
        assert torch_npu.drains == [0]

    @pytest.mark.parametrize("private", [3, 4, 29, 32, 50], ids=["NC1HWC0", "FRACTAL_Z", "NZ", "NDC1HWC0", "NZ_C0_16"])
    def test_a_private_format_is_refused(self, npu, torch_npu, private):
        class Blocked(torch_npu.Tensor):
            npu_format = private

        plain, blocked = torch.ones(16).as_subclass(torch_npu.Tensor), torch.ones(16).as_subclass(Blocked)
        add(plain, plain, plain.clone())
        launches = npu.count("launch")
        for arguments in (blocked, plain, plain.clone()), (plain, plain, blocked):
            with pytest.raises(ptoc.PtoError, match=r"private format.*npu_format_cast"):
                add(*arguments)
        assert npu.count("launch") == launches

    def test_they_mix_with_host_arrays(self, npu, torch_npu):
        x, out = torch.arange(20.0).as_subclass(torch_npu.Tensor), np.zeros(10, np.float32)
        ptoc.compile(ADD, "npu")(x[::2], np.ones(10, np.float32), out)
        np.testing.assert_array_equal(out, np.arange(1, 20, 2))

    def test_they_have_to_be_on_one_device(self, torch_npu):
        class Elsewhere(torch_npu.Tensor):
            device = SimpleNamespace(type="npu", index=0)

        x, out = torch.ones(8).as_subclass(torch_npu.Tensor), torch.ones(8).as_subclass(Elsewhere)
        with pytest.raises(ptoc.PtoError, match="must be on one NPU, found npu:0, npu:1"):
            ptoc.compile(ADD, "npu")(x, x, out)


@pytest.mark.parametrize("npu", ["a3", "a5"], indirect=True)
def test_a_cube_kernel_is_launched_on_the_cube_cores(npu):
    """Its blocks add the same product. The function does not say which kind of core it is for."""
    program = stored("f32", "f32", atomic=True)
    kernel = ptoc.compile(re.sub(r" attributes {.*?}", "", program.text, count=1), "npu")
    kernel(*(arguments := program.arguments()), blocks=program.blocks)
    program.check(arguments)
    assert kernel.executor.suitable_blocks(arguments, 100) == 3  # and 6 vector cores


@pytest.mark.parametrize(("npu", "arch", "style"), [("a3", "a3", "pair"), ("a5", "a5", "sections")], indirect=["npu"])
def test_a_mixed_kernel_is_one_launch_whose_blocks_are_groups(npu, arch, style):
    program = mixed_programs.to_vectors(arch, 1, style=style, blocks=4)
    kernel = ptoc.compile(program.text, "npu", entry="kernel")
    kernel(*(arguments := program.arguments()), blocks=program.blocks)
    program.check(arguments)
    assert (npu.count("launch"), kernel.executor.suitable_blocks(arguments, 100)) == (1, 3)


def test_blocks_that_wait_for_each_other_may_not_outnumber_the_groups(npu):
    program = mixed_programs.across_blocks("a3", blocks=3)
    kernel = ptoc.compile(program.text, "npu")
    with pytest.raises(ptoc.PtoError, match="4 blocks outnumber the 3 cube cores"):
        kernel(*program.arguments(), blocks=4)
    assert npu.count("launch") == npu.count("aclrtMalloc") == 0
    kernel(*(arguments := program.arguments()), blocks=3)
    program.check(arguments)


def test_a_generated_mixed_stage_gets_its_workspace_and_no_more_blocks_than_groups(npu):
    @ptoc.jit
    def layer(a, b, out):
        out[:] = ptoc.abs(ptoc.matmul(a, b, ptoc.DT_FP32)) + 1

    a, b, out = numbers("f16", 900, 32), numbers("f16", 32, 300), np.zeros((900, 300), np.float32)
    assert "__mix__(1, 2)" in layer.emit(a, b, out, to="ascendc")
    layer.on("npu")(a, b, out)
    np.testing.assert_array_equal(out, abs(exact(a, b)) + 1)
