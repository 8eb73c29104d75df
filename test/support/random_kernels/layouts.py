"""The kinds that pad, mask, interleave, quantise, or read bytes as another type. Each keeps its operand's shape."""

from support.random_kernels.expressions import sequence
from support.random_kernels.statements import target
from support.random_kernels.writer import kind


def for_rows_and_matrices(weight):
    def register(function):
        for sort in ("row", "matrix"):
            kind(sort, weight)(lambda w, depth, sort=sort: function(w, sort, depth))

    return register


@for_rows_and_matrices(0.7)
def padded(w, sort, depth):
    a, value, count = w.write(sort, depth), w.write("number", 0), f"{w.write('number', 1)} % 4"
    return w.choice(
        f"ptoc.pad({a}[..., 3:], (1, 2), 'constant', {value})",
        f"ptoc.pad({a}[..., {count}:], (0, {count}), 'constant', {value})",
        f"ptoc.pad({a}, (0, 2), 'constant', {value})[..., 2:]",
    )


@kind("row", 0.7)
def sum_of_padded_rows(w, depth):
    value, offsets = w.write("number", 0), f"[abs({w.write('number', 1)}), {w.choice(0, 2)}]"
    rows = w.choice(
        f"ptoc.pad({sequence(w, depth)}, (0, 0, {w.choice(0, 1)}, 2), 'constant', {value})",
        f"ptoc.fillpad(ptoc.view({w.write('matrix', depth)}, [3, W], {offsets}), 'constant', {value})",
    )
    return f"ptoc.sum({rows}, 0)"


@kind("matrix", 1)
def triangle(w, depth):
    return f"ptoc.{w.choice('tril', 'triu')}({w.write('matrix', depth)}, {w.write('number', 1)})"


@kind("statement", 0.7, nests=False)
def triangle_in_place(w, _):
    return [f"ptoc.{w.choice('tril_', 'triu_')}({target(w)}, {w.write('number', 1)})"]


@for_rows_and_matrices(1)
def interleaved(w, sort, depth):
    a, b = w.write(sort, depth), w.write(sort, 0)
    return w.choice(
        f"ptoc.{w.choice('interleave', 'deinterleave')}({a}, {b})[{w.choice(0, 1)}]",
        f"ptoc.concat(ptoc.deinterleave({a}), -1)",
        f"ptoc.concat([ptoc.gathermask({a}, 2), ptoc.gathermask({b}, 3), ptoc.gathermask({a}, 5)], -1)",
    )


@for_rows_and_matrices(0.7)
def reinterpreted(w, sort, depth):
    """Only integers are taken apart, since the sign of a float's zero may differ between two right answers."""
    a, narrow = f"ptoc.cast({w.write(sort, depth)}, ptoc.DT_INT32)", w.choice("ptoc.DT_INT8", "ptoc.DT_INT16")
    shape = "[W]" if sort == "row" else "[n, W]"
    integers = w.choice(
        f"ptoc.view({a}, dtype={narrow})[..., 1 : W + 1]",
        f"ptoc.view(ptoc.cast(ptoc.concat([{a}, {a} + 1], -1), ptoc.DT_INT8), dtype=ptoc.DT_INT16)",
        f"ptoc.reshape(ptoc.unpack(ptoc.pack({a}), ptoc.DT_INT32), {shape})",
    )
    return f"ptoc.cast({integers}, T)"


@kind("matrix", 0.7)
def quantised(w, depth):
    axis, line = w.choice((0, "{}"), (-1, "{}[:, 0]"))
    scale, zero = (line.format(w.write("matrix" if axis else "row", 0)) for _ in range(2))
    function, otype = w.choice(("quantize", "DT_INT8"), ("dequantize", "DT_FP32"))
    return f"ptoc.cast(ptoc.{function}({w.write('matrix', depth)}, {scale}, ptoc.{otype}, {axis}, {zero}), T)"
