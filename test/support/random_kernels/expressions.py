"""The kinds of expressions."""

from support.random_kernels.writer import kind

# Numbers and conditions


@kind("number", 5, nests=False)
def named_number(w, _):
    return w.choice("n", *w.named("index", "row_index") * 3, *w.named("number") * 2)


@kind("number", 2, nests=False)
def constant(w, _):
    return w.choice("0", "1", "2", "3", "-1", "-2")


@kind("number", 4)
def number_arithmetic(w, depth):
    a, b = w.write("number", depth), w.write("number", depth)
    forms = [f"({a} + {b})", f"({a} - {b})", f"({a} * 2)", f"({a} // 2)", f"({a} % 3)", f"abs({a})", f"(-{a})"]
    return w.choice(*forms, f"min({a}, {b})", f"max({a}, {b})")


@kind("number", 0.5)
def chosen_number(w, depth):
    return f"({w.write('number', depth)} if {w.write('condition', 0)} else {w.write('number', depth)})"


@kind("number", 0.5)
def length_of_a_slice(w, depth):
    return f"len({w.variable('matrix')}[{w.write('rows', depth)}])"


@kind("condition", 4, nests=False)
def comparison(w, depth):
    return f"{w.write('number', depth + 1)} {w.choice('<', '<=', '==', '!=', '>')} {w.write('number', 0)}"


@kind("condition", 2, nests=False)
def parity(w, _):
    return f"{w.write('number', 0)} % {w.choice(2, 3)} == {w.choice(0, 1)}"


@kind("condition", 2)
def logic(w, depth):
    a, b = w.write("condition", depth), w.write("condition", depth)
    return w.choice(f"not {a}", f"({a} and {b})", f"({a} or {b})", f"{w.write('number', 0)} in (0, 2, 3)")


# Subscripts


@kind("position", 5, nests=False)
def row_index(w, _):
    return (i := w.variable("row_index")) and w.choice(i, i, i, f"{i} - 1", f"-1 - {i}", f"{i} // 2")


@kind("position", 2, nests=False)
def any_row(w, _):
    return w.choice("0", "-1", "n - 1", "n // 2", f"{w.write('number', 1)} % n", f"{w.write('number', 1)} % n - n")


@kind("position", 0.05, nests=False)
def row_that_may_not_exist(w, _):
    """A negative index from data is an error, which it is not in NumPy."""
    number = w.write("number", 1)
    return f"abs({number})" if w.reads_numbers else number


@kind("rows", 2, nests=False)
def constant_rows(w, _):
    return w.choice(":", "::2", "::-1", "1:-1", "1:", ":-1", "-2:", ":3", "1:100", "-100:2", "4:0:-2", "1::3", "3:1")


@kind("rows", 2, nests=False)
def tile_of_rows(w, depth):
    start, size = w.write("number", min(depth + 1, 1)), w.choice(2, 3)
    return w.choice(f"{start}:{start} + {size}", f"{start} * {size}:{start} * {size} + {size}")


@kind("rows", 2)
def computed_rows(w, depth):
    a, b = w.write("number", min(depth, 1)), w.write("number", 0)
    return w.choice(f"{a}:{b}", f":{a}", f"{a}:", f"{a}::2", f"{a}::-1", f"{a}:{b}:-1", f"{b}:{a}:2")


def column(w):
    return w.choice("0", "-1", "2", f"{w.write('number', 1)} % W")


def columns(w):
    start = w.write("number", 1)
    return w.choice("1:", ":-2", "::2", "::-1", "1:4", "-3:", "4:W + 5", f"{start}:{start} + 2", f":{start}")


# Tensors of any shape


def for_tensors(weight, *, nests=True):
    def register(function):
        for sort in ("cell", "row", "matrix"):
            kind(sort, weight, nests=nests)(lambda w, depth, sort=sort: function(w, sort, depth))

    return register


def operand(w, sort, depth):
    """What broadcasts to a tensor of `sort`."""
    smaller = {"cell": [], "row": ["cell"], "matrix": ["cell", "row", "row"]}[sort]
    return w.write(w.choice(sort, sort, sort, "number", *smaller), depth)


@for_tensors(6, nests=False)
def named_tensor(w, sort, _):
    return w.variable(sort)


