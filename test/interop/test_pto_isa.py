"""Our PTO-ISA output, run on the vendor's CPU simulator and on the vendor's device code for A2 and A3."""

import re
from functools import cache
from itertools import islice

import ml_dtypes
import numpy as np
import pytest
from interop.isa_host import DEVICE_CODE, SIMULATOR, IsaKernel, build

import ptoc
from ptoc.embedding import parse
from support.aliased_tile_programs import ARRAY_TILES, Program
from support.awkward_names import NAMES, kernel_with_awkward_names
from support.handle_chains import Chain
from support.handle_programs import ELEMENTS, PROGRAMS
from support.instruction_cases import instruction_cases
from support.scalar_ops import cases_for_chips, kernel_of, mismatches

SIMULATOR_FAULTS = {
    r"t((row|col)expand(add|sub|mul|max|min)|col(sum|max))-u?i\d+": "it takes only floats, unlike the device code",
    r"tcvt-\w+-b?f\d+-(ROUND|FLOOR|CEIL|TRUNC|ODD)": "it ignores the mode of a conversion to a float type",
    r"tcvt-f16-i16-\w+": "it clamps to 32767 rounded to f16, which is 32768, and that wraps",
}
"""The instructions that do not run on the simulator, and why. All of those of A2 and A3 run on the device code."""

MENDED_IN_THE_SIMULATOR = {
    "TLOAD": "it clears the whole tile first, and so whatever else shares those bytes; that part is undone",
    "TCMP": "it refuses a mask of bytes",
    "TCMPS": "it ignores the pitch of the mask, and takes values within 1e-9 for equal",
    "TSEL": "it reads on from one row of the mask into the next, unless the columns fill whole bytes",
    "TSORT32": "it converts an index to the scores' type, and lets runs of f16 overlap; it still orders each run",
    "TSELS": "it has an older instruction's operands",
}
"""include/simulator_mends.h stands in for these. TCMPS and TSEL also run as the vendor wrote them, on one row."""

WRONG_ON_THE_SIMULATOR = {
    "a store that adds": "it ignores AtomicAdd, and stores",
    "a block for each row": "it takes element i of a row-major operand of TROWEXPAND…, and not its row i",
}
"""These programs run there, but their values are not compared."""

FAULTY_ASSERTION = "TSHLS", "TSHRS"
"""In a debug build, the device code compares these instructions' rows with their columns. They still compile."""


@cache
def cases(arch):
    return {case.name: case for case in instruction_cases(arch)}


def simulated_names(arch):
    return [name for name in cases(arch) if not any(re.fullmatch(fault, name) for fault in SIMULATOR_FAULTS)]


def assert_like_the_interpreter(kernel, module, arguments):
    expected = [each.copy() if isinstance(each, np.ndarray) else each for each in arguments]
    ptoc.compile(module, "interp")(*expected)
    kernel(*arguments)
    for found, wanted in zip(arguments, expected, strict=True):
        assert np.asarray(found).tobytes() == np.asarray(wanted).tobytes(), f"{found} != {wanted} in\n{kernel.source}"


@cache
def built(arch, flags):
    names = cases(arch) if flags is DEVICE_CODE else simulated_names(arch)
    kernels = {name: IsaKernel(cases(arch)[name].module.clone(), arch) for name in names}
    build(kernels, flags)
    return kernels


@pytest.mark.parametrize(("arch", "name"), [(arch, name) for arch in SIMULATOR for name in simulated_names(arch)])
def test_instruction_on_the_simulator(arch, name):
    case = cases(arch)[name]
    assert_like_the_interpreter(built(arch, SIMULATOR[arch])[name], case.module, case.fresh_arguments())


@pytest.mark.parametrize("name", cases("a3"))
def test_instruction_on_the_device_code(name):
    case, kernel = cases("a3")[name], built("a3", DEVICE_CODE)[name]
    assert case.instruction in kernel.source or case.instruction == "TSCATTER"  # which is written as a loop
    if case.instruction in FAULTY_ASSERTION:
        with pytest.raises(AssertionError, match="Number of rows of src and dst"):
            kernel(*case.fresh_arguments())
    else:
        kernel(*case.fresh_arguments())


def test_the_simulators_own_mask_instructions_on_one_row():
    chosen = {case.name: case for case in instruction_cases("a3", rows=1) if case.instruction in ("TCMPS", "TSEL")}
    kernels = {name: IsaKernel(case.module.clone(), "a3") for name, case in chosen.items()}
    build(kernels, (*SIMULATOR["a3"], "-DISA_HOST_VENDORS_MASKS"))
    for name, case in chosen.items():
        assert_like_the_interpreter(kernels[name], case.module, case.fresh_arguments())


