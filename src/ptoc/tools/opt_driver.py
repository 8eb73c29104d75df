"""The options of pto-opt, and what it does with its input."""

import argparse
import sys
import time
import traceback
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import IO

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass, PassPipeline
from xdsl.utils.exceptions import DiagnosticException, ParseError, ShrinkException
from xdsl.xdsl_opt_main import xDSLOptMain

from ptoc.dialects.limits import reporting_stack_overflow
from ptoc.dialects.locations import error_at
from ptoc.dialects.parsing import decode, parse, read_text, verify
from ptoc.dialects.pto import PORTABLE, Arch, set_arch
from ptoc.dialects.pto.rules import check_ptoas_rules
from ptoc.errors import Note, PtoError, showing_source
from ptoc.files import replacing
from ptoc.lowering.pipelines import EMITTERS, Stage, emit, lower, stage_of
from ptoc.tools.reporting import FAULT, SUCCESS, UsageError
from ptoc.tools.universe import PASSES

_SPLIT_MARK = "// -----"
_STAGE_FLAGS = {
    "--lower-to-tiles": (Stage.TILES, "fuse and tile tensor ops"),
    "--lower-to-loops": (Stage.LOOPS, "lower to scf, memref, arith and math for the CPU"),
    "--schedule": (Stage.SCHEDULED, "legalise for the chip, plan memory, double-buffer and insert flags"),
    "--lower-to-ascend": (Stage.ASCENDC, "schedule, then lower to the ascendc dialect"),
}
_HELP = {  # xDSL's own lists all its passes, which fills several screens
    "input_file": "a .pto or .mlir file; default: standard input",
    "output_file": "the file to write, which a failed run leaves as it was; default: standard output",
    "passes": f"passes to run, separated by commas: any of xDSL's, or {', '.join(PASSES)}",
    "disable_verify": "check neither the input nor the result of a pass",
    "version": "print the version and exit",
}


