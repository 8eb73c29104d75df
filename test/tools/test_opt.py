"""pto-opt: its stages, its exit statuses, and files as people save them."""

import io
import os
import re
import signal
import stat
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from ptoc.dialects.limits import MAX_NESTING, MAX_TEXT_BYTES
from ptoc.tools.opt import main

SAMPLE = Path(__file__).with_name("inputs") / "double.pto"
TEXT = SAMPLE.read_text()
COMMAND = [sys.executable, "-m", "ptoc.tools.opt"]


class Ended(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def opt(capsys, monkeypatch):
    def call(*arguments, text=""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        try:
            status = main([*map(str, arguments)])
        except SystemExit as stop:
            status = stop.code
        return Ended(status, *capsys.readouterr())

    return call


@pytest.mark.parametrize(
    ("flags", "word"),
    [
        ([], "pto.tadd"),
        (["--lower-to-tiles"], "pto.tadd"),
        (["--lower-to-loops"], "arith.addf"),
        (["--schedule"], "pto.set_flag"),
        (["--enable-insert-sync", "--pto-arch", "A5"], 'pto.target_arch = "a5"'),
        (["--lower-to-ascend"], "ascendc."),
        (["-p", "pto-schedule{arch=a2},cse"], 'pto.target_arch = "a2"'),
        (["--emit", "llvm"], "fadd"),
        (["--emit", "ascendc", "--arch", "a5"], "dav-3510"),
        (["--lower-to-ascend", "--emit", "pto-isa"], "TADD(t, t, t);"),
        (["-t", "pto-isa"], "TADD(t, t, t);"),
    ],
)
def test_stages_and_emitters(opt, flags, word):
    done = opt(*flags, text=TEXT)
    assert (done.status, done.err) == (0, "")
    assert word in done.out


def test_stages_can_be_piped(opt):
    def code(source):
        return [line for line in source.splitlines() if "//" not in line]

    scheduled = opt("--schedule", text=TEXT).out
    assert opt("--schedule", text=scheduled).out == scheduled
    lowered = opt("--lower-to-ascend", text=scheduled).out
    assert code(opt("--emit", "ascendc", text=lowered).out) == code(opt("--emit", "ascendc", text=TEXT).out)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--schedule", "--lower-to-loops"], "not allowed with"),
        (["--lower-to-loops", "--emit", "ascendc"], "--emit ascendc cannot follow a lowering to loops IR"),
        (["--arch", "a4"], "invalid choice"),
        (["-p", "pto-nothing"], "bad pipeline 'pto-nothing'"),
        (["-p", "pto-schedule{chip=a5}"], "bad pipeline"),
        (["-t", "nothing"], "nothing"),
    ],
)
def test_a_wrong_call_has_status_2(opt, flags, message):
    done = opt(*flags, text=TEXT)
    assert (done.status, done.out) == (2, "")
    assert message in done.err


def test_help_is_short_and_names_the_passes(opt):
    done = opt("--help")
    assert done.status == 0
    assert "pto-plan-memory" in re.sub(r"-\n +", "-", done.out)
    assert len(done.out.splitlines()) < 90


@pytest.mark.parametrize(
    "data",
    [
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        f"\ufeff{TEXT}".encode("utf-16-be"),
        TEXT.replace("\n", "\r").encode("utf-32"),
        TEXT.replace("Doubles", "加倍 乗").encode("gbk"),
        TEXT.replace("Doubles", "двойной مضاعف \u2028 \x85 🙂").encode(),
        TEXT.replace("Doubles", "表").encode("shift_jis"),
        TEXT.replace(" ", "\t").encode(),
        TEXT.rstrip().encode(),
        (TEXT + "// the end").encode(),
    ],
    ids=lambda data: data[:16].decode("ascii", "replace"),
)
def test_files_as_people_save_them(opt, tmp_path, data):
    (folder := tmp_path / "my kernels 内核").mkdir()
    (folder / SAMPLE.name).write_bytes(data)
    assert opt(folder / SAMPLE.name, "--emit", "pto-isa") == opt(SAMPLE, "--emit", "pto-isa")


@pytest.mark.parametrize("name", ["k.mlir", "K.PTO", "k.txt", "k"])
def test_the_suffix_does_not_matter(opt, tmp_path, name):
    (tmp_path / name).write_text(TEXT)
    assert opt(tmp_path / name) == opt(SAMPLE)


def test_an_error_has_its_position_and_line_in_any_encoding(opt, tmp_path):
    (path := tmp_path / "k.pto").write_bytes(
        TEXT.replace("pto.tadd", "pto.taddd").replace("\n", "\r\n").encode("utf-16")
    )
    done = opt(path)
    heading, line, caret = done.err.splitlines()
    assert (done.status, heading) == (1, f"{path}:11:3: error: unknown op 'pto.taddd'; did you mean 'pto.tadd'?")
    assert (line[:15], caret) == ("  pto.taddd ins", "  ^")


def test_a_missing_file_and_a_folder(opt, tmp_path):
    assert opt(tmp_path / "none") == (1, "", f"error: cannot read '{tmp_path / 'none'}': No such file or directory\n")
    assert opt(tmp_path) == (1, "", f"error: cannot read '{tmp_path}': Is a directory\n")


