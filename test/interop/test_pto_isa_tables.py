"""Gathers and scatters as PTO-ISA give NumPy's values on the vendor's simulator, even with indices out of range."""

from interop.isa_host import SIMULATOR, IsaKernel, build

from ptoc.dialects.pto import ScatterAtomic
from support.table_cases import CASES, check


def test_on_the_simulator():
    # It ignores AtomicAdd.
    kernels = {case: IsaKernel(case.module(), "a5") for case in CASES if case.atomic is not ScatterAtomic.ADD}
    build({str(case): kernel for case, kernel in kernels.items()}, SIMULATOR["a5"])
    for case, kernel in kernels.items():
        check(case, kernel, 7, strays=True)
