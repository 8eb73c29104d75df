"""`pto-run --self-test`."""

import re
from dataclasses import replace

import pytest

from ptoc.tools import self_test as tool
from ptoc.tools.run import main
from ptoc.tools.self_test_cases import CASES, SMALL_SHAPES
from ptoc.tools.self_test_cube import CUBE_CASES
from ptoc.tools.self_test_mixed import MIXED_CASES
from ptoc.tools.self_test_sorts import SORT_CASES
from ptoc.tools.self_test_tiles import TILE_CASES
from support.ops.case import IS_EXHAUSTIVE

BY_NAME = {case.name: replace(case, types=case.types[:1]) for case in CASES}


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(tool, "SHAPES", SMALL_SHAPES)


def test_every_case_passes_on_the_cpu(small, capsys):
    assert tool.self_test("cpu", None, list(BY_NAME.values())) == 0
    assert f"{len(CASES)} of {len(CASES)} passed" in capsys.readouterr().out


@pytest.mark.parametrize("cases", [TILE_CASES, SORT_CASES], ids=["rearranging", "sorting"])
def test_every_tile_op_passes_on_the_simulator(cases, capsys):
    assert tool.self_test("sim", "a3", [replace(case, types=case.types[:1]) for case in cases]) == 0
    assert f"{len(cases)} of {len(cases)} passed" in capsys.readouterr().out


@pytest.mark.parametrize("npu", ["a3", "a5"], indirect=True)
def test_products_pass_on_the_device(npu, capsys):
    cases = [replace(case, types=case.types[:1]) for case in CUBE_CASES[2::3]]
    assert tool.self_test("npu", None, cases) == 0
    assert npu.count("launch") == len(cases)


@pytest.mark.parametrize("npu", ["a3", "a5"], indirect=True)
def test_mixed_kernels_pass_on_the_device(npu, capsys):
    cases = MIXED_CASES if IS_EXHAUSTIVE else MIXED_CASES[::2]
    assert tool.self_test("npu", None, cases) == 0
    assert npu.count("launch") == len(cases)


@pytest.mark.parametrize("arch", ["a3", "a5"])
def test_mixed_kernels_have_no_hazards_on_the_simulator(arch, capsys):
    assert tool.self_test("sim", arch, MIXED_CASES) == 0


def test_the_report_names_the_device_and_has_a_table(npu, small, capsys):
    assert tool.self_test("npu", None, [BY_NAME["into a window"], BY_NAME["softmax"]]) == 0
    report, progress = capsys.readouterr()
    assert "NPU 0 (Ascend910_9391, a3, 6 vector cores)" in report
    assert re.search(r"\| op +\| f32 +\|\n\| -+ \| -+ \|\n\| into a window \| ok +\|\n\| softmax +\| ok", report)
    assert progress.splitlines()[-1] == f"[{'#' * 30}] 2/2"
    assert npu.count("launch") >= 2 * len(SMALL_SHAPES)


def test_wrong_values_are_reported_with_their_inputs(npu, small, monkeypatch, capsys):
    monkeypatch.setenv("STAND_IN_PREFIX", '#include "kernel_operator.h"\n#define Max Min\n')
    monkeypatch.setattr("ptoc.driver.device.remembered", lambda key, make: make())
    assert tool.self_test("npu", None, [BY_NAME["maximum"]]) == 1
    report = capsys.readouterr().out
    assert re.search(r"maximum \| WRONG.*\[0, 0\], from x = \S+ and y = \S+, is \S+, not .*0 of 1 passed", report, re.S)


def test_an_error_is_reported_and_the_rest_still_runs(npu, small, capsys):
    npu.fail("aclrtSynchronizeStream", 507035)
    assert tool.self_test("npu", None, [BY_NAME["into a window"], BY_NAME["softmax"]]) == 1
    report = capsys.readouterr().out
    assert (report.count("ERROR"), report.count("injected fault")) == (2, 2)


def test_without_a_device_it_stops_at_once(npu, monkeypatch, capsys):
    monkeypatch.setenv("STAND_IN_NO_DEVICES", "1")
    assert main(["--self-test"]) == 1
    report, error = capsys.readouterr()
    assert (report, error.splitlines()[0]) == ("", "error: CANN is installed, but finds no NPU")


@pytest.mark.parametrize("npu", ["a5"], indirect=True)
def test_an_a5_divides_and_takes_roots_exactly(npu, small, capsys):
    cases = [replace(case, types=case.types[:2]) for case in CASES if case.name in ("div", "sqrt")]
    assert [case.ulps for case in cases] == [0, 0]
    assert tool.self_test("npu", None, cases) == 0
    assert "4 of 4 passed" in capsys.readouterr().out
