"""pto-opt: reads IR at any level, lowers it, and prints IR or source."""

import gc
import sys
from collections.abc import Sequence

from ptoc.tools.reporting import run_tool


def main(arguments: Sequence[str] | None = None) -> int:
    return run_tool(lambda: _run(arguments))


def _run(arguments: Sequence[str] | None) -> int:
    is_own_process = arguments is None
    if is_own_process:  # searching for cycles in IR that lives to the end anyway would take a fifth of the time
        gc.disable()
    from ptoc.tools.opt_driver import PtoOpt

    status = PtoOpt("Reads PTO IR at any level, lowers it, and prints IR or source.", arguments).convert()
    if is_own_process:
        gc.freeze()  # Python collects once more when it exits
    return status


if __name__ == "__main__":
    sys.exit(main())
