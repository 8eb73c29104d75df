"""pto-run on files."""

import json
import signal
import subprocess
import sysconfig
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import ptoc
from ptoc.driver import Kernel
from ptoc.tools.run import main
from support.tile_text import function

SCALE = str(Path(__file__).parent / "inputs" / "scale.pto")
SIGNATURE = "scale(x: f32*, y: f32*, k: f32)"
X = np.arange(64, dtype=np.float32).reshape(8, 8)


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)
    np.save("y.npy", np.zeros_like(X))


@pytest.fixture
def run(capsys):
    def run(*words, status=0):
        try:
            found = main(words)
        except SystemExit as stop:
            found = stop.code
        output, messages = capsys.readouterr()
        assert found == status, messages
        return messages if status else output

    return run


@pytest.mark.parametrize("target", ["cpu", "interp", "sim"])
def test_written_arrays_are_saved_and_inputs_are_left_alone(run, target):
    run(SCALE, "x.npy", "--target", target, "y.npy", "-1e-0", "--blocks", "2", "-o", "new/out")
    assert [path.name for path in Path("new/out").iterdir()] == ["arg1.npy"]
    np.testing.assert_array_equal(np.load("new/out/arg1.npy"), -X, strict=True)
    assert not np.load("y.npy").any()


def test_the_command_summarises_what_it_does_not_save():
    command = [Path(sysconfig.get_path("scripts"), "pto-run"), SCALE, "x.npy", "y.npy", "2"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert output.startswith("arg1 (y): f32[8, 8], min 0.0, max 15.5, mean 3.875\n[[ 0.   0.5  1. ")


@pytest.mark.parametrize(
    ("literal", "divisor"), [("0x10", 16), ("08", 8), ("-.5", -0.5), ("-inf", -np.inf), ("-0", -0.0)]
)
def test_literals(run, literal, divisor):
    run(SCALE, "x.npy", "y.npy", literal, "-o", ".")
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(np.load("arg1.npy")[:4], X[:4] / divisor)


@pytest.mark.parametrize("array", [np.asfortranarray(X), X.astype(X.dtype.newbyteorder())], ids=["fortran", "swapped"])
def test_any_order_of_axes_and_bytes(run, array):
    np.save("x.npy", array)
    run(SCALE, "x.npy", "x.npy", "2", "-o", ".")
    np.testing.assert_array_equal(np.load("arg1.npy"), np.concatenate([X[:4] / 2, X[4:]]), strict=True)


@pytest.mark.parametrize("saved_as", [ml_dtypes.bfloat16, np.uint16, None])
def test_bf16_comes_as_its_bits(run, saved_as):
    body = "%t = pto.alloc_tile : !T<4x16xbf16>\nload %t, %x\ntneg %t -> %t\nstore %t, %x"
    Path("k.pto").write_text(function("%x: !pto.ptr<bf16>", body, "a5"))
    x, name = X.astype(ml_dtypes.bfloat16), "x.bin" if saved_as is None else "x.npy"
    x.tofile(name) if saved_as is None else np.save(name, x.view(saved_as))
    assert "min -63.0, max -0.0" in run("k.pto", name)
    run("k.pto", name, "-o", ".")
    np.testing.assert_array_equal(np.load("arg0.npy").view(x.dtype).ravel(), -x.ravel())


@pytest.mark.parametrize("level", ["tensor", "tiles", "loops"])
def test_a_tensor_kernel_runs_at_any_level_and_shapes_raw_files(run, level):
    @ptoc.jit
    def row_sums(x, out):
        out[:] = ptoc.sum(x, -1)

    Path("k.mlir").write_text(row_sums.emit(X, X[0].copy(), to=level))
    X.tofile("x.bin")
    X[0].tofile("y.bin")
    run("k.mlir", "x.bin", "y.bin", "-o", ".")
    np.testing.assert_array_equal(np.load("arg1.npy"), X.sum(-1))
    assert "8 elements, which do not make a f32[8, 8]" in run("k.mlir", "y.bin", "y.bin", status=2)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "expected 3 arguments, found 0"),
        (["x.npy", "2", "2"], "argument 'y' must be a .npy or .bin file, found '2'"),
        (["x.npy", "y.npy", "two"], "argument 'k' must be a number, found 'two'"),
        (["doubles.npy", "y.npy", "2"], "argument 'x' has elements of float64"),
        (["odd.bin", "y.npy", "2"], "'odd.bin' has 7 bytes"),
        (["renamed.bin", "y.npy", "2"], "'renamed.bin' is an .npy file"),
        (["archive.bin", "y.npy", "2"], "'archive.bin' is an archive"),
    ],
)
def test_wrong_arguments_show_the_signature(run, words, message):
    np.save("doubles.npy", np.zeros(64))
    Path("odd.bin").write_bytes(bytes(7))
    Path("renamed.bin").write_bytes(Path("x.npy").read_bytes())
    with open("archive.bin", "wb") as archive:
        np.savez(archive, X)
    messages = run(SCALE, *words, status=2)
    assert message in messages
    assert SIGNATURE in messages


