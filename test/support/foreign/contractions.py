"""Matrix products, named and generic, and convolutions."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from support.foreign.case import Case, whole
from support.mlir_text import function, generic, named

SIZES = {"b": 2, "h": 3, "m": 5, "n": 18, "k": 20, "l": 4, "i": 2, "j": 3}
TYPES = {"f32": "f4", "f16": "f2", "i8": "i1", "i32": "i4"}
MULTIPLY_ADD = "%t = arith.mulf %a, %b : f32; %v = arith.addf %o, %t : f32; %v"


def contraction(name, spec, factors="f32", sums="f32", dynamic=""):
    """`name` is that of an op, or the body of a generic."""
    axes, elements = spec.replace("->", ",").split(","), (factors, factors, sums)
    types = [
        f"[{''.join('?x' if axis in dynamic else f'{SIZES[axis]}x' for axis in each)}{element}]"
        for each, element in zip(axes, elements, strict=True)
    ]
    ins, outs = {"%x": types[0], "%y": types[1]}, {"%z": types[2]}
    op = generic("|".join(map(", ".join, axes)), ins, outs, name) if "%" in name else named(name, ins, outs)
    text = function("%x: {}, %y: {}, %z: {}".format(*types), types[2], f"%r = {op}", "%r")
    inputs = [np.array(whole(*map(SIZES.get, each), dtype=TYPES[x])) for each, x in zip(axes, elements, strict=True)]
    return Case(text, inputs, lambda x, y, z: z + np.einsum(spec, x.astype(z.dtype), y.astype(z.dtype)), 1e-9)


def windowed(name, window, formula):
    """On an image of 2 x 7 x 9 x 3, with a window of 2 x 3 that moves by 2 and 1, and is spread by 1 and 2."""
    out = formula(np.zeros((2, 3, 5, 3, 2, 3), "f4"), np.zeros(window, "f4")).shape
    x, w, z = (f"[{'x'.join(map(str, shape))}xf32]" for shape in ((2, 7, 9, 3), window, out))
    name += " {strides = dense<[2, 1]> : vector<2xi64>, dilations = dense<[1, 2]> : vector<2xi64>}"
    lines = f"%z = arith.constant dense<0.0> : {z}", "%r = " + named(name, {"%x": x, "%w": w}, {"%z": z})
    return Case(
        function(f"%x: {x}, %w: {w}", z, *lines, "%r"),
        [whole(2, 7, 9, 3), whole(*window)],
        lambda x, w: formula(sliding_window_view(x, (2, 5), (1, 2))[:, ::2, :, :, :, ::2], w),
        1e-9,
    )


MATRIX_PRODUCTS = {
    "matmul": contraction("matmul", "mk,kn->mn", dynamic="mkn"),
    "matmul of bytes": contraction("matmul", "mk,kn->mn", "i8", "i32"),
    "matmul of halves": contraction("matmul", "mk,kn->mn", "f16", "f16"),
    "matmul_transpose_a": contraction("matmul_transpose_a", "km,kn->mn", "f16"),
    "batch_matmul_transpose_b": contraction("batch_matmul_transpose_b", "bmk,bnk->bmn", dynamic="b"),
    "batch_reduce_matmul": contraction("batch_reduce_matmul", "bmk,bkn->mn"),
    "mmt4d": contraction("mmt4d", "mkil,nkjl->mnij"),
    "matvec": contraction("matvec", "mk,k->m"),
    "vecmat": contraction("vecmat", "k,kn->n"),
    "heads in the middle": contraction(MULTIPLY_ADD, "bmhk,bnhk->bhnm"),
    "several axes of each kind": contraction("%v = math.fma %a, %b, %o : f32; %v", "bmkl,lhkn->mhbn", dynamic="m"),
}
CASES = {
    **MATRIX_PRODUCTS,
    "dot": contraction("dot", "k,k->"),
    "matmul of i32": contraction("matmul", "mk,kn->mn", "i32", "i32"),
    "an axis that one factor lacks": contraction(MULTIPLY_ADD, "mkl,kn->mn"),
    "a convolution": windowed("conv_2d_nhwc_hwcf", (2, 3, 3, 4), lambda x, w: np.einsum("nijchw,hwcf->nijf", x, w)),
    "a depthwise convolution": windowed(
        "depthwise_conv_2d_nhwc_hwc", (2, 3, 3), lambda x, w: np.einsum("nijchw,hwc->nijc", x, w)
    ),
    "pooling": windowed("pooling_nhwc_max", (2, 3), lambda x, w: x.max((4, 5), initial=0)),
}