class PtoOpt(xDSLOptMain):
    """xDSL's driver, with stage flags, located errors and an output that is never half written."""

    version_format = f"pto-opt {version('ptoc')}, on xDSL {{xdsl_version}}"

    def register_all_arguments(self, arg_parser: argparse.ArgumentParser) -> None:
        arg_parser.prog = "pto-opt"
        arg_parser.usage = "%(prog)s [FILE] [STAGE | -p PIPELINE] [--arch ARCH] [--emit KIND] [-o OUT] [options]"
        stages = arg_parser.add_argument_group("stages (each runs whatever the input still needs)")
        one_stage = stages.add_mutually_exclusive_group()
        for flag, (stage, summary) in _STAGE_FLAGS.items():
            one_stage.add_argument(flag, dest="stage", action="store_const", const=stage, help=summary)
        stages.add_argument("--enable-insert-sync", action="store_true", help="PTOAS's spelling of --schedule")
        chip = arg_parser.add_argument_group("chip and output")
        chip.add_argument(
            "--arch", "--pto-arch", type=str.lower, choices=[a.value for a in Arch], help="default: the module's, or a3"
        )
        chip.add_argument(
            "--pto-level",
            choices=["level1", "level2", "level3"],
            help="level3 requires an address on every tile; the others forbid one",
        )
        chip.add_argument("--emit", choices=["mlir", *EMITTERS], default="mlir", help="what to print; default: mlir")
        chip.add_argument(
            "--export",
            metavar="DIR",
            help="write each kernel's source, C header and torch operator, for CMake",
        )
        chip.add_argument("--entry", metavar="NAME", help="the kernel to export; default: all of them")
        super().register_all_arguments(arg_parser)
        for action in arg_parser._actions:
            action.help = _HELP.get(action.dest, action.help)

    def setup_pipeline(self) -> None:
        try:
            self.pipeline = PassPipeline.parse_spec(self.available_passes, self.args.passes)
        except Exception as error:  # xDSL refuses a pipeline with exceptions of several kinds
            raise UsageError(f"bad pipeline '{self.args.passes}': {str(error).splitlines()[-1].strip()}") from None

    def convert(self) -> int:
        """Processes the input, and writes the output only if all of it succeeds."""
        flagged = self.args.stage
        if flagged not in (None, Stage.TILES) and (flagged is Stage.LOOPS) != (self._stage() is Stage.LOOPS):
            raise UsageError(f"--emit {self.args.emit} cannot follow a lowering to {flagged} IR")
        if self.args.export is not None:
            self._check_export()
        elif self.args.entry is not None:
            raise UsageError("--entry names the kernel for --export, which is not given")
        name = "<stdin>" if self.args.input_file in (None, "-") else self.args.input_file
        text = decode(sys.stdin.buffer, name) if name == "<stdin>" else read_text(name)
        try:
            with showing_source(name, text), reporting_stack_overflow():
                output = f"{_SPLIT_MARK}\n".join(self._convert_chunk(chunk, name) for chunk in self._chunks(text))
        except ShrinkException:
            print("Success, can shrink")
            return SUCCESS
        if self.args.output_file in (None, "-"):
            sys.stdout.write(output)
        else:
            with replacing(self.args.output_file) as stream:
                stream.write(output.encode())
        return FAULT if self.args.shrink else SUCCESS

    def _check_export(self) -> None:
        conflicts = {
            "--emit": self.args.emit != "mlir",
            "-o": self.args.output_file is not None,
            "--lower-to-loops": self.args.stage is Stage.LOOPS,
            "--split-input-file": self.args.split_input_file,
        }
        if given := [flag for flag, is_given in conflicts.items() if is_given]:
            raise UsageError(f"--export writes a folder for the chip, and cannot be combined with {given[0]}")
        if not self.args.export:
            raise UsageError("--export needs the name of a folder")

    def _chunks(self, text: str) -> Iterator[str]:
        lines_before = 0
        for chunk in text.split(_SPLIT_MARK) if self.args.split_input_file else [text]:
            yield "\n" * lines_before + chunk  # so that positions are those of the whole file
            lines_before += chunk.count("\n")

    def _convert_chunk(self, text: str, name: str) -> str:
        try:
            with showing_source(name, text):
                module = self._read(text, name)
                with _without_traceback(module):
                    return self._transform(module)
        except PtoError as error:
            if not (self.args.verify_diagnostics or self.args.parsing_diagnostics):
                raise
            return f"{error}\n"

    def _read(self, text: str, name: str) -> ModuleOp:
        if self.args.frontend in (None, "mlir"):
            module = parse(text, name, self.ctx, verified=False, implicit_module=not self.args.no_implicit_module)
        else:
            module = self._read_with_frontend(BytesIO(text.encode()))
        if self.args.arch is not None:
            set_arch(module, Arch(self.args.arch))
        if not self.args.disable_verify:
            verify(module)
            if PORTABLE not in module.attributes and stage_of(module) is not Stage.LINALG:
                check_ptoas_rules(module, self.args.pto_level and int(self.args.pto_level[-1]))
        return module

    def _read_with_frontend(self, stream: IO[bytes]) -> ModuleOp:
        try:
            return self.parse_chunk(stream, self.args.frontend) or ModuleOp([])
        except ParseError as error:
            raise PtoError(str(error)) from None

    def _transform(self, module: ModuleOp) -> str:
        self._clock = time.perf_counter()
        for each in self.pipeline.passes:
            try:
                each.apply(self.ctx, module)
            except DiagnosticException as error:
                raise error_at(module, f"{each.name}: {error}") from None
            self._observe(each, module)
            self._verify(module)
        if self.args.export is not None:  # which runs every stage itself
            from ptoc.driver import export  # loads NumPy

            export(module, Path(self.args.export), entry=self.args.entry)
            return ""
        if (stage := self._stage()) is not None:
            lower(module, stage, context=self.ctx, after_each=self._observe)
            self._verify(module)
        return self.output_resulting_program(module) if self.args.emit == "mlir" else emit(module, self.args.emit)

    def _stage(self) -> Stage | None:
        if self.args.emit != "mlir":
            return EMITTERS[self.args.emit][0]
        return self.args.stage or (Stage.SCHEDULED if self.args.enable_insert_sync else None)

    def _verify(self, module: ModuleOp) -> None:
        if not self.args.disable_verify:
            verify(module)

    def _observe(self, finished: ModulePass, module: ModuleOp) -> None:
        if self.args.time_passes:
            print(f"Pass {finished.name} took {time.perf_counter() - self._clock:.4f} seconds", file=sys.stderr)
        if self.args.print_between_passes:
            print(f"// IR after {finished.name}:\n{module}\n")
        self._clock = time.perf_counter()


@contextmanager
def _without_traceback(module: ModuleOp) -> Generator[None]:
    """Passes, xDSL's among them, may meet IR that they were not written for, above all with --disable-verify."""
    try:
        yield
    except (PtoError, ShrinkException, OSError, MemoryError):
        raise
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        where = Note(f"please report it, with the input: {type(error).__name__} at {frame.filename}:{frame.lineno}")
        raise error_at(module, f"internal error: {error}", where) from None
