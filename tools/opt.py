"""pto-opt: reads IR at any level, lowers it, and prints IR or source."""

import sys
from collections.abc import Sequence

from ptoc.dialects.limits import room_to_nest
from ptoc.tools.reporting import run_tool


def main(arguments: Sequence[str] | None = None) -> int:
    return run_tool(lambda: _run(arguments))


def _run(arguments: Sequence[str] | None) -> int:
    with room_to_nest():  # which also keeps the cycle collector out of the imports, most of a short run
        from ptoc.tools.opt_driver import PtoOpt
    return PtoOpt("Reads PTO IR at any level, lowers it, and prints IR or source.", arguments).convert()


if __name__ == "__main__":
    sys.exit(main())
