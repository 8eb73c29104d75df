"""A stand-in for bisheng: takes its documented command line, and builds the kernel over the host model."""

import argparse
import os
import re
import sys
from pathlib import Path

from support.host_model.build import BuildError, build_library

_LAUNCH = re.compile(r"\w+<<<\w+, 0, (\w+)>>>\([^;]*\);")
_ARCHS = {"dav-2201": "a3", "dav-3510": "a5"}


def main() -> int:
    parser = argparse.ArgumentParser("bisheng", allow_abbrev=False)
    for flag in ("-shared", "-fPIC"):
        parser.add_argument(flag, action="store_true", required=True)
    parser.add_argument("--npu-arch", choices=_ARCHS, required=True)
    parser.add_argument("-o", type=Path, required=True)
    parser.add_argument("source", type=Path)
    options = parser.parse_args()
    if options.source.suffix != ".asc":
        parser.error("Ascend C has to be in a .asc file")
    if log := os.environ.get("STAND_IN_BUILD_LOG"):
        with open(log, "a") as stream:
            print(options.npu_arch, file=stream)
    source = _LAUNCH.sub(r"StandInLaunch(\1, [=] { \g<0> });", options.source.read_text())
    header = f'#include "{Path(__file__).with_name("launch.h")}"\n#line 1 "{options.source}"\n'
    try:
        build_library(header + os.environ.get("STAND_IN_PREFIX", "") + source, _ARCHS[options.npu_arch], options.o)
    except BuildError as error:
        print(error, file=sys.stderr)
        return 1
    return 0
