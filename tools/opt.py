"""pto-opt: reads IR at any level, lowers it, and prints IR or source."""

import gc
import sys
from collections.abc import Sequence

from ptoc.dialects.limits import room_to_nest
from ptoc.tools.reporting import run_tool


def main(arguments: Sequence[str] | None = None) -> int:
    return run_tool(lambda: _run(arguments))


def _run(arguments: Sequence[str] | None) -> int:
    # Searching for cycles, in modules and in IR that live to the end anyway, would take a tenth of a short run.
    keep_all = gc.freeze if arguments is None else lambda: None
    with room_to_nest():
        from ptoc.tools.opt_driver import PtoOpt

        keep_all()
        status = PtoOpt("Reads PTO IR at any level, lowers it, and prints IR or source.", arguments).convert()
        keep_all()
    return status


if __name__ == "__main__":
    sys.exit(main())