@for_tensors(6)
def arithmetic(w, sort, depth):
    a, b = w.random.sample([w.write(sort, depth), operand(w, sort, depth)], 2)
    return f"({a} {w.choice('+', '+', '-', '-', '*')} {b})"


@for_tensors(1)
def selection(w, sort, depth):
    a, b = w.write(sort, depth), w.write(sort, depth)
    return w.choice(f"ptoc.maximum({a}, {b})", f"ptoc.where({w.write(sort, 0)} > 0, {a}, {b})")


@for_tensors(0.7)
def chosen_tensor(w, sort, depth):
    return f"({w.write(sort, depth)} if {w.write('condition', 1)} else {w.write(sort, depth)})"


def sequence(w, depth):
    """A matrix with any number of rows."""
    text = f"{w.write('matrix', depth)}[{w.write('rows')}]"
    return f"{text}[{w.write('rows', 0)}]" if w.chance(0.25) else text


# Cells


@kind("cell", 2, nests=False)
def element_of_a_row(w, depth):
    return f"{w.write('row', depth)}[{column(w)}]"


@kind("cell", 2, nests=False)
def element_of_a_matrix(w, depth):
    return f"{w.write('matrix', depth)}[{w.write('position')}, {column(w)}]" if w.has_a_row else None


@kind("cell", 2)
def reduced_row(w, depth):
    row = w.write("row", depth)
    return w.choice(f"ptoc.amax({row}, 0)", f"ptoc.sum({row}, -1)", f"ptoc.sum({row}[{columns(w)}], 0)")


# Rows


@kind("row", 6, nests=False)
def row_of_a_matrix(w, depth):
    return f"{w.write('matrix', depth)}[{w.write('position')}]" if w.has_a_row else None


@kind("row", 3, nests=False)
def sum_of_rows(w, depth):
    return f"ptoc.sum({sequence(w, depth)}, 0)"


@kind("row", 0.5, nests=False)
def new_row(w, _):
    return w.choice("ptoc.zeros([W], dtype=T)", f"ptoc.full([W], {w.write('number', 1)}, T)")


@kind("row", 1, nests=False)
def end_of_a_clipped_tile(w, _):
    i = w.variable("row_index")
    return i and f"{w.variable('matrix')}[{i}:{i} + {w.choice(2, 3)}][{w.choice('-1', '-1', '0')}]"


@kind("row", 2)
def rearranged_row(w, depth):
    a, b, seam = w.write("row", depth), w.write("row", depth), w.choice(1, 2, -1)
    return w.choice(
        f"{a}[::-1]",
        f"ptoc.concat([{a}[{seam}:], {b}[:{seam}]], 0)",
        f"ptoc.reshape(ptoc.transpose(ptoc.reshape({a}, [2, W // 2]), 0, 1), [W])",
    )


@kind("row", 3)
def result_of_a_helper(w, depth):
    return (name := w.variable("function")) and f"{name}({w.own('row', depth)}, {w.write('number', 1)})"


@kind("row", 2)
def row_and_total(w, depth):
    return (name := w.variable("total")) and f"({w.write('row', depth)} + {name})"


@kind("row", 2, nests=False)
def row_of_a_table(w, _):
    return (name := w.variable("table")) and w.choice(f"{name}[{w.write('number', 1)} % 3]", f"ptoc.sum({name}, 0)")


@kind("row", 2, nests=False)
def row_of_a_second_name(w, _):
    return (name := w.variable("halves")) and f"ptoc.reshape(ptoc.sum({name}[{w.write('rows')}], 0), [W])"


# Matrices


@kind("matrix", 2)
def rearranged_matrix(w, depth):
    a, b = w.write("matrix", depth), w.write("matrix", depth)
    return w.choice(
        f"{a}[::-1]",
        f"{a}[:, ::-1]",
        f"ptoc.concat([{a}[1:], {b}[:1]], 0)",
        f"ptoc.reshape(ptoc.reshape({a}, [n * W])[::-1], [n, W])",
        f"ptoc.reshape(ptoc.transpose({a}, 0, 1), [n, W])",
    )


@kind("matrix", 1)
def centred_matrix(w, depth):
    reduced = w.choice("ptoc.sum({}, 0, True)", "ptoc.sum({}, 1, True)", "ptoc.amax({}, -1, True)")
    return f"({w.write('matrix', depth)} - {reduced.format(w.write('matrix', depth))})"
