"""Prints as PTO-ISA, on the vendor's simulator."""

import ctypes

from interop.isa_host import SIMULATOR, IsaKernel, build

from ptoc.dialects.parsing import parse
from support.printing import AWKWARD, CASES, compiled_and_expected, numbers, numbers_in, tile_program


def test_on_the_simulator(capfd):
    def output():
        ctypes.CDLL(None).fflush(None)
        return capfd.readouterr().out

    python, arguments, expected, _ = compiled_and_expected(CASES["abridged"], capfd)
    texts = {"python": python.emit(*arguments, to="tiles", arch="a3"), "tiles": tile_program()}
    kernels = {name: IsaKernel(parse(text, name), "a3") for name, text in texts.items()}
    assert all("-D_DEBUG --cce-enable-print" in kernel.source for kernel in kernels.values())
    build(kernels, SIMULATOR["a3"])

    kernels["python"](*arguments)
    found = output()
    assert found.count(AWKWARD) == 2
    assert numbers_in(found) == numbers_in(expected)

    kernels["tiles"](x := numbers(4, 8), 0.5, -1)
    found = output()
    assert found.startswith("block 0, 0.50% of 4294967295\n")
    rows = "\n".join(line for line in found.splitlines()[1:] if not any(map(str.isalpha, line)))
    assert numbers_in(rows) == numbers_in(f"{x[:2, :3] * 0.5} {x[2:]} {x[:2, :2].T}")
