"""What defining a kernel loads, each in a process of its own."""

import os
import subprocess
import sys

import pytest

DEFINITION = """
import os, sys, numpy as np, ptoc
kernel, x = ptoc.jit(lambda x: x.move(ptoc.exp(x) + ptoc.sum(x, 0, True)), **keywords), np.zeros(2, "f")
"""


def output_of(code, before="", keywords=None, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "PTOC_TARGET"}
    script = f"{before}\nkeywords = {keywords or {}}{DEFINITION}{code}"
    return subprocess.check_output([sys.executable, "-c", script], env=inherited | environment, text=True).strip()


def test_a_first_call_on_the_cpu_imports_nothing_of_the_compiler():
    code = "old = {*sys.modules}; kernel(x); print(x, [m for m in {*sys.modules} - old if m[:4] in ('ptoc', 'xdsl')])"
    assert output_of(code) == "[1. 1.] []"


@pytest.mark.parametrize("choice", [{"keywords": {"target": "sim"}}, {"PTOC_TARGET": "interp"}], ids=str)
def test_a_kernel_for_another_target_does_not_load_llvm(choice):
    assert output_of("kernel(x); print(x, 'llvmlite' in sys.modules)", **choice) == "[1. 1.] False"


def test_other_targets_work_where_llvm_does_not():
    before = "import sys; sys.modules['llvmlite'] = None"
    assert output_of("kernel.on('interp')(x); print(x)", before) == "[1. 1.]"


def test_the_environment_may_change_until_the_first_call(tmp_path):
    code = f"os.environ['PTOC_CACHE_DIR'] = {str(tmp_path)!r}; kernel(x)"
    output_of(code)
    assert len(list(tmp_path.glob("*/*"))) == 1
    code = "os.environ['PTOC_TARGET'] = 'sim'; print(kernel.profile(x).cycles > 0)"
    assert output_of(code) == "True"
