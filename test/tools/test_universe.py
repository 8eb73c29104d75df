"""What ptoc registers with xDSL."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from ptoc.lowering.pipelines import Stage, passes_of
from ptoc.tools.universe import PASS_NAMES, PASSES

SAMPLE = Path(__file__).with_name("inputs") / "double.pto"


def test_the_listed_passes_are_those_of_the_pipelines():
    assert {stage: tuple(each.name for each in passes_of(stage)) for stage in Stage if passes_of(stage)} == PASS_NAMES


def test_each_pass_has_its_name_and_our_prefix():
    assert [name for name, load in PASSES.items() if load().name != name or not name.startswith("pto-")] == []


def test_registering_loads_no_dialect_and_no_pass():
    script = "import sys, ptoc.tools.universe; print(*sorted(m for m in sys.modules if m.startswith('ptoc.')))"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert loaded == ["ptoc.dialects", "ptoc.dialects.loading", "ptoc.errors", "ptoc.tools", "ptoc.tools.universe"]


@pytest.mark.parametrize(
    ("flags", "word"),
    [
        (["-p", ",".join(PASS_NAMES["loops"]) + ",canonicalize"], "arith.addf"),
        (["-p", ",".join(PASS_NAMES["scheduled"] + PASS_NAMES["ascendc"])], "ascendc."),
        (["-t", "pto-ascendc{arch=a5}"], "dav-3510"),
    ],
)
def test_stock_xdsl_opt_runs_them(flags, word):
    tool = Path(sysconfig.get_path("scripts"), "xdsl-opt")
    done = subprocess.run([tool, *flags], input=SAMPLE.read_text(), capture_output=True, text=True)
    assert word in done.stdout, done.stderr
