"""torch, eager with `out=` and in-place ops, and through torch.compile with static shapes."""

from functools import partial

import ml_dtypes
import torch
from torch.nn import functional
from workloads import EPSILON, ten_ops

torch.set_grad_enabled(False)
aten = torch.ops.aten


def tensor(array):
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view("int16")).view(torch.bfloat16)
    return torch.from_numpy(array)


def _chain(x, y, out):
    torch.addcmul(x, x, y, out=out).mul_(0.5).sub_(y).abs_().clamp_(min=y).mul_(x).add_(1).clamp_(max=x)


def _rms_norm(x, weight, out):
    scale = torch.linalg.vector_norm(x, dim=-1, keepdim=True).square_().div_(x.shape[-1]).add_(EPSILON).rsqrt_()
    torch.mul(x, scale, out=out).mul_(weight)


EAGER = {
    "copy": lambda x, out: out.copy_(x),
    "add": torch.add,
    "mul_no_nan": lambda x, y, out: torch.mul(x, y, out=out).masked_fill_(y == 0, 0),
    "exp": torch.exp,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "swiglu": lambda gate, up, out: aten.silu.out(gate, out=out).mul_(up),
    "chain": _chain,
    "softmax": partial(torch.softmax, dim=-1),
    "rms_norm": _rms_norm,
}
FUNCTIONAL = {
    "add": torch.add,
    "mul_no_nan": lambda x, y: torch.where(y == 0, 0, x * y),
    "exp": torch.exp,
    "gelu": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "swiglu": lambda gate, up: functional.silu(gate) * up,
    "chain": lambda x, y: ten_ops(torch, x, y),
    "softmax": lambda x: torch.softmax(x, -1),
    "rms_norm": lambda x, weight: functional.rms_norm(x, x.shape[-1:], weight[0], EPSILON),
}


def eager_variants(function, inputs, out, threads):
    torch.set_num_threads(threads)
    yield partial(EAGER[function], *map(tensor, inputs), out=tensor(out))


def compiled_variants(function, inputs, out, threads):
    if function not in FUNCTIONAL:
        return
    torch.set_num_threads(threads)
    torch.compiler.reset()
    compute = FUNCTIONAL[function]

    @torch.compile(dynamic=False, fullgraph=True)
    def store(out, *inputs):
        out.copy_(compute(*inputs))

    yield partial(store, tensor(out), *map(tensor, inputs))
