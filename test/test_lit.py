"""Runs each lit file as a test."""

import subprocess
import sysconfig
from pathlib import Path

import pytest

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
