"""A stand-in for bisheng: takes its documented command line, and builds the kernel over the host model."""

import argparse
import os
import re
import sys
from pathlib import Path

from support.host_model.build import BuildError, build_object, link_library

_LAUNCH = re.compile(r"\w+<<<(\w+), 0, (\w+)>>>\([^;]*\);")
_ARCHS = {"dav-2201": "a3", "dav-3510": "a5"}


def main(root: Path) -> int:
    parser = argparse.ArgumentParser("bisheng", allow_abbrev=False)
    parser.add_argument("-fPIC", action="store_true")
    goal = parser.add_mutually_exclusive_group(required=True)
    for flag in ("-shared", "-c"):
        goal.add_argument(flag, action="store_true")
    parser.add_argument("-D", action="append")
    parser.add_argument("-W", action="append", default=[])
    parser.add_argument("--npu-arch", choices=_ARCHS)
    parser.add_argument("-o", type=Path, required=True)
    parser.add_argument("input", type=Path)
    options = parser.parse_args()
    if options.input.suffix != ".o" and not (options.input.suffix == ".asc" and options.npu_arch and options.fPIC):
        parser.error("Ascend C has to be in a .asc file, and needs --npu-arch and -fPIC")
    compiled = options.input if options.input.suffix == ".o" else options.o if options.c else Path(f"{options.o}.o")
    try:
        if compiled != options.input:
            _compile(options.input, options.npu_arch, compiled, root)
        if options.shared:  # with the runtime, as bisheng does by default
            runtime = f"-L{root / 'lib64'}", f"-Wl,-rpath,{root / 'lib64'}", "-lascendcl"
            link_library(compiled, options.o, *(f"-W{each}" for each in options.W), *runtime)
    except BuildError as error:
        print(error, file=sys.stderr)
        return 1
    return 0


def _compile(path: Path, npu_arch: str, result: Path, root: Path) -> None:
    if log := os.environ.get("STAND_IN_BUILD_LOG"):
        with open(log, "a") as stream:
            print(npu_arch, file=stream)
    source = _LAUNCH.sub(r"StandInLaunch(\1, \2, [=] { \g<0> });", path.read_text())
    header = f'#include "{Path(__file__).with_name("launch.h")}"\n#line 1 "{path}"\n'
    prefix = os.environ.get("STAND_IN_PREFIX", "")
    build_object(header + prefix + source, _ARCHS[npu_arch], result, "-isystem", root / "include")
