"""Tiling keeps the values of random tensor functions, on any number of blocks."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

import ptoc
from ptoc.dialects.pto import KernelKind, Memory, Space
from ptoc.dialects.pto_tensor import MatmulOp
from ptoc.lowering.tiling import long_reductions, product_layout
from ptoc.lowering.tiling.machines import Machine
from support.ops.case import IS_EXHAUSTIVE
from support.random_tensor_programs import RandomProgram
from support.targets import TARGETS
from support.tensor_reference import UndefinedError, evaluate


def shrink_machines(monkeypatch):
    """Makes small tensors take many tiles and blocks."""
    cpu, ascend = Machine.cpu, Machine.ascend

    def shrunk(machine):
        chip = machine.chip
        if chip is not None:
            small = replace(chip.vector_core, memories={Space.VEC: Memory("tile memory", 32 << 10, 24 << 10)})
            chip = replace(chip, cores={KernelKind.VECTOR: small})
        return replace(machine, chip=chip, grain=16, blocks=4, narrowest=8, reduced=32)

    monkeypatch.setattr(Machine, "cpu", lambda: shrunk(cpu()))
    monkeypatch.setattr(Machine, "ascend", lambda arch: shrunk(ascend(arch)))
    monkeypatch.setattr(long_reductions, "LONG_ROW", 60)
    monkeypatch.setattr(long_reductions, "_LONG_COLUMN", 16)


@pytest.mark.parametrize("seed", [*range(40), 48, 92, 168])
def test_values(seed, monkeypatch):
    if seed % 5 < 3:
        shrink_machines(monkeypatch)
    reference = RandomProgram(seed)
    evaluate(reference.function, reference.arrays)
    for target in (TARGETS[seed % 2], TARGETS[2 + seed // 2 % 2]):
        program = RandomProgram(seed)
        ptoc.compile(program.module, target.name, target.arch)(*program.arrays, blocks=seed % 3 * 2 or None)
        for got, want in zip(program.arrays, reference.arrays, strict=True):
            np.testing.assert_array_equal(got, want, err_msg=str(target))


@pytest.mark.parametrize("seed", range(400 if IS_EXHAUSTIVE else 10))
def test_values_with_products(seed, monkeypatch):
    if seed % 3:
        shrink_machines(monkeypatch)
        for name, size in {"_LONG_DEPTH": 64, "_SHORT_DEPTH": 64, "_MOST_ROWS": 12, "_WIDEST": 32}.items():
            monkeypatch.setattr(product_layout, name, size)
    reference, program = next(pair for pair in _pairs_of_programs(seed) if _has_exact_products(pair[0]))
    ptoc.compile(program.module, "cpu" if seed % 4 else "interp")(*program.arrays, blocks=seed % 5 * 2 or None)
    for got, want in zip(program.arrays, reference.arrays, strict=True):
        np.testing.assert_array_equal(got, want)


def _pairs_of_programs(seed):
    return ([RandomProgram(1000 * seed + attempt, products=True) for _ in range(2)] for attempt in range(1000))


def _has_exact_products(program):
    """Leaves the results in the program's arrays."""
    with suppress(UndefinedError):
        evaluate(program.function, program.arrays)
        return any(isinstance(op, MatmulOp) for op in program.function.walk())
    return False