def test_raw_elements_in_a_file_called_npy_are_refused(run):
    X.tofile("raw.npy")
    assert "cannot read 'raw.npy' as an array" in run(SCALE, "raw.npy", "y.npy", "2", status=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--strict --target cpu", "--strict needs the interp or sim target"),
        ("--profile p.json --target cpu", "--profile needs the sim target"),
        ("--profile p.txt", "--profile writes .json or .svg"),
        ("--blocks 0", "blocks must be an integer from 1"),
        ("--target gpu", "invalid choice"),
        ("--self-test", "--self-test takes no file"),
    ],
)
def test_wrong_options(run, options, message):
    assert message in run(SCALE, "x.npy", "y.npy", "2", *options.split(), status=2)


def test_an_output_never_replaces_an_input(run):
    np.save("arg1.npy", X)
    assert "is an input" in run(SCALE, "x.npy", "arg1.npy", "2", "-o", ".", status=2)
    np.testing.assert_array_equal(np.load("arg1.npy"), X)


def test_files_that_cannot_be_read(run):
    np.save("objects.npy", np.array([{}]), allow_pickle=True)
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:-4])
    Path("empty.npy").touch()
    assert "it holds pickled objects" in run(SCALE, "objects.npy", "y.npy", "2", status=1)
    for name in "cut.npy", "empty.npy", "missing.npy":
        assert f"cannot read '{name}'" in run(SCALE, name, "y.npy", "2", status=1)
    assert "cannot read 'missing.pto'" in run("missing.pto", status=1)


def test_a_fault_of_the_kernel_is_located_and_leaves_no_output(run):
    messages = run(SCALE, "x.npy", "y.npy", "2", "--blocks", "3", "-o", "out", status=1)
    assert "scale.pto:19:3: error: 'pto.tload' reaches outside the array passed for 'x'" in messages
    assert not Path("out").exists()


def test_an_interrupt_can_end_native_code(run, monkeypatch):
    handlers, previous = [], signal.signal(signal.SIGINT, signal.default_int_handler)
    monkeypatch.setattr(Kernel, "run", lambda *_: handlers.append(signal.getsignal(signal.SIGINT)))
    run(SCALE, "x.npy", "y.npy", "2")
    assert [*handlers, signal.signal(signal.SIGINT, previous)] == [signal.SIG_DFL, signal.default_int_handler]


def test_strict_stops_at_a_zero_divisor(run):
    assert "1 NaN" in run(SCALE, "x.npy", "y.npy", "0")
    assert "scale.pto:20:3: error: 'pto.tdivs' has a zero" in run(SCALE, "x.npy", "y.npy", "0", "--strict", status=1)


def test_a_profile_comes_from_the_simulator(run):
    assert "128 bytes loaded" in run(SCALE, "x.npy", "y.npy", "2", "--profile", "p.json")
    assert json.loads(Path("p.json").read_text())["traceEvents"]


def test_a_script_gets_all_that_follows_it(run):
    Path("s.py").write_text("import sys, pypto\nprint(sys.argv[1:], pypto.DT_FP32 is not None)\nsys.exit(0)")
    assert run("s.py", "--target", "x", "-h") == "['--target', 'x', '-h'] True\n"


def test_debug_nans_names_the_line_and_the_element(run):
    assert "arg1" in run(SCALE, "x.npy", "y.npy", "2", "--debug-nans")
    message = run(SCALE, "x.npy", "y.npy", "1e-37", "--debug-nans", "--target=sim", "--blocks=2", status=1)
    assert all(part in message for part in ("scale.pto:", "'pto.tdivs' makes an infinity", "x[4, 3]"))
    assert "needs the cpu" in run(SCALE, "x.npy", "y.npy", "2", "--debug-nans", "--target", "npu", status=2)


def test_compare_gives_its_verdict_as_the_status(run, capsys):
    assert run(SCALE, "x.npy", "y.npy", "2", "--compare", "interp,sim:a5") == "interp and sim:a5 agree exactly\n"
    assert "two different targets" in run(SCALE, "x.npy", "y.npy", "2", "--compare", "cpu", status=2)
    assert "cannot be used with" in run(SCALE, "x.npy", "y.npy", "2", "--compare", "cpu,sim", "-o", "out", status=2)
    np.save("rows.npy", np.ones((32, 64), np.float32))
    race = str(Path(__file__).parents[2] / "examples" / "race.pto")
    assert main([race, "rows.npy", "rows.npy", "--compare", "interp,sim"]) == 1
    assert "sim stops at a fault" in capsys.readouterr().out
