"""Runs each lit file as a test."""

import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

from ptoc.tools.universe import UNIVERSE

TESTS = Path(__file__).parent
FILES = sorted(
    path
    for path in TESTS.rglob("*")
    if path.suffix in (".mlir", ".pto") and not {"inputs", "interop"} & set(path.relative_to(TESTS).parts)
)


@pytest.mark.parametrize("path", FILES, ids=lambda path: str(path.relative_to(TESTS)))
def test_lit(path):
    lit = Path(sysconfig.get_path("scripts"), "lit")
    done = subprocess.run([lit, "--verbose", "--workers=1", path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_pass_is_named_in_a_run_line():
    pipelines = (found for path in FILES for found in re.findall(r"RUN:.* -p +(\S+)", path.read_text()))
    named = {name for pipeline in pipelines for name in re.findall(r"pto-[\w-]+", pipeline)}
    assert sorted(UNIVERSE.all_passes.keys() - named) == []