def nested(depth):
    opening = "scf.for %i# = %c0 to %c1 step %c1 {\n"
    loops = "".join(opening.replace("#", str(level)) for level in range(depth))
    return TEXT.replace("  pto.tadd", f"{loops}pto.tadd").replace("  pto.tstore", f"{'}' * depth}\npto.tstore")


@pytest.mark.parametrize("kind", ["mlir", "llvm", "ascendc", "pto-isa"])
def test_nesting_up_to_the_limit_compiles(opt, kind):
    done = opt("--emit", kind, text=nested(MAX_NESTING))
    assert (done.status, done.err) == (0, "")


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda: nested(MAX_NESTING + 1), "limit of 100"),
        (lambda: "module {" * 100_000, "limit of 100"),
        (lambda: f"module attributes {{a = {'[' * 100_000}", "limit of 100"),
        (lambda: " " * (MAX_TEXT_BYTES + 1), "limit of 32 MiB"),
        (lambda: f"func.func private @f(!pto.tensor_view<{'2x' * 9}f32>)", "limit of 8"),
        (lambda: "%c = arith.constant 1 : i99999999999", "limit of 9999999 bits"),
        (lambda: "#a0 = [1]\n" + "".join(f"#a{n + 1} = [#a{n}, #a{n}]\n" for n in range(60)), "limit of 1 MiB"),
    ],
)
def test_past_a_limit_the_error_names_it(opt, make, limit):
    done = opt(text=make())
    assert done.status == 1
    assert re.match(rf"<stdin>:\d+:\d+: error: .*{limit}", done.err)
    assert len(done.err) < 500


def test_a_pass_that_breaks_leaves_no_traceback(opt, monkeypatch):
    monkeypatch.setattr("ptoc.lowering.loops.InlineCalls.apply", lambda *_: {}["key"])
    done = opt("--lower-to-loops", text=TEXT)
    assert done.status == 1
    assert re.fullmatch(
        r"<stdin>:1:1: error: internal error: 'key'\n.*\n.*\nnote: please report .*KeyError.*\n", done.err
    )


@pytest.mark.parametrize("before", ["", "module attributes {a = "])
def test_a_string_that_is_never_closed(opt, before):
    assert f":1:{len(before) + 1}: error: this string has no closing quote" in opt(text=f'{before}"{"x" * 200}\n').err


def test_a_message_shows_names_as_short_plain_text(opt):
    done = opt(text=f'"\\1B[2J{"t" * 100_000}"() : () -> ()')
    assert done.err.startswith("<stdin>:1:1: error: unknown or unsupported op '\\x1b[2Jttt")
    assert len(done.err) < 1000


class TestOutputFile:
    @pytest.mark.parametrize("text", ["not IR", f"{TEXT}// -----\nnot IR"])
    def test_a_failed_run_leaves_it_as_it_was(self, opt, tmp_path, text):
        (out := tmp_path / "out").write_text("before")
        assert opt("--split-input-file", "-o", out, text=text).status == 1
        assert (out.read_text(), list(tmp_path.iterdir())) == ("before", [out])

    def test_a_full_disk_leaves_it_as_it_was(self, tmp_path):
        (out := tmp_path / "out").write_text("before")
        limited = (
            "import resource, sys; resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99)); import ptoc.tools.opt as o"
        )
        command = [sys.executable, "-B", "-c", f"{limited}; sys.exit(o.main())", SAMPLE, "-o", out]
        done = subprocess.run(command, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (1, f"error: cannot write '{out}': File too large\n")
        assert (out.read_text(), list(tmp_path.iterdir())) == ("before", [out])

    def test_it_keeps_its_mode_and_its_links(self, opt, tmp_path):
        (out := tmp_path / "out").touch(0o640)
        (link := tmp_path / "link").symlink_to(out)
        assert opt(SAMPLE, "-o", link) == (0, "", "")
        assert (link.is_symlink(), stat.S_IMODE(out.stat().st_mode), out.read_text()) == (True, 0o640, opt(SAMPLE).out)

    def test_it_may_be_the_input(self, opt, tmp_path):
        (path := tmp_path / "k.pto").write_text(TEXT)
        assert opt(path, "-o", path).status == 0
        assert path.read_text() == opt(SAMPLE).out

    def test_a_missing_folder_is_named(self, opt, tmp_path):
        assert f"cannot write '{tmp_path}/no/out'" in opt(SAMPLE, "-o", tmp_path / "no/out").err


def test_a_closed_pipe_ends_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*COMMAND, SAMPLE], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


def test_ctrl_c_ends_quietly(tmp_path):
    os.mkfifo(source := tmp_path / "slow.pto")
    process = subprocess.Popen(
        [*COMMAND, source, "-o", tmp_path / "out"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell ignores it in background jobs
    )
    with source.open("w"):  # which waits until the tool reads
        process.send_signal(signal.SIGINT)
    assert (process.communicate()[1], process.returncode) == (b"", 130)
    assert list(tmp_path.iterdir()) == [source]