def test_every_scalar_op():
    chosen = cases_for_chips()
    kernels = {type: IsaKernel(parse(kernel_of(type, ops)), "a3") for type, ops in chosen.items()}
    build(kernels, SIMULATOR["a3"])
    assert {type: mismatches(kernels[type], type, ops) for type, ops in chosen.items()} == {type: {} for type in chosen}


def test_awkward_names_clash_with_nothing_in_the_headers():
    kernel = IsaKernel(parse(kernel_with_awkward_names()), "a3")
    build({"names": kernel}, SIMULATOR["a3"])
    kernel(x := np.zeros(8, np.float32))
    np.testing.assert_array_equal(x, len(NAMES))


@pytest.mark.parametrize(("arch", "flags"), [*SIMULATOR.items(), ("a3", DEVICE_CODE)], ids=["a3", "a5", "device code"])
class TestWholeKernels:
    """The device code computes nothing, so there a kernel passes if it compiles and meets no assertion."""

    def test_handles(self, arch, flags):
        kernels = {name: IsaKernel(parse(text), arch) for name, text in PROGRAMS.items()}
        build(kernels, flags)
        for name, kernel in kernels.items():
            for n in (0, 3, 8):
                arguments = [*np.random.default_rng(n).integers(-99, 99, (2, ELEMENTS)).astype(np.float32), n]
                if flags is DEVICE_CODE or name in WRONG_ON_THE_SIMULATOR:
                    kernel(*arguments)
                else:
                    assert_like_the_interpreter(kernel, PROGRAMS[name], arguments)

    def test_random_chains_of_handles(self, arch, flags):
        chains = [Chain(seed) for seed in range(12)]
        kernels = {f"chain{index}": IsaKernel(parse(chain.text), arch) for index, chain in enumerate(chains)}
        build(kernels, flags)
        for chain, kernel in zip(chains, kernels.values(), strict=True):
            if flags is DEVICE_CODE:
                kernel(*chain.arrays(1), 0, 1)
            else:
                chain.check(kernel)

    def test_random_programs_whose_tiles_share_bytes(self, arch, flags):
        # They compute on integers.
        excluded = "TSH[LR]S" if flags is DEVICE_CODE else r"T(ROW|COL)EXPAND\w|TCOL(SUM|MAX)|AtomicAdd"
        chosen = list(islice((pair for pair in random_programs(arch) if not re.search(excluded, pair[1].source)), 12))
        assert len(chosen) == 12
        build({f"program{index}": kernel for index, (_, kernel) in enumerate(chosen)}, flags)
        for program, kernel in chosen:
            for n, m in (8, 8), (3, 5), (1, 1), (0, 4), (6, 0):
                found = np.random.default_rng([n, m]).integers(-1000, 1000, (2, 64 * ARRAY_TILES), np.int32)
                program.model(*(expected := found.copy()), n, m)
                kernel(*found, n, m)
                if flags is not DEVICE_CODE:
                    np.testing.assert_array_equal(found, expected, f"with n = {n}, m = {m} in\n{kernel.source}")

    def test_python_kernels(self, arch, flags):
        formulas = {
            "softmax": (lambda x, y: ptoc.softmax(x + y, 1), np.float32),
            "swiglu": (lambda x, y: x * ptoc.sigmoid(x) * y, ml_dtypes.bfloat16),
            "mul_no_nan": (lambda x, y: ptoc.mul_no_nan(x, ptoc.relu(y)), np.float16),
            "centred": (lambda x, y: x - ptoc.amax(y, 0, True), np.float32),
        }
        calls, kernels = {}, {}
        for name, (formula, dtype) in formulas.items():
            arguments = list(np.random.default_rng(0).normal(size=(3, 150, 333)).astype(dtype))
            calls[name] = arguments, jitted(formula)
            kernels[name] = IsaKernel(parse(calls[name][1].emit(*arguments, to="tiles", arch=arch)), arch)
        build(kernels, flags)
        for name, ((x, y, found), function) in calls.items():
            kernels[name](x, y, found, blocks=3)
            if flags is not DEVICE_CODE:
                function(x, y, expected := np.zeros_like(found))
                ulps = 68 if found.itemsize == 4 else 1
                tolerance = ulps * float(ml_dtypes.finfo(found.dtype).eps)
                np.testing.assert_allclose(found.astype(float), expected.astype(float), rtol=tolerance, err_msg=name)


def random_programs(arch):
    """But for those whose handles are beyond the emitter's two stated limits."""
    for program in map(Program, range(200)):
        try:
            yield program, IsaKernel(parse(program.text), arch)
        except ptoc.PtoError as error:
            assert re.search("different row pitches|kept from an earlier iteration", error.message)


def jitted(formula):
    @ptoc.jit
    def kernel(x, y, out):
        out[:] = formula(x, y)

    return kernel
