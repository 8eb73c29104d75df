"""The kinds of statements, and the kernel that they make up."""

import ast

from support.random_kernels.expressions import column, columns, operand
from support.random_kernels.writer import kind

RESULT_ROWS = 16
"""The last three are written along the way."""


def indented(lines):
    return [f"    {line}" for line in lines]


def kernel(w):
    """A function of three [n, W] arrays, which also leaves what its variables end with in the rows of `out`."""
    body = ["n = x.shape[0]"]
    for _ in range(w.choice(1, 2, 3, 4)):
        body += w.choice(new_tensor, new_tensor, new_tensor, new_number, new_total)(w, 0)
    body += w.block(3, 1, 2, 3)
    # The arguments are compared anyway, so their sums only show which array each name ends with.
    matrices = [name for name in w.named("matrix", "table") if name not in ("x", "y", "z") or w.chance(0.25)]
    results = [
        *w.named("row", "cell", "number", "total"),
        *(f"ptoc.sum({name}, 0) + ptoc.sum({name}[::2], 0)" for name in matrices),
    ]
    body += (f"out[{row}] = {result}" for row, result in enumerate(results[: RESULT_ROWS - 3]))
    return "\n".join(["def kernel(x: Rows, y: Rows, z: Rows, out):", *indented(body), ""])


def target(w):
    return w.choice("y", "y", "z", *w.named("matrix") if w.updates_in_place else "x")


# Variables


@kind("statement", 2, nests=False)
def new_tensor(w, _):
    value = w.own(sort := w.choice("row", "row", "row", "cell", "matrix"), 1)
    return [f"{w.declare(sort)} = {value}"]


@kind("statement", 1, nests=False)
def new_number(w, _):
    value = w.write("number", 1)
    return [f"{w.declare('number')} = {value}"]


@kind("statement", 0.3, nests=False)
def new_total(w, _):
    """A number that becomes a row."""
    return [f"{w.declare('total')} = 0"]


@kind("statement", 6, nests=False)
def assignment(w, _):
    name = w.choice(*[name for name in w.named("row", "cell", "matrix") if name not in "xyz"] or [None])
    if name is None:
        return None
    sort = w.variables[name]
    update = "+=" if sort != "matrix" and w.updates_in_place else f"= {name} -"
    return [w.choice(f"{name} = {w.own(sort)}", f"{name} {update} {operand(w, sort, 1)}")]


@kind("statement", 3, nests=False)
def changed_number(w, _):
    name = w.variable("number")
    changes = ["+= 1", "+= 2", "-= 1", f"+= {w.write('number', 0)}", f"= {w.write('number', 1)}"]
    return name and [f"{name} {w.choice(*changes)}"]


@kind("statement", 3, nests=False)
def added_to_a_total(w, _):
    name = w.variable("total")
    return name and [f"{name} {w.choice('+=', f'= {name} +')} {w.write('row', 1)}"]


@kind("statement", 4, nests=False)
def rotation(w, _):
    sort = w.choice("row", "row", "row", "cell", "number", "matrix")
    if len(names := w.named(sort)) < 2:
        return None
    names = w.random.sample(names, w.choice(2, min(len(names), 3)))
    if sort != "matrix" and w.chance(0.4):  # a delay line
        newest = w.write(sort, 1) if sort == "number" else w.own(sort, 1)
        return [f"{old} = {new}" for old, new in zip(names, [*names[1:], newest], strict=True)]
    return [f"{', '.join(names)} = {', '.join([*names[1:], names[0]])}"]


@kind("statement", 0.5, nests=False)
def new_pair(w, _):
    first, second = w.own("row", 1), w.own("row", 1)
    return [f"{w.declare('pair')} = ({first}, {second})"]


@kind("statement", 3, nests=False)
def shifted_pair(w, _):
    name = w.variable("pair")
    return name and [f"{name} = ({name}[1], {w.choice(f'{name}[0]', w.own('row', 1))})", f"out[-2] += {name}[0]"]


@kind("statement", 0.1, nests=False)
def state_in_a_list(w, _):
    name = w.variable("counts")
    return [f"{name}[0] += 1", f"out[-1] = {name}[0]"] if name else [f"{w.declare('counts')} = [0]"]


# Writes


@kind("statement", 6, nests=False)
def written_row(w, _):
    if not w.has_a_row:
        return None
    return [f"{target(w)}[{w.write('position')}] {w.choice('=', '=', '+=')} {w.write('row')}"]


@kind("statement", 4, nests=False)
def written_rows(w, _):
    rows = w.write("rows")
    value, row = f"{w.write('matrix', 1)}[{rows}]", w.write("row", 1)
    return [f"{target(w)}[{rows}] = {w.choice(value, f'{value} + {row}', row)}"]


@kind("statement", 2, nests=False)
def written_matrix(w, _):
    return [f"{target(w)}[:] {w.choice('=', '=', '+=')} {operand(w, 'matrix', 2)}"]


@kind("statement", 1, nests=False)
def shifted_rows(w, _):
    to, of = w.random.sample(w.choice(["1:", ":-1"], [":2", "-2:"], ["::2", "::-2"]), 2)
    return [f"{target(w)}[{to}] = {w.write('matrix', 1)}[{of}]"]


