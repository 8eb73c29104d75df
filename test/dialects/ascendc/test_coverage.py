import re
from pathlib import Path

from ptoc.dialects.ascendc import AscendC


def test_every_op_has_a_round_trip():
    written = set(re.findall(r"ascendc\.\w+", Path(__file__).with_name("ops.mlir").read_text()))
    assert {op.name for op in AscendC.operations} - written == set()
