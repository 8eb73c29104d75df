"""`ptoc.print` and `pto.tprint` on the host targets."""

import io
import re
import sys

import numpy as np
import pytest

import ptoc
from ptoc.dialects.parsing import parse
from ptoc.embedding import emit
from support import cube_programs, mixed_programs
from support.printing import CASES, compiled_and_expected, numbers, tile_program
from support.tile_text import function

on_hosts = pytest.mark.parametrize("target", ["cpu", "interp", "sim"])


@pytest.mark.parametrize("target", [("cpu",), ("interp",), ("sim", "a3"), ("sim", "a5")], ids="-".join)
@pytest.mark.parametrize("name", CASES)
def test_a_kernel_prints_what_python_would(name, target, capsys):
    kernel, arguments, expected, results = compiled_and_expected(CASES[name], capsys)
    for _ in range(1 + (target == ("cpu",))):  # a second call would otherwise skip Python
        kernel.on(*target)(*arguments)
        assert capsys.readouterr().out == expected
    for found, wanted in zip(arguments, results, strict=True):
        assert np.array_equal(found, wanted)


@on_hosts
def test_only_the_valid_part_is_shown(target, capsys):
    @ptoc.jit
    def edges(x: ptoc.Tensor([ptoc.DYNAMIC], ptoc.DT_INT32)):
        for i in ptoc.loop(0, x.shape[0], 4):
            part = ptoc.view(x, [4], [i]) + 40
            ptoc.print(part, part.valid_shape, {"of": x.shape[0]})

    edges.on(target)(numbers(6, dtype=np.int32))
    assert capsys.readouterr().out == "[0 1 2 3] [4] {'of': 6}\n[4 5] [2] {'of': 6}\n"


@pytest.mark.parametrize("level", ["tensor", "tiles", "loops", "scheduled"])
def test_prints_survive_as_text(level, capsys):
    kernel, arguments, expected, _ = compiled_and_expected(CASES["abridged"], capsys)
    ptoc.compile(kernel.emit(*arguments, to=level), "sim" if level == "scheduled" else "interp")(*arguments)
    assert capsys.readouterr().out == expected


@on_hosts
@pytest.mark.parametrize("has_flags", [False, True])
def test_tile_programs_print_block_by_block(target, has_flags, capsys):
    x = numbers(4, 8)
    ptoc.compile(tile_program(has_flags=has_flags), target)(x, 0.5, -1, blocks=3)
    arrays = f"{x[:2, :3] * 0.5}\n{x[2:]}\n{x[:2, :2].T}\n"
    assert capsys.readouterr().out == "".join(f"block {n}, 0.50% of 4294967295\n{arrays}" for n in range(3))


@on_hosts
def test_a_view_is_checked_before_it_is_printed(target):
    view = "!pto.tensor_view<?xf32>"
    body = f"%v = pto.make_tensor_view %x, shape = [%c9], strides = [%c1] : {view}\npto.tprint ins(%v : {view})"
    with pytest.raises(ptoc.PtoError, match=r"<input>:\d+:\d+: error: pto.tprint is out of bounds"):
        ptoc.compile(function("%x: !pto.ptr<f32>", body), target)(numbers(8))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [('"%s", %n : i32', "found '%s'"), ('"%f", %n : i32', "a float for %f"), ('"%d %d", %n : i32', "2 conversions")],
)
def test_a_wrong_format_is_refused(arguments, message):
    with pytest.raises(ptoc.PtoError, match=message):
        ptoc.compile(function("%n: i32", f"pto.print ins({arguments})"))


@on_hosts
def test_what_precedes_a_fault_is_printed_once(target, capsys):
    @ptoc.jit
    def look_up(table, rows, out):
        out[0] = table[0]
        ptoc.print("rows", rows)
        out[1:] = table[rows]
        ptoc.print("done")

    with pytest.raises(ptoc.PtoError, match="out of range"):
        look_up.on(target, strict=target != "cpu")(numbers(4), np.int32([1, 7]), numbers(3))
    assert capsys.readouterr().out == "rows [1 7]\n"


@pytest.mark.parametrize("fault", [BrokenPipeError, KeyboardInterrupt])
def test_a_fault_of_the_stream_ends_native_code(fault, monkeypatch):
    class Broken(io.StringIO):
        def write(self, text):
            raise fault

    @ptoc.jit
    def endless(x):
        for i in ptoc.loop(1 << 50):
            ptoc.print(i)

    monkeypatch.setattr(sys, "stdout", Broken())
    with pytest.raises(fault):
        endless.on("cpu")(numbers(1))


def test_a_star_import_leaves_pythons_print_alone():
    assert "print" not in ptoc.__all__


def with_print_before(text, op):
    """The program, with a print of the first operand of its last `op`."""
    *_, found = re.finditer(rf"pto\.{op}\w* ?(?:ins)?\((%\w+) : (.*?>)\)", text)
    return f"{text[: found.start()]}pto.tprint ins({found[1]} : {found[2]})\n{text[found.start() :]}"


@on_hosts
def test_an_accumulator_is_shown_by_rows(target, capsys):
    program = cube_programs.matmul("f16", 5, 40, 20)
    text = with_print_before(program.text, "tstore")
    ptoc.compile(text, target)(*program.arguments())
    assert capsys.readouterr().out == f"{program.expected.astype(np.float32)}\n"
    if target == "sim":
        with pytest.raises(ptoc.PtoError, match="cannot print a tile in acc"):
            emit(parse(text, "kernel.pto"), "ascendc")


def test_the_cores_of_a_mixed_kernel_print_alike_everywhere(capsys):
    program, outputs = mixed_programs.to_vectors("a3", 1, steps=2), []
    for target in ("cpu", "interp", "sim"):
        ptoc.compile(with_print_before(program.text, "tstore"), target, "a3")(*program.arguments())
        outputs.append(sorted(capsys.readouterr().out.split("]]\n")))
    assert len(outputs[0]) == 2 * 2 + 1
    assert outputs[0] == outputs[1] == outputs[2]
