"""An op is tiled if it has an entry, and refused if it has none."""

import numpy as np
import pytest
from xdsl.dialects.builtin import TensorType
from xdsl.irdl import irdl_op_definition, operand_def, var_result_def
from xdsl.rewriter import Rewriter

import ptoc
from ptoc.dialects import pto_tensor
from ptoc.dialects.locations import location_of
from ptoc.embedding import parse
from ptoc.lowering.tiling.interface import Element, OpTiling
from ptoc.lowering.tiling.ops import TILINGS
from support.kernels import integers
from support.targets import on_every_target


@irdl_op_definition
class FlipOp(pto_tensor.TensorOp):
    name = "pto_tensor.flip"

    source = operand_def(TensorType)
    outputs = var_result_def()

    def deduce(self):
        return None


class Flip(OpTiling):
    def shape(self):
        return self.source.shapes[self.op.source]

    def element(self, element, tracer):
        index = tuple(size - 1 - i for size, i in zip(self.source.shapes[element.value], element.index, strict=True))
        return (yield Element(self.op.source, index))


def module_with_a_flip(*, has_result=True):
    module = parse("""func.func @f(%x: memref<3x8xf32>, %out: memref<24xf32>) {
      %a = pto_tensor.load %x[0, 0] sizes [3, 8] : memref<3x8xf32>
      %b = pto_tensor.neg %a : tensor<3x8xf32>
      %c = pto_tensor.reshape %b to [24] : tensor<3x8xf32>
      pto_tensor.store %c, %out[0] sizes [24] : tensor<24xf32>, memref<24xf32>
      return
    }""")
    old = next(op for op in module.walk() if op.name == "pto_tensor.neg")
    flip = FlipOp(operands=old.operands, result_types=[old.result_types if has_result else []])
    flip.location = old.location
    Rewriter.replace_op(old, flip, flip.results or old.operands)
    return module, flip


@on_every_target
@pytest.mark.parametrize("has_result", [True, False])
def test_an_op_without_an_entry_is_refused_at_its_line(target, has_result):
    module, flip = module_with_a_flip(has_result=has_result)
    with pytest.raises(ptoc.PtoError, match=r"cannot tile pto_tensor\.flip") as caught:
        ptoc.compile(module, target.name, target.arch)
    assert caught.value.location == location_of(flip)
    assert caught.value.location.line == 3


@on_every_target
def test_one_entry_makes_an_op_run(target, monkeypatch):
    monkeypatch.setitem(TILINGS, FlipOp, Flip)
    x, out = integers(3, 8), np.zeros(24, np.float32)
    ptoc.compile(module_with_a_flip()[0], target.name, target.arch)(x, out)
    np.testing.assert_array_equal(out, x.ravel()[::-1])


def test_every_op_that_gives_a_tensor_has_an_entry():
    gives_no_tensor = {pto_tensor.AllocOp, pto_tensor.DimOp, pto_tensor.RequireEqualOp, pto_tensor.StoreOp}
    gives_no_tensor |= {pto_tensor.ScatterOp, pto_tensor.ConstantOp, pto_tensor.TensorPrintOp}
    gives_no_tensor |= {pto_tensor.ItemOp, pto_tensor.CheckIndexOp, pto_tensor.AssertOp}
    assert {op for op in pto_tensor.PtoTensor.operations if not issubclass(op, tuple(TILINGS))} == gives_no_tensor
