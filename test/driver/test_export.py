"""What an export writes, and what it leaves alone. test/emitted builds and runs the files."""

import keyword
import re
import subprocess

import pytest
import torch

import ptoc
from ptoc import PtoError, driver
from ptoc.embedding import emit, parse
from ptoc.tools.opt import main
from support.awkward_names import NAMES
from support.cann.kernels import ADD
from support.exported_kernels import TILE, layer

UNSUPPORTED = "func.func @wide(%x: !pto.ptr<f32>, %y: f64) attributes {pto.entry} { return }"


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}


def kernels_of(folder):
    return re.findall(r'^ptoc_kernel\("(\w+)" --npu-arch=(.*)\)', (folder / "CMakeLists.txt").read_text(), re.MULTILINE)


def test_the_source_is_what_emit_gives_and_the_module_stays_as_it_was(tmp_path):
    before = str(module := parse(ADD))
    driver.export(module, tmp_path)
    assert str(module) == before
    source = (tmp_path / "add.asc").read_text()
    assert source == emit(module, "ascendc") and "void launch_add(" in source and "int add_run(" in source


def test_a_folder_builds_every_kernel_that_is_still_in_it(tmp_path):
    (file := tmp_path / "two.mlir").write_text(ADD + ADD.replace("@add", "@sum"))
    folder = tmp_path / "dist"
    assert main([str(file), "--export", str(folder)]) == 0
    assert kernels_of(folder) == [("add", "dav-2201"), ("sum", "dav-2201")]
    assert main([str(file), "--export", str(tmp_path / "one"), "--entry", "sum"]) == 0
    assert kernels_of(tmp_path / "one") == [("sum", "dav-2201")]
    (folder / "sum.asc").unlink()
    file.write_text(TILE)
    assert main([str(file), "--export", str(folder), "--arch", "a5"]) == 0
    assert kernels_of(folder) == [("add", "dav-2201"), ("k2_x2Estep", "dav-3510")]


@pytest.mark.parametrize("name", ["CMakeLists.txt", "add.h"])
def test_a_file_of_the_users_is_not_replaced(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(PtoError, match="ptoc did not write it"):
        driver.export(parse(ADD), tmp_path)
    assert contents(tmp_path) == {name: "mine"}


def test_a_failure_changes_no_file(tmp_path):
    driver.export(parse(ADD), tmp_path)
    (tmp_path / "add_torch.cpp").unlink()
    (tmp_path / "add_torch.cpp").mkdir()
    before, changed = contents(tmp_path), ADD.replace("f32", "f16")
    with pytest.raises(PtoError, match=r"cannot write '.*add_torch\.cpp': Is a directory"):
        driver.export(parse(changed), tmp_path)
    with pytest.raises(PtoError, match=r"cannot write to the folder '.*add\.h'"):
        driver.export(parse(changed), tmp_path / "add.h")
    with pytest.raises(PtoError):
        driver.export(parse(UNSUPPORTED), tmp_path / "new")
    assert contents(tmp_path) == before and not (tmp_path / "new").exists()


def test_kernels_that_would_share_their_files(tmp_path):
    with pytest.raises(PtoError, match="both be exported as k_add"):
        driver.export(parse(ADD.replace("@add", "@_add") + ADD.replace("@add", "@k_add")), tmp_path)


@pytest.mark.parametrize("name", ["None", "../up", 'a\\"b */ ${c}'])
def test_any_names_give_files_in_the_folder_and_a_schema_that_torch_takes(tmp_path, name):
    names = dict.fromkeys([*keyword.kwlist, *NAMES, "Ellipsis", "NoneType", "self", "workspace", "inf", "Tensor"])
    parameters = ", ".join(f"%{each}: !pto.ptr<f32>" for each in names)
    text = f'func.func @"{name}"({parameters}) attributes {{pto.entry}} {{ return }}'
    written = driver.export(parse(text), tmp_path)
    assert sorted(written) == sorted(tmp_path.iterdir())
    assert all(re.fullmatch(r"[A-Za-z]\w*\.\w+", path.name) for path in written)
    [schema] = re.findall(r'm\.def\("(.*)"\);', written[-1].read_text())
    assert len({each.name for each in torch._C.parse_schema(f"ptoc::{schema}").arguments}) == len(names)


def test_a_program_that_does_not_match_its_stages_is_refused(tmp_path):
    tiles = driver.emit(parse(ADD), "tiles")
    with pytest.raises(PtoError, match="does not match the stages of @add"):
        driver.export(parse(re.sub(r'"argument", \d+', '"argument", 99', tiles, count=1)), tmp_path)


@pytest.mark.parametrize("flags", [["--emit", "llvm"], ["-o", "x"], ["--lower-to-loops"], ["--split-input-file"]])
def test_flags_that_do_not_go_with_export(tmp_path, capsys, flags):
    assert main(["kernel.pto", "--export", str(tmp_path), *flags]) == 2
    assert f"cannot be combined with {flags[0]}" in capsys.readouterr().err


def test_pto_isa_source_has_the_entry_in_the_first_of_its_builds(cann_root):
    """The kernels need the vendor's headers, so only the entry is compiled."""
    source = ptoc.jit(layer).emit(to="pto-isa")
    entry = source[source.rindex("#if !defined(PTOC_CUBE_KERNELS)") :] + "auto* run = ptoc_entry::layer_run;"
    assert re.findall(r"Add\(::launch_(\w+)", entry) == ["layer_stage0", "layer_stage1", "layer_stage2"]
    command = [
        "g++",
        "-fsyntax-only",
        "-include",
        "stdint.h",
        "-Dhalf=short",
        "-I",
        cann_root / "include",
        "-xc++",
        "-",
    ]
    for flags, has_entry in (([], True), (["-DPTOC_CUBE_KERNELS"], False)):
        done = subprocess.run([*command, *flags], input=entry, text=True, capture_output=True)
        assert (done.returncode == 0) == has_entry, done.stderr
