"""`pto-run SCRIPT.py`."""

import sys

import pytest

from ptoc.tools.run import main

SCRIPT = """
import sys
import numpy as np
import pypto
from pypto.frontend import jit
from beside import FACTOR

@jit(runtime_options={"run_mode": pypto.RunMode.SIM})
def scale(x: pypto.Tensor([], pypto.DT_FP32), out: pypto.Tensor([], pypto.DT_FP32)):
    pypto.set_vec_tile_shapes(2, 8, 1000000)
    out[:] = pypto.mul(x, FACTOR)

if __name__ == "__main__":
    scale(np.ones(2, "f"), out := np.zeros(2, "f"))
    print(out, sys.argv[1:])
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(text, *arguments):
        (tmp_path / "script.py").write_text(text)
        return main([str(tmp_path / "script.py"), *arguments])

    monkeypatch.chdir(tmp_path)
    return run


def test_a_script_gets_ptoc_its_arguments_and_its_neighbours(run, tmp_path, capsys):
    (tmp_path / "beside.py").write_text("FACTOR = 3")
    assert run(SCRIPT, "--target", "its own", "-h") == 0
    assert capsys.readouterr().out == "[3. 3.] ['--target', 'its own', '-h']\n"
    assert {path.name for path in tmp_path.iterdir()} <= {"script.py", "beside.py", "__pycache__"}
    assert "pypto" not in sys.modules


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        ("raise SystemExit(7)", 7, ""),
        ("raise SystemExit('gave up')", 1, "gave up"),
        ("import pypto\npypto.conv", 1, "script.py:2:1: error: 'conv' is unsupported"),
        ("assert 1 == 2, 'its own check'", 1, "AssertionError: its own check"),
        ("def broken(:", 1, "SyntaxError"),
    ],
)
def test_how_a_script_ends(run, text, status, words, capsys):
    assert run(text) == status
    error = capsys.readouterr().err
    assert words in error and "runpy" not in error and "ptoc/" not in error


def test_a_missing_script(capsys):
    assert main(["nowhere.py"]) == 1
    assert "'nowhere.py'" in capsys.readouterr().err


def test_pyptos_modules_can_be_imported(run):
    text = """
from pypto import SymInt, pypto_impl
from pypto.experimental import gather_in_ub
from pypto.operation import op_wrapper
from pypto.runtime import _device_fini, _device_init, _device_synchronize
from pypto.symbolic_scalar import SymbolicScalar
_device_init(), _device_synchronize(), _device_fini()
raise SystemExit(op_wrapper(len)(pypto_impl.DT_FP32.name))
"""
    assert run(text) == len("DT_FP32")
