"""docs/shipping.md from start to end, and operators of each kind, on the stand-ins for CANN and torch_npu."""

from pathlib import Path

import pytest
from test_docs import BLOCK, ROOT, check_excerpt

from support import torch_npu
from support.exported import shell
from support.exported_kernels import export_all

STORY = (ROOT / "docs/shipping.md").read_text().partition("## Reference")[0]


@pytest.fixture(scope="module")
def packages(tmp_path_factory, cann_root):
    return torch_npu.install(tmp_path_factory.mktemp("packages"), cann_root)


def blocks(language):
    return [body for found, expression, body in BLOCK.findall(STORY) if found == language and not expression]


@pytest.fixture
def project(tmp_path, cann_root):
    (tmp_path / "route.py").write_text(*blocks("python"))
    shell("python route.py", tmp_path, cann_root)
    return tmp_path


def test_the_c_program(project, cann_root):
    (project / "main.c").write_text(*blocks("c"))
    (project / "CMakeLists.txt").write_text(*blocks("cmake"))
    check_excerpt(blocks("text")[0], shell(blocks("sh")[0], project, cann_root, CFLAGS="-std=c99 -Wall -Werror"))


def test_the_torch_script(project, cann_root, packages):
    (project / "script.py").write_text(*blocks("py"))
    output = shell(blocks("sh")[1] + "python script.py", project, cann_root, PYTHONPATH=packages)
    check_excerpt(blocks("text")[1], output)


def test_operators(tmp_path, cann_root, packages):
    """As one translation unit, since most of the time goes on torch's headers."""
    export_all(tmp_path, "a3")
    shell("cmake -S . -B build && cmake --build build", tmp_path, cann_root)
    (tmp_path / "all.cpp").write_text("".join(f'#include "{each}"\n' for each in tmp_path.glob("*_torch.cpp")))
    libraries = [*tmp_path.glob("build/*.so"), packages / "torch_npu/lib/libtorch_npu.so"]
    torch_npu.build(tmp_path / "liboperators.so", tmp_path / "all.cpp", *libraries, f"-Wl,-rpath,{tmp_path}/build")
    script = Path(__file__).with_name("torch_operators.py")
    shell('python -m pytest --noconftest -q "$SCRIPT"', tmp_path, cann_root, SCRIPT=script, PYTHONPATH=packages)
