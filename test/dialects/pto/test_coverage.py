import re
from pathlib import Path

from ptoc.dialects.pto import PTO


def test_every_op_has_a_round_trip():
    texts = [path.read_text() for path in Path(__file__).parent.glob("*.pto")]
    code = "\n".join(re.sub(r"//.*", "", text) for text in texts if "RUN: PTO_ROUNDTRIP" in text)
    assert {op.name for op in PTO.operations} - set(re.findall(r"pto\.[\w.]+", code)) == set()


def test_every_op_is_in_the_manual():
    manual = (Path(__file__).parents[3] / "docs" / "pto-format.md").read_text()
    assert {op.name for op in PTO.operations} - {f"pto.{name}" for name in re.findall(r"`([\w.]+)`", manual)} == set()
