"""docs/ops.md is current, and its tables of other projects' names lead to ops that work."""

import runpy
from pathlib import Path

import numpy as np

import ptoc
from support.ops.records import RECORDS
from support.ops.tile_cases import TILE_OPS

GENERATOR = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "generate_ops.py"))


def test_the_page_is_current():
    assert GENERATOR["PAGE"].read_text() == GENERATOR["page"](), "run `python docs/generate_ops.py`"


def test_every_element_op_is_a_tile_op_with_a_case():
    ours = set(GENERATOR["ELEMENT_OPS"].values())
    assert len(ours) == 43 and ours <= {op.text for op in TILE_OPS}


def test_every_binary_op_type_can_be_written_as_the_page_says():
    spellings = GENERATOR["BINARY_OP_TYPES"]
    assert len(spellings) == 35

    @ptoc.jit
    def kernel(a, b, column, out, call):
        out[:] = ptoc.cast(eval(f"ptoc.{call}", {"ptoc": ptoc, "a": a, "b": b, "column": column, "k": 3}), ptoc.DT_FP32)

    a, b = np.random.default_rng(0).integers(1, 6, (2, 3, 5), np.int32)
    arrays, out = {"a": -a, "b": b, "column": b[:, :1], "k": np.array(3, np.int32)}, np.empty(a.shape, np.float32)
    for function, operands in spellings.values():
        kernel.on("interp")(-a, b, b[:, :1], out, f"{function}({operands})")
        want, *_ = RECORDS[function].on_tensors(*(arrays[name] for name in operands.split(", ")[:2]))
        np.testing.assert_allclose(out, want, rtol=1e-6, err_msg=f"{function}({operands})")
