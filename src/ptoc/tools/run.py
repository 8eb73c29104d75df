"""pto-run: runs a function of an IR file on arrays from files, or a PyPTO script as it is."""

import argparse
import re
import signal
import sys
import threading
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ptoc.tools.reporting import FAULT, SUCCESS, UsageError, run_tool

if TYPE_CHECKING:
    from ptoc.driver import Kernel

_USAGE = """\
%(prog)s FILE [ARG ...] [--target TARGET] [--arch ARCH] [--entry NAME] [--blocks N] [-o DIR]
               [--profile OUT] [--strict] [--debug-nans] [--compare TARGETS]
       %(prog)s SCRIPT.py [its own arguments]
       %(prog)s --self-test [--target TARGET] [--arch ARCH]"""
_PROFILE_KINDS = (".json", ".svg")
_NEGATIVE_NUMBER = re.compile(r"-(\.?\d|inf|nan)", re.IGNORECASE)


class _Parser(argparse.ArgumentParser):
    """Takes any word that reads as a number, such as -1e3 or -inf, as an argument and not as an option."""

    def _parse_optional(self, arg_string: str) -> Any:
        return None if _NEGATIVE_NUMBER.match(arg_string) else super()._parse_optional(arg_string)


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    return run_tool(lambda: _run(words))


def _run(words: list[str]) -> int:
    if words and words[0].endswith(".py"):
        from ptoc.tools.script import run_script

        return run_script(words[0], words[1:])
    parser = _parser()
    options = parser.parse_intermixed_args(words)
    if options.self_test:
        if options.file is not None:
            parser.error("--self-test takes no file")
        from ptoc.tools.self_test import self_test

        return self_test(options.target or "npu", options.arch)
    if options.file is None:
        parser.error("name a file to run")
    if options.file.endswith(".py"):
        parser.error("a script comes first, and takes its target from PTOC_TARGET and PTOC_ARCH")
    return _run_file(options)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser("pto-run", _USAGE, "Runs a function of a PTO file, or a PyPTO script.", allow_abbrev=False)
    add = parser.add_argument
    add("file", nargs="?", metavar="FILE", help="IR at any level, or a Python script")
    add("arguments", nargs="*", metavar="ARG", help="a .npy or raw .bin file for an array, a literal for a scalar")
    add("--target", choices=["cpu", "interp", "sim", "npu"], help="default: PTOC_TARGET, or cpu")
    add("--arch", "--pto-arch", type=str.lower, choices=["a2", "a3", "a5"], help="default: the module's, or a3")
    add("--entry", metavar="NAME", help="the function to run, if there are several")
    add("--blocks", type=int, metavar="N", help="how many blocks to launch; default for tile IR: 1")
    add("-o", dest="output", type=Path, metavar="DIR", help="save written arrays as DIR/arg<i>.npy; default: a summary")
    add("--profile", type=Path, metavar="OUT", help="run on sim and save its timeline as .json (Perfetto) or .svg")
    add("--strict", action="store_true", help="stop at a zero divisor; runs on interp unless --target is sim")
    add("--debug-nans", action="store_true", help="stop at the first line that makes a NaN or an infinity")
    add("--compare", metavar="TARGETS", help="run on each, as in cpu,sim:a5, and name the first line that differs")
    add("--self-test", action="store_true", help="run known kernels on a target, by default npu, and check them")
    add("--version", action=_Version, nargs=0, help="print the version and exit")
    return parser


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"pto-run {version('ptoc')}")
        parser.exit()


def _run_file(options: argparse.Namespace) -> int:
    from ptoc.driver.binding import ArgumentError
    from ptoc.tools import array_files

    kernel = _compile(options)
    try:
        values = array_files.read_arguments(kernel.interface, options.arguments)
        if options.compare is not None:
            print(comparison := kernel.compare(*values, targets=options.compare, blocks=options.blocks))
            return SUCCESS if comparison.agrees else FAULT
        written = {position: values[position] for position, p in enumerate(kernel.parameters) if p.written}
        if options.output is not None:
            array_files.check_destinations(options.output, written, options.arguments)
        if options.profile is None:
            with _interruptible(kernel):
                kernel.run(values, options.blocks)
        else:
            _profile(kernel, values, options.blocks, options.profile)
    except ArgumentError as error:
        raise UsageError(error.message) from None
    if options.output is not None:
        array_files.save_all(options.output, written)
        return SUCCESS
    for position, array in written.items():
        print(array_files.summary(position, kernel.parameters[position], array))
    return SUCCESS


def _compile(options: argparse.Namespace) -> "Kernel":
    from ptoc.driver import Target, choose_target, compile

    implied = "sim" if options.profile is not None else "interp" if options.strict else None
    name = options.target or implied if options.compare is None else _first_compared(options)
    if options.profile is not None and name != "sim":
        raise UsageError(f"--profile needs the sim target, found {name}")
    if options.profile is not None and options.profile.suffix.lower() not in _PROFILE_KINDS:
        raise UsageError(f"--profile writes {' or '.join(_PROFILE_KINDS)}, found '{options.profile}'")
    if options.strict and name not in ("interp", "sim"):
        raise UsageError(f"--strict needs the interp or sim target, found {name}")
    if options.debug_nans and name == "npu":
        raise UsageError("--debug-nans needs the cpu, interp or sim target, found npu")
    target = choose_target(None if name is None else Target.named(name), None, None, ())
    checks = {"strict": options.strict, "debug_nans": options.debug_nans}
    return compile(Path(options.file), target.name, options.arch or target.arch, options.entry, **checks)


def _first_compared(options: argparse.Namespace) -> str:
    from ptoc.driver.debugging.comparison import named_targets
    from ptoc.errors import PtoError

    if any([options.target, options.output, options.profile, options.strict, options.debug_nans]):
        raise UsageError("--compare cannot be used with --target, -o, --profile, --strict or --debug-nans")
    try:
        return next(iter(named_targets(options.compare, None).values())).name
    except PtoError as error:
        raise UsageError(error.message) from None


@contextmanager
def _interruptible(kernel: "Kernel") -> Generator[None]:
    """Native code never returns to Python to see an interrupt, so while it runs, one ends the process at once."""
    is_usual = threading.current_thread() is threading.main_thread() and (
        signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )
    if kernel.target.name != "cpu" or not is_usual:
        yield
        return
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _profile(kernel: "Kernel", values: Sequence[Any], blocks: int | None, path: Path) -> None:
    profile = kernel.profile(*values, blocks=blocks)
    profile.save(path)
    print(profile)


if __name__ == "__main__":
    sys.exit(main())
