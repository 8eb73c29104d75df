"""What L2 serves, what goes to HBM, and the bound. L2 is made small, so that the arrays can be."""

import numpy as np
import pytest

import ptoc
from ptoc import DYNAMIC, Tensor
from ptoc.dialects.pto import Arch
from ptoc.dialects.pto.chips import chip_of
from support.tile_text import function

L2_BYTES = 1 << 20


@pytest.fixture
def small_l2(monkeypatch):
    for arch in Arch:
        monkeypatch.setitem(vars(chip_of(arch).rates), "l2_bytes", L2_BYTES)


def loads(tiles, passes=1, blocks=1, attributes=""):
    """Every block reads the same tiles of 64 KiB."""
    inner = f"scf.for %i = %c0 to %c{tiles << 14} step %c16384 {{\n%t = pto.alloc_tile : !T<1x16384xf32>"
    body = f"scf.for %p = %c0 to %c{passes} step %c1 {{\n{inner}\nload %t, %x at %i\n}}\n}}"
    text = function("%x: !pto.ptr<f32>", body).replace("pto.entry", f"pto.entry{attributes}")
    return ptoc.compile(text, "sim").profile(np.zeros(tiles << 14, np.float32), blocks=blocks)


@pytest.mark.parametrize(("tiles", "times_fetched"), [(12, 1), (20, 3)])
def test_data_is_fetched_again_only_if_it_does_not_fit(tiles, times_fetched, small_l2):
    found = loads(tiles, passes=3)
    assert found.hbm_bytes == times_fetched * tiles << 16
    assert found.bound.memory == pytest.approx((tiles << 16) / 1.8e6)


def test_cores_share_what_one_has_fetched_at_the_rate_of_l2():
    found = loads(16, blocks=48)
    assert found.hbm_bytes == 16 << 16
    assert 1 <= found.cycles / (found.bytes_loaded / 5.2e12 * 1.85e9) <= 1.25  # one core alone is a little slower


def test_blocks_wait_for_a_free_core():
    assert loads(1, blocks=1).cycles * 4 < loads(1, blocks=200).cycles


def test_a_load_that_bypasses_l2_leaves_nothing_there():
    assert loads(2, passes=3, attributes=", pto.bypasses_l2 = {pointers = [0], when = 1}").hbm_bytes == 6 << 16


@pytest.mark.parametrize("stated", ["1", "{pointers = [1], when = 1}", '{pointers = [0], when = ["argument", 0]}'])
def test_a_bypass_of_something_else_is_refused(stated):
    with pytest.raises(ptoc.PtoError, match="to give the positions of pointers"):
        loads(1, attributes=f", pto.bypasses_l2 = {stated}")


def add(x: Tensor([DYNAMIC, 256]), y: Tensor([DYNAMIC, 256]), out: Tensor([DYNAMIC, 256])):
    out[:] = x + y


@pytest.mark.parametrize(("rows", "arrays_through_hbm"), [(512, 3), (800, 2)])
def test_the_sizes_of_a_call_decide_whether_it_bypasses_l2(rows, arrays_through_hbm, small_l2):
    x, y, out = np.ones((3, rows, 256), np.float32)
    found = ptoc.jit(add).on("sim").profile(x, y, out)
    assert found.hbm_bytes == pytest.approx(arrays_through_hbm * x.nbytes, rel=0.02)
    assert found.times_bound >= 1


def test_the_bound_does_not_grow_with_the_instructions_that_an_op_becomes():
    def exp(x, out):
        out[:] = ptoc.exp(x)

    def gelu(x, out):
        out[:] = ptoc.gelu(x)

    x, out = np.ones((2, 1 << 16), np.float32)
    cheap, dear = (ptoc.jit(each).on("sim").profile(x, out) for each in (exp, gelu))
    assert dear.cycles > 1.5 * cheap.cycles
    assert dear.bound == pytest.approx(cheap.bound)
    assert cheap.bound == pytest.approx((2 * x.nbytes / 1.8e6, x.size / 64 / 48 / 1850))
