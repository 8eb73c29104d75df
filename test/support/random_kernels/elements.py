"""The kinds that use a tensor's element as a number. Only kernels of integers have them."""

from support.random_kernels.statements import arm, indented, target
from support.random_kernels.writer import kind


def element(w):
    """A tensor of rank 0, which is read from a tensor or computed."""
    if w.has_a_row and w.chance(0.5):
        return f"{w.variable('matrix')}[{w.write('position')}, {w.choice(0, 1, -1)}]"
    return w.write("cell", w.choice(0, 0, 1))


def for_integers(sort, weight, *, nests=True):
    def register(function):
        kind(sort, weight, nests=nests)(lambda w, depth: function(w, depth) if w.reads_numbers else None)

    return register


@for_integers("number", 1.5, nests=False)
def element_as_a_number(w, _):
    if not (name := w.variable("row", "cell")):
        return None
    cell = name if w.variables[name] == "cell" else f"{name}[{w.choice(0, 1, -1)}]"
    return w.choice(f"int({cell} % 5)", f"(int({cell}) % 7 - 2)", f"min(max(int({cell}), -3), 6)")


@for_integers("condition", 3)
def condition_on_data(w, _):
    return w.choice(f"{element(w)} > 0", f"{element(w)} % 2", f"{element(w)} > {element(w)}")


@for_integers("statement", 3, nests=False)
def number_from_data(w, _):
    value = element(w)
    return [f"{w.declare('number')} = int({value}) % 6 - 1"]


@for_integers("statement", 4, nests=False)
def row_at_an_element(w, _):
    if not w.has_a_row:
        return None
    return [f"{target(w)}[{element(w)} % n] {w.choice('=', '+=')} {w.variable('matrix')}[{element(w)} % n]"]


@for_integers("statement", 3, nests=False)
def page_at_an_element(w, _):
    start, size = f"{element(w)} % 4", w.choice(2, 3)
    rows = w.choice(f"{start} * {size}:({start} + 1) * {size}", f"{start}:", f":{start}", f"{start} - 2:{start}")
    return [f"{target(w)}[{rows}] = {w.write('matrix', 1)}[{rows}]"]


@for_integers("statement", 5)
def loop_to_an_element(w, depth):
    if len(w.loops) == 2:
        return None
    bounds = w.choice(f"min({element(w)}, n)", f"{element(w)} % 3, n", f"min({element(w)} % 4, n) - 1, -1, -1")
    with w.scope():
        w.loops.append(index := w.declare("row_index"))
        return [f"for {index} in ptoc.loop({bounds}):", *indented(w.block(depth))]


@for_integers("statement", 4)
def branch_on_data(w, depth):
    return [f"if {element(w)} > 0:", *arm(w, depth)]
