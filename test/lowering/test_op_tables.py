"""Every op has an entry in every table that it can reach, and the rest of the compiler seldom asks which op it has."""

import ast
from pathlib import Path

import pytest

import ptoc
from ptoc.dialects import pto
from ptoc.dialects.pto.chips import chip_of
from ptoc.dialects.pto.rules.element_types import accepted_types
from ptoc.dialects.pto.rules.ptoas import check_op
from ptoc.lowering.ascend.legalise.legalise import legalise_op
from ptoc.lowering.ascend.pto_isa.fitting import Fitting
from ptoc.lowering.ascend.pto_isa.printer import print_op
from ptoc.lowering.ascend.to_ascendc.convert import FunctionLowering
from ptoc.lowering.loops.functions import FunctionConverter
from ptoc.runtime.simulator.instructions import model_of

OPS = {op for op in pto.PTO.operations if issubclass(op, pto.PtoOp)}


def of_kind(kind):
    return {op for op in OPS if issubclass(op, kind)}


INSTRUCTIONS = {pto.TCvtOp, *(op for arch in pto.Arch for op in chip_of(arch).instructions)}
GROUPED = of_kind(pto.LoweredOp) | {pto.SectionCubeOp, pto.ImportReservedBufferOp}
"""What `pto-form-groups` removes."""
SPELT_OUT = of_kind(pto.InitializePipeOp) | {pto.SyncAllOp, pto.SetFftsOp}
"""What both emitters first replace by copies and signals."""
SCHEDULED = INSTRUCTIONS | (OPS - of_kind(pto.PipeOp) - GROUPED - SPELT_OUT)
EXPANDED = of_kind(pto.IrregularOp)
NEVER_REPLACED = {pto.TGetValOp, pto.TSetValOp, pto.LoadScalarOp, pto.TPrintOp}
NEVER_REPLACED |= of_kind(pto.QueueOp) - of_kind(pto.PushOp)
INLINED = of_kind(pto.SectionOp)

TABLES = {
    "PTOAS's rules": (check_op, OPS),
    "loops": (vars(FunctionConverter)["convert_op"].dispatcher, OPS - EXPANDED - INLINED - GROUPED),
    "legalisation": (legalise_op, of_kind(pto.PipeOp) - EXPANDED - NEVER_REPLACED),
    "simulator": (model_of, INSTRUCTIONS),
    "Ascend C": (vars(FunctionLowering)["lower_op"].dispatcher, SCHEDULED),
    "PTO-ISA fitting": (vars(Fitting)["fit"].dispatcher, INSTRUCTIONS & of_kind(pto.TileOp)),
    "PTO-ISA printer": (print_op, SCHEDULED - {pto.TScatterOp}),  # fitted as a loop
}


@pytest.mark.parametrize("name", TABLES)
def test_every_op_has_an_entry(name):
    table, ops = TABLES[name]
    default = table.dispatch(object)
    assert sorted(op.name for op in ops if table.dispatch(op) is default) == []
    assert table.dispatch(pto.TileOp) is default, "an entry this wide would take ops that it knows nothing about"


def test_every_irregular_op_expands():
    assert [op.name for op in EXPANDED if op.expand is pto.IrregularOp.expand] == []


def test_ptoas_has_types_for_every_op_that_computes():
    computing = of_kind(pto.ElementwiseOp | pto.ReductionOp) - {pto.TApplyOp}
    assert [op.name for op in computing if accepted_types(op, pto.Arch.A5) is None] == []


def concrete_op_tests(path):
    """The lines of the `isinstance` calls, `issubclass` calls and `case` patterns that name a concrete op."""
    names = {op.__name__ for op in OPS}
    spellings = names | {f"pto.{name}" for name in names}
    for node in ast.walk(ast.parse(path.read_text())):
        match node:
            case ast.Call(ast.Name("isinstance" | "issubclass"), [_, test]) | ast.match_case(test):
                mentioned = (ast.unparse(each) for each in ast.walk(test) if isinstance(each, ast.Name | ast.Attribute))
                if not spellings.isdisjoint(mentioned):
                    yield test.lineno


def test_few_tests_name_a_concrete_op():
    """Ask the op what you need to know, test for its family, or add an entry to a table."""
    root = Path(ptoc.__file__).parent
    folders = [each for each in root.iterdir() if each.is_dir() and each.name != "dialects"]
    paths = [*root.glob("*.py"), *(path for folder in folders for path in folder.rglob("*.py"))]
    found = [f"{path.relative_to(root)}:{line}" for path in paths for line in concrete_op_tests(path)]
    assert 0 < len(found) <= 60, "\n".join(found)
