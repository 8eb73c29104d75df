"""Holds every elementwise op and reduction to its NumPy record, on every target."""

import subprocess
import sys
from pathlib import Path

import pytest

from ptoc.dialects import pto
from ptoc.dialects.elements import FUNCTIONS
from ptoc.frontend.language import elementwise
from support.ops import records
from support.ops.kernel_cases import KERNEL_CASES
from support.ops.records import EXPORTED, RECORDS, VARIANTS
from support.ops.tile_cases import TILE_CASES, TILE_OPS
from support.targets import on_every_target


@on_every_target
@pytest.mark.parametrize("case", [*KERNEL_CASES, *TILE_CASES], ids=repr)
def test_case(case, target):
    case.run(target)


def test_every_definition_has_a_record():
    assert FUNCTIONS.keys() == RECORDS.keys()


def test_records_take_the_types_that_the_definitions_do():
    declared = {name: ({t.numpy for t in f.types}, f.arity, f.promotes_integers) for name, f in FUNCTIONS.items()}
    assert declared == {name: (set(record.types), record.arity, record.promotes) for name, record in RECORDS.items()}


def test_every_exported_function_has_a_record():
    tested_elsewhere = {"axpy_", "cast", "prelu"}
    recorded = {record.name.partition("[")[0] for record in (*EXPORTED, *VARIANTS)} - {"rint"}
    assert set(elementwise.__all__) == recorded | tested_elsewhere


def test_every_elementwise_tile_op_has_a_case():
    defined = {op.name for op in pto.PTO.operations if issubclass(op, pto.ElementwiseOp)}
    # Each cast of a kernel becomes a tcvt, and quantisation has tests of its own.
    assert defined - {f"pto.{op.name}" for op in TILE_OPS} == {"pto.tcvt", "pto.tquant"}


def test_records_import_nothing_from_ptoc():
    code = "import sys, support.ops.records, support.ops.casts; sys.exit('ptoc' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=Path(records.__file__).parents[2], check=True)
