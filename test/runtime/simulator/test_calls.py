"""The simulator charges for the vector calls that the Ascend C makes: the same functions, modes and repeats."""

from collections import Counter

import ml_dtypes
import numpy as np
import pytest
from xdsl.dialects.func import FuncOp

import ptoc
from ptoc.dialects.ascendc import control, rearranging, sorting, tensors, vector
from ptoc.dialects.ascendc.types import LocalTensorType, element_of
from ptoc.dialects.ascendc.vector_op import Count, VectorOp
from ptoc.lowering.pipelines import lower
from ptoc.runtime import scalars
from ptoc.runtime.control_flow import Evaluator
from ptoc.runtime.simulator import core, costs
from support.chips import on_both_archs, scheduled, simulated
from support.instruction_cases import instruction_cases
from support.ops.case import IS_EXHAUSTIVE


def repeats_of(op, values):
    """None if `op` is not a call of the vector pipe."""
    match op:
        case VectorOp(extent=Count()):
            sizes = [element_of(each).size for each in op.arguments if isinstance(each.type, LocalTensorType)]
            return -(-values[-1] * max(sizes) // 256)
        case VectorOp() | vector.BrcbOp() | rearranging.TransposeOp() | sorting.Sort32Op():
            return values[-1]
        case sorting.MrgSortOp():
            return sum(values[1 + len(op.lists) : -1]) * values[-1] / 32
        case rearranging.CreateVecIndexOp():
            return -(-values[-1] * element_of(op.dst).size // 256)
        case rearranging.GatherOp():
            return values[-1] / 64
        case rearranging.GatherMaskOp():
            return values[4] * -(-values[3] * element_of(op.dst).size // 256)


class EmittedCalls(Evaluator):
    """Follows the control flow of `ascendc` IR in one block. Every element that it reads is 0."""

    def __init__(self, module):
        super().__init__(module)
        self.made = Counter()

    def function_of(self, op):
        match op:
            case control.BlockQueryOp():
                return lambda: int(isinstance(op, control.GetBlockNumOp))
            case tensors.GetValueOp():
                return lambda *_: scalars.scalar(0, op.result.type)
            case tensors.VariableOp():
                return list
            case tensors.AssignOp():
                return list.append
            case tensors.ReadOp():
                return lambda variable: variable[-1]
            case _ if op.dialect_name() == "ascendc":
                return lambda *values: self._count(op, values)
        return super().function_of(op)

    def _count(self, op, values):
        if repeats := repeats_of(op, values):
            name, mode = getattr(op, "CALL", type(op).__name__.removesuffix("Op")), op.properties.get("mode")
            self.made[name, mode.data if mode and "ULP" in mode.data else None, repeats] += 1


def assert_same_calls(module, entry, arch, arguments, monkeypatch):
    charged, of_calls, start = Counter(), costs.of_calls, core.Work.__init__
    calls_of = {}

    def priced(rates, calls, *rest):
        cost = of_calls(rates, calls := list(calls), *rest)
        calls_of[id(cost)] = cost, calls
        return cost

    def counting(work, op, perform, cost, *accesses):
        def counted():
            for call in calls_of.get(id(cost), (None, ()))[1]:
                charged[call.name, call.mode if "ULP" in (call.mode or "") else None, call.repeats] += call.times
            return perform()

        start(work, op, counted, cost, *accesses)

    with monkeypatch.context() as patch:
        patch.setattr(costs, "of_calls", priced)
        patch.setattr(core.Work, "__init__", counting)
        simulated(module.clone(), entry, arch)(*arguments, blocks=1)
    emitted = EmittedCalls(lower(module, "ascendc"))
    for function in module.walk():
        if isinstance(function, FuncOp):
            numbers = (int(x) if np.ndim(x) == 0 else None for x in arguments)
            emitted.call(function, [next(numbers, None) for _ in function.args])
    assert emitted.made
    assert +charged == emitted.made


@on_both_archs
def test_each_instruction(arch, monkeypatch):
    cases = {case.name if IS_EXHAUSTIVE else case.instruction: case for case in instruction_cases(arch)}
    for case in cases.values():
        if case.instruction not in ("TLOAD", "TSTORE") and case.name.split("-")[0] not in SCALAR_ACCESSES:
            module, entry = scheduled(str(case.module), arch)
            assert_same_calls(module, entry, arch, case.fresh_arguments(), monkeypatch)


SCALAR_ACCESSES = ("tgetval", "tsetval", "load_scalar", "tscatter")


def softmax(x, out):
    out[:] = ptoc.softmax(x, -1)


def norm(x, out):
    out[:] = x * ptoc.rsqrt(ptoc.mean(x * x, -1, keepdim=True))


def centre_columns(x, out):
    out[:] = ptoc.where(x > 0, x - ptoc.amax(x, 0), ptoc.log(x))


@on_both_archs
@pytest.mark.parametrize(
    ("function", "shape", "dtype"),
    [
        (softmax, (700, 24), np.float32),
        (softmax, (150, 200), np.float16),
        (softmax, (3, 9000), np.float32),
        (norm, (5, 4096), ml_dtypes.bfloat16),
        (centre_columns, (9, 300), np.float32),
    ],
)
def test_kernels(function, shape, dtype, arch, monkeypatch):
    arrays = list(np.ones((2, *shape), dtype))
    module, entry = scheduled(ptoc.jit(function).emit(*arrays, to="tiles", arch=arch), arch)
    assert_same_calls(module, entry, arch, arrays, monkeypatch)
