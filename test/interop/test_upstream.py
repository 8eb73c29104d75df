"""Runs the tests in upstream/ under the Python that has MLIR's bindings, which is not the project's."""

import os
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PYTHON = Path(os.environ.get("PTOC_MLIR_PYTHON") or HERE.parents[1] / ".cache/mlir/bin/python")


@pytest.mark.parametrize("name", ["bindings", "execution"])
def test_with_the_real_bindings(name):
    assert PYTHON.exists(), "`make test-interop` sets up MLIR's bindings; or name a Python in PTOC_MLIR_PYTHON"
    done = subprocess.run([PYTHON, "-m", "pytest", "-q", HERE / f"upstream/{name}.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