@kind("statement", 0.05, nests=False)
def rows_that_may_not_fit(w, _):
    return [f"{target(w)}[:{w.write('number', 1)}] = {w.write('matrix', 1)}[{w.write('rows')}]"]


@kind("statement", 1.5, nests=False)
def written_columns(w, _):
    part = columns(w)
    return [f"{target(w)}[:, {part}] = {w.write(w.choice('matrix', 'row'), 1)}[..., {part}]"]


@kind("statement", 2, nests=False)
def written_part_of_a_row(w, _):
    if not w.updates_in_place:
        return None
    name, part = w.variable("row"), columns(w)
    writes = [f"[{column(w)}] = {operand(w, 'cell', 1)}", f"[{part}] = {w.write('row', 1)}[{part}]"]
    return name and [name + w.choice(*writes, f"[:] = {w.write('row', 1)}"), f"out[-2] += {name}"]


# Local tensors, and second names


@kind("statement", 1, nests=False)
def new_local_tensor(w, _):
    """Its other rows are not written yet."""
    if w.chance(0.5):
        row, number = w.write("row", 1), w.write("number", 1)
        return [f"{(name := w.declare('table'))} = ptoc.tensor([3, W], T)", f"{name}[{number} % 3] = {row}"]
    rows, value = w.write("rows"), w.write("matrix", 1)
    return [f"{(name := w.declare('matrix'))} = ptoc.tensor([n, W], T)", f"{name}[{rows}] = {value}[{rows}]"]


@kind("statement", 3, nests=False)
def written_table(w, _):
    name = w.variable("table")
    return name and [f"{name}[{w.write('number', 1)} % 3] {w.choice('=', '+=')} {w.write('row', 1)}"]


@kind("statement", 0.7, nests=False)
def new_second_name(w, _):
    source = target(w)
    return [f"{w.declare('halves')} = ptoc.reshape({source}, [n, 2, W // 2], inplace=True)"]


@kind("statement", 3, nests=False)
def written_through_a_second_name(w, _):
    if (name := w.variable("halves")) is None:
        return None
    rows = w.write("position") if w.has_a_row and w.chance(0.6) else ":"
    return [f"{name}[{rows}, {w.write('number', 0)} % 2] = {w.write('row', 1)}[{w.choice('::2', ':W // 2')}]"]


# Control flow


@kind("statement", 16)
def loop(w, depth):
    if len(w.loops) == 2:
        return None
    outer, number = w.variable("row_index"), w.write("number", 1)
    over_rows = ["n", "n", "n", "1, n", "0, n, 2", "n - 1, -1, -1", "4, n", f"min({number}, n)"]
    over_rows += [outer, f"{outer} + 1, n"] if outer else []
    bounds = w.choice(*over_rows, "3", "2", "1", "0", "5, 0, -2", f"1, min({number}, 4)")
    with w.scope():
        w.loops.append(index := w.declare("row_index" if bounds in over_rows else "index"))
        return [f"for {index} in ptoc.loop({bounds}):", *indented(w.block(depth))]


def arm(w, depth):
    with w.scope():
        return indented(w.block(depth, 1, 1, 2))


@kind("statement", 6)
def branch(w, depth):
    lines = [f"if {w.write('condition', 1)}:", *arm(w, depth)]
    if w.chance(0.15):
        lines += [f"elif {w.write('condition', 1)}:", *arm(w, depth)]
    return lines + (["else:", *arm(w, depth)] if w.chance(0.5) else [])


@kind("statement", 2, nests=False)
def skip(w, _):
    if not w.loops:
        return None
    return [f"if {w.write('condition', 1)}:", *(arm(w, 0) if w.chance(0.3) else []), "    continue"]


@kind("statement", 1)
def unrolled_loop(w, depth):
    """Python runs this one itself."""
    with w.scope():
        index = w.declare("index")
        return [f"for {index} in {w.choice('range(2)', '(2, -1)')}:", *indented(w.block(min(depth, 1), 1, 2))]


@kind("statement", 0.5, nests=False)
def early_return(w, _):
    return None if w.loops or w.is_in_a_helper else [f"if {w.write('condition', 1)}:", "    return"]


@kind("statement", 3)
def helper(w, depth):
    """It takes a row and a number, gives a row, and may assign the kernel's variables."""
    if w.loops or depth < 2:
        return None
    outer = set(w.variables)
    with w.scope():
        w.is_in_a_helper = True
        parameters = f"{w.declare('row')}, {w.declare('number')}"
        body = w.block(w.choice(0, 0, 1), 0, 1, 1, 2)
        if w.chance(0.2):
            body += [f"if {w.write('condition', 1)}:", f"    return {w.write('row', 1)}"]
        body.append(f"return {w.write('row')}")
    names = (node for node in ast.walk(ast.parse("\n".join(body))) if isinstance(node, ast.Name))
    if assigned := sorted(outer.intersection(node.id for node in names if isinstance(node.ctx, ast.Store))):
        body.insert(0, f"nonlocal {', '.join(assigned)}")
    return [f"def {w.declare('function')}({parameters}):", *indented(body), *w.write("statement", depth)]


@kind("statement", 5, nests=False)
def call(w, _):
    name = w.variable("function")
    return name and [f"out[-3] += {name}({w.own('row', 1)}, {w.write('number', 1)})"]
