"""An entry's arithmetic, held against the formulas' own."""

import subprocess
from itertools import product

from ptoc.dialects.elements.types import I64
from ptoc.dialects.pto.program import OPERATORS, Argument, Formula, evaluate
from ptoc.lowering.shipping.entry import Number
from ptoc.lowering.shipping.routines import definitions, expression

VALUES = [0, 1, -1, 7, -7, 32, 63, 64, 65, -64, 2**31, 2**40 + 5, 2**63 - 1, -(2**63)]
A, B = Argument(0), Argument(1)


def test_every_operator_means_the_same_and_none_wraps(tmp_path):
    formulas = [Formula(name, A, B) for name in OPERATORS]
    formulas += (Formula("lt", Formula(name, B, A), Formula("add", A, -(2**63))) for name in ("add", "unsigned", "xor"))
    numbers = {A: Number("a", I64, 0, "a"), B: Number("b", I64, 1, "b")}
    body = "".join(f"Show({expression(formula, numbers)});" for formula in formulas)
    listed = ", ".join(f"int64_t({value % 2**64}u)" for value in VALUES)
    source = "\n".join(
        [
            "#include <stdint.h>\n#include <stdio.h>",
            *definitions(f"Size {body}"),
            'void Show(Size n) { printf("%lld %llu\\n", (long long)(n >> 64), (unsigned long long)n); }',
            f"int main() {{ const int64_t all[] = {{{listed}}}; for (auto a : all) for (auto b : all) {{ {body} }} }}",
        ]
    )
    flags = "-std=c++17", "-ftrapv", "-xc++", "-", "-o", tmp_path / "main"
    subprocess.run(["g++", *flags], input=source, text=True, check=True)
    lines = subprocess.run([tmp_path / "main"], capture_output=True, text=True, check=True).stdout.splitlines()
    for (pair, formula), line in zip(product(product(VALUES, VALUES), formulas), lines, strict=True):
        high, low = map(int, line.split())
        assert (high << 64) + low == max(min(evaluate(formula, pair), 2**112), -(2**112)), (formula, pair)
