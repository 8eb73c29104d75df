"""jax.jit on arrays that are already JAX's. Donating the last result is its way to preallocate the output."""

import jax
import jax.numpy as jnp
from workloads import EPSILON, ten_ops

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_cpu_enable_async_dispatch", False)

FUNCTIONS = {
    "add": jnp.add,
    "mul_no_nan": lambda x, y: jnp.where(y == 0, 0, x * y),
    "exp": jnp.exp,
    "gelu": lambda x: jax.nn.gelu(x, approximate=False),
    "gelu_tanh": jax.nn.gelu,
    "swiglu": lambda gate, up: (jax.nn.silu(gate.astype("float32")) * up).astype(gate.dtype),
    "chain": lambda x, y: ten_ops(jnp, x, y),
    "softmax": jax.nn.softmax,
    "rms_norm": lambda x, weight: x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + EPSILON) * weight,
}


def variants(function, inputs, out, threads):
    if function in FUNCTIONS:
        yield from variants_of(FUNCTIONS[function], inputs, out)


def variants_of(compute, inputs, out):
    inputs, result = [jnp.array(each) for each in inputs], jnp.array(out)
    fresh = jax.jit(compute)
    reusing = jax.jit(lambda _, *inputs: compute(*inputs), donate_argnums=0, keep_unused=True)

    def into_last_result():
        nonlocal result
        result = reusing(result, *inputs).block_until_ready()
        return result

    yield into_last_result
    yield lambda: fresh(*inputs).block_until_ready()
