"""Exported entries and operators, held against the headers of ACL and of torch_npu."""

import subprocess

import pytest
from interop import vendor_headers

from support.exported_kernels import export_all
from support.host_model.build import build_object
from support.torch_npu import TORCH


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    export_all(made := tmp_path_factory.mktemp("kernels"), "a3")
    return made


@pytest.mark.parametrize("name", ["layer", "if", "kernel"])
def test_entries(folder, name):
    source = (folder / f"{name}.asc").read_text() + f"auto* const entry = ptoc_entry::{name}_run;"
    build_object(source, "a3", folder / "unused.o", "-fsyntax-only", "-isystem", vendor_headers.acl())


def test_operators(folder):
    source = "".join(f'#include "{each}"\n' for each in folder.glob("*_torch.cpp"))
    headers = "-isystem", TORCH / "include", "-isystem", vendor_headers.acl()
    command = ["g++", "-std=c++20", "-fsyntax-only", "-Wall", "-Werror", *headers, "-xc++", "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
