"""The kinds that multiply matrices. They do so in f32, whatever the kernel's type."""

from support.random_kernels.expressions import sequence
from support.random_kernels.writer import kind


def multiplied(a, b):
    return f"ptoc.matmul({a}, {b})"


def in_f32(tensor):
    return f"ptoc.cast({tensor}, ptoc.DT_FP32)"


@kind("matrix", 1)
def product_of_matrices(w, depth):
    a, b, rows = in_f32(w.write("matrix", depth)), in_f32(w.write("matrix", 0)), in_f32(sequence(w, 0))
    square = multiplied(f"ptoc.transpose({rows}, 0, 1)", rows)
    scores = multiplied(a, f"ptoc.transpose({b}, 0, 1)")
    return f"ptoc.cast({w.choice(multiplied(a, square), multiplied(scores, b))}, T)"


@kind("row", 0.7)
def product_with_a_row(w, depth):
    row, rows = in_f32(w.write("row", depth)), in_f32(sequence(w, 0))
    return f"ptoc.cast({multiplied(multiplied(rows, row), rows)}, T)"
