"""The kinds that have indices from data. Remainders keep those in range, and make many of them equal."""

from support.random_kernels.statements import target
from support.random_kernels.writer import kind


def indices(tensor, limit):
    return f"(ptoc.cast({tensor}, ptoc.DT_INT32) % {limit})"


def of_columns(w, sort="row"):
    return indices(w.write(sort, 0), "W")


def of_rows(w):
    """One for each row, so that there are none if there are no rows."""
    return indices(f"{w.write('matrix', 0)}[:, {w.choice(0, -1)}]", "n")


@kind("row", 1.5)
def gathered_row(w, depth):
    row, at = w.write("row", depth), of_columns(w)
    counts = f"ptoc.cast(ptoc.sum(ptoc.one_hot({at}[:3], W), 0), T)"
    return w.choice(f"{row}[{at}]", f"{row}[{at} - W]", f"ptoc.gather({row}, 0, {at})", counts)


@kind("row", 1, nests=False)
def row_at_an_index_from_data(w, depth):
    i = w.variable("row_index")
    return i and f"ptoc.sum({w.write('matrix', depth)}[{of_rows(w)}[{i} : {i} + 2]], 0)"


@kind("matrix", 2)
def gathered_matrix(w, depth):
    a = w.write("matrix", depth)
    return w.choice(
        f"{a}[{of_rows(w)}]",
        f"ptoc.index_select({a}, 1, {of_columns(w)})",
        f"ptoc.gather({a}, 1, {of_columns(w, 'matrix')})",
        f"ptoc.gather({a}, 0, {indices(w.write('matrix', 0), 'n')})",
        f"ptoc.scatter({a}, 1, {of_columns(w, 'matrix')}, {w.write('matrix', 0)})",
    )


@kind("statement", 3, nests=False)
def scattered_matrix(w, _):
    name, value, reduce = target(w), w.write("matrix", 1), w.choice(None, "add")
    return [
        w.choice(
            f"{name}[{of_rows(w)}] {w.choice('=', '=', '+=')} {w.choice(value, w.write('row', 1))}",
            f"{name}[{w.write('rows')}, {of_columns(w)}] = {w.write('row', 1)}",
            f"ptoc.index_add_({name}, 0, {of_rows(w)}, {value})",
            f"ptoc.scatter_({name}, 1, {of_columns(w, 'matrix')}, {value}, reduce={reduce!r})",
        )
    ]


@kind("statement", 2, nests=False)
def scattered_row(w, _):
    i = w.variable("row_index")
    return i and [f"{target(w)}[{of_rows(w)}[{i} : {i} + 1]] = {w.write('row', 1)}"]


@kind("statement", 2, nests=False)
def scattered_through_a_second_name(w, _):
    name, at = w.variable("halves"), of_columns(w)
    return name and [f"{name}[:, {at}[:2] % 2, {at}[2:4] % 3] = {w.write('row', 1)}[:2]"]
