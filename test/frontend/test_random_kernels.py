"""Random kernels of slices, loops and branches do what the same Python text does on NumPy arrays."""

import random
import runpy

import numpy as np
import pytest

import ptoc
from support.kernels import integers
from support.ops.case import IS_EXHAUSTIVE
from support.targets import TARGETS


class Writer:
    """Writes a function of two [n, 6] integer arrays. It holds a row `r`, and a number `k` inside each loop."""

    def __init__(self, seed):
        self.choice = random.Random(seed).choice
        self.indices = []

    def function(self):
        body = ["n = x.shape[0]", "r = x[0] * 1", *self.block(3), *self.block(2), "y[n - 1] = y[n - 1] + r"]
        return "\n    ".join(["def kernel(x: Rows, y: Rows):", *body]) + "\n"

    def number(self, depth=2):
        atom = self.choice([*self.indices * 3, "n", "1", "2", "3", *["k"] * len(self.indices)])
        if not depth:
            return atom
        a, b = self.number(depth - 1), self.number(depth - 1)
        forms = [f"({a} + {b})", f"({a} - {b})", f"({a} * 2)", f"({a} // 2)", f"({a} % 3)", f"min({a}, {b})"]
        return self.choice([*[atom] * 5, *forms, f"max({a}, {b})", f"({a} if {self.condition(0)} else {b})"])

    def condition(self, depth=1):
        simple = f"{self.number(depth)} {self.choice(['<', '<=', '==', '!=', '>'])} {self.number(0)}"
        if not depth:
            return simple
        return self.choice(
            [simple, simple, f"not {simple}", f"{simple} {self.choice(['and', 'or'])} {self.condition(0)}"]
        )

    def position(self):
        return self.choice([f"{self.number()} % n", "0", "-1", *(f"{i} % n" for i in self.indices * 2)])

    def rows(self):
        start = self.number(1)
        return self.choice(
            [f"{start}:{start} + 2", f"{start}:{self.number(1)}", f":{start}", "::2", ":", "::-1", "1:-1"]
        )

    def row(self, depth=2):
        leaves = [
            f"x[{self.position()}]",
            f"y[{self.position()}]",
            "r",
            f"total({self.choice('xy')}[{self.rows()}], 0)",
        ]
        if not depth:
            return self.choice(leaves)
        a, b = self.row(depth - 1), self.row(depth - 1)
        forms = [f"({a} + {b})", f"({a} * {self.number(1)})", f"{a}[::-1]", f"({a} if {self.condition()} else {b})"]
        return self.choice(leaves + forms)

    def block(self, depth):
        return [line for _ in range(self.choice([1, 1, 2])) for line in self.statement(depth)]

    def statement(self, depth):
        kind = self.choice(["row", "rows", "r", *["k"] * bool(self.indices), *["if", "for", "for"] * bool(depth)])
        if kind == "if":
            then, otherwise = self.block(depth - 1), self.choice([["pass"], self.block(depth - 1)])
            return [f"if {self.condition()}:", *indented(then), "else:", *indented(otherwise)]
        if kind == "for" and len(self.indices) < 2:
            bounds = self.choice(["n", "3", "0, n, 2", "n - 1, -1, -1", f"1, min({self.number(1)}, 5)"])
            self.indices.append(index := "ij"[len(self.indices)])
            skip = self.choice([[], [], [f"if {index} % 3 == 1:", "    continue"]])
            body = [f"k = {index} + 1", *skip, *self.block(depth - 1)]
            self.indices.pop()
            return [f"for {index} in loop({bounds}):", *indented(body), *(f"k = {i}" for i in self.indices)]
        if kind == "rows":
            rows = self.rows()
            return [f"y[{rows}] = {self.choice('xy')}[{rows}] + {self.row(1)}"]
        if kind == "k":
            return [f"k = {self.number()}"]
        return [f"y[{self.position()}] = {self.row()}" if kind == "row" else f"r = {self.row()} + 1"]


def indented(lines):
    return [f"    {line}" for line in lines]


@pytest.mark.parametrize("seed", range(400 if IS_EXHAUSTIVE else 30))
def test_a_kernel_does_what_python_does(seed, tmp_path):
    (path := tmp_path / "kernel.py").write_text(text := Writer(seed).function())
    rows = ptoc.Tensor([ptoc.DYNAMIC if seed % 3 else ptoc.STATIC, 6])
    plain = {"Rows": None, "loop": range, "total": lambda x, axis: x.sum(axis, x.dtype)}
    reference = runpy.run_path(str(path), plain)["kernel"]
    kernel = ptoc.jit(runpy.run_path(str(path), {"Rows": rows, "loop": ptoc.loop, "total": ptoc.sum})["kernel"])
    for n in (5, 1, 8) if seed % 3 else (4,):
        x, y = integers(n, 6, dtype=np.int32), integers(n, 6, dtype=np.int32, seed=1)
        reference(x, want := y.copy())
        TARGETS[seed % len(TARGETS)].run(kernel, x, y)
        np.testing.assert_array_equal(y, want, err_msg=f"with n = {n}:\n{text}")
