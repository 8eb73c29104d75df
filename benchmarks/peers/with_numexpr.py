"""numexpr, with the expression compiled beforehand and its constants in f32. It has no halves and no erf."""

import math
from functools import partial

import numexpr
import numpy as np
from workloads import EPSILON

CONSTANTS = {"half": 0.5, "root": math.sqrt(2 / math.pi), "cubic": 0.044715}
EXPRESSIONS = {
    "add": "x + y",
    "mul_no_nan": "where(y == 0, 0, x * y)",
    "exp": "exp(x)",
    "gelu_tanh": "half * x * (1 + tanh(root * (x + cubic * x * x * x)))",
    "swiglu": "x / (1 + exp(-x)) * y",
    "chain": "minimum(maximum(abs((x * y + x) * half - y), y) * x + 1, x)",
    "softmax": "exp(x - y)",
    "rms_norm": "x * z * y",
}


def variants(function, inputs, out, threads):
    if function not in EXPRESSIONS or out.dtype != np.float32:
        return
    numexpr.set_num_threads(threads)
    text, column = EXPRESSIONS[function], np.zeros((len(out), 1), np.float32)
    values = dict(zip("xyz", [*inputs, column], strict=False))
    values |= {name: np.array(value, np.float32) for name, value in CONSTANTS.items()}
    names, _ = numexpr.necompiler.getExprNames(text, {})
    compiled = numexpr.NumExpr(text, [(name, numexpr.necompiler.getType(values[name])) for name in names])
    run = partial(compiled, *(values[name] for name in names), out=out, casting="same_kind", ex_uses_vml=False)
    x = inputs[0]

    # Its own reductions are serial, and slower than NumPy's.
    def softmax():
        x.max(-1, column, True)
        run()
        np.multiply(out, np.reciprocal(out.sum(-1, None, column, True), column), out)

    def rms_norm():
        np.power(np.vecdot(x, x)[:, None] / x.shape[-1] + EPSILON, -0.5, column)
        run()

    yield {"softmax": softmax, "rms_norm": rms_norm}.get(function, run)
