"""IR text that a release wrote opens, and gives the same values. The files in inputs/ are never rewritten."""

from pathlib import Path

import numpy as np
import pytest

import ptoc
from ptoc.embedding import parse, read, to_text
from stored.kernels import CASES, LEVELS

FILES = sorted(Path(__file__).parent.glob("inputs/*/*.mlir"))
CASES_BY_NAME = {kernel.__name__: case for kernel, case in CASES.items()}
TARGETS = {
    "tensor": ("cpu", "interp", "sim"),
    "tiles": ("cpu", "interp", "sim"),
    "loops": ("cpu", "interp"),
    "scheduled": ("cpu", "sim"),
}


def level_of(path):
    return path.name.split(".")[1]


def label(path):
    return f"{path.parent.name}/{path.stem}"


def check_values(path, target):
    name, _, arch, _ = path.name.split(".")
    inputs, want = CASES_BY_NAME[name]()
    out = np.full(want.shape, 77, want.dtype)
    ptoc.compile(path, target, arch)(*inputs, out)
    np.testing.assert_allclose(out.astype(float), want.astype(float), rtol=1e-6)


def test_the_first_release_has_every_kernel_at_every_level():
    stored = {tuple(path.name.split(".")[:2]) for path in FILES if path.parent.name == "1"}
    assert stored == {(name, level) for name in CASES_BY_NAME for level in LEVELS}


@pytest.mark.parametrize("path", FILES, ids=label)
def test_it_opens_whole(path):
    module = read(path)
    assert parse(to_text(module)).is_structurally_equivalent(module)


@pytest.mark.parametrize(
    ("path", "target"),
    [
        pytest.param(path, target, id=f"{label(path)}-{target}")
        for path in FILES
        for target in TARGETS.get(level_of(path), ())
    ],
)
def test_values(path, target):
    check_values(path, target)


@pytest.mark.parametrize(
    ("path", "npu"),
    [pytest.param(path, path.name.split(".")[2], id=label(path)) for path in FILES if level_of(path) == "ascendc"],
    indirect=["npu"],
)
def test_ascend_c_on_the_stand_in_npu(path, npu, monkeypatch):
    # This level fixes every call, and the first release followed the manual where the vendor's checker asks for more.
    monkeypatch.setenv("HOST_MODEL_MANUAL_ONLY", "1")
    check_values(path, "npu")
