"""The kinds of expressions that sort, scan, or find the position of an extreme."""

from support.random_kernels.expressions import sequence
from support.random_kernels.writer import kind


def along(w, tensor, dim):
    """An op on `tensor` that keeps its shape and type."""
    descending = w.chance(0.5)
    return w.choice(
        f"ptoc.cast(ptoc.cumsum({tensor}, {dim}), T)",
        f"ptoc.cast(ptoc.cumprod({tensor} % 3 - 1, {dim}), T)",
        f"ptoc.sort({tensor}, {dim}, {descending})[0]",
        f"ptoc.cast(ptoc.argsort({tensor}, {dim}, {descending}), T)",
    )


@kind("row", 1.5)
def ordered_row(w, depth):
    return along(w, w.write("row", depth), 0)


@kind("matrix", 1)
def ordered_matrix(w, depth):
    return along(w, w.write("matrix", depth), w.choice(0, 1, -1))


@kind("row", 0.5, nests=False)
def sum_of_ordered_rows(w, depth):
    return f"ptoc.sum({along(w, sequence(w, depth), w.choice(0, 1))}, 0)"


@kind("cell", 0.7)
def position_in_a_row(w, depth):
    return f"ptoc.cast(ptoc.{w.choice('argmax', 'argmin')}({w.write('row', depth)}, 0), T)"


@kind("matrix", 0.7)
def matrix_and_its_best(w, depth):
    matrix, k = w.write("matrix", depth), w.choice(1, 2, "W")
    best = w.choice(
        f"ptoc.sum(ptoc.cast(ptoc.topk({matrix}, {k}, -1, {w.chance(0.5)})[{w.choice(0, 1)}], T), 1, True)",
        f"ptoc.cast(ptoc.{w.choice('argmax', 'argmin')}({matrix}, 1, True), T)",
    )
    return f"({w.write('matrix', depth)} + {best})"
