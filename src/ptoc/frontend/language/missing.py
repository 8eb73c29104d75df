"""What to say about a name that the language does not have."""

import difflib
from collections.abc import Iterable

from ptoc.errors import PtoError
from ptoc.frontend.tracing.positions import user_location

_UNSUPPORTED = {
    "write a convolution with slices and matmul": "conv set_conv_tile_shapes",
    "it is a step of a sort, so write sort, argsort or topk": "sort32 mrgsort",
    "it works on 8-bit or 4-bit floats, which no kernel computes in": "quant_mx scaled_mm",
    "pass random numbers in as a tensor": "uniform normal",
    "its elements are of no type that a kernel computes in": (
        "DT_DOUBLE DT_INT4 DT_FP8 DT_FP8E4M3 DT_FP8E5M2 DT_FP8E8M0 DT_HF4 DT_HF8 DT_FP4_E2M1 DT_FP4_E1M2"
    ),
    "it belongs to PyPTO's own compiler and runtime": (
        "distributed verify set_verify_golden_data pass_verify_print pass_verify_save platform "
        "dump reset get_pass_config set_pass_config get_pass_default_config set_pass_default_config set_build_static"
    ),
}

_SYNONYMS = {
    "cat": "concat",
    "concatenate": "concat",
    "clamp": "clip",
    "subtract": "sub",
    "multiply": "mul",
    "divide": "div",
    "power": "pow",
    "negative": "neg",
    "leaky_relu": "lrelu",
    "swish": "silu",
    "to": "cast",
    "astype": "cast",
    "broadcast_to": "expand_clone",
    "expand": "expand_clone",
    "mm": "matmul",
    "bmm": "matmul",
    "dot": "matmul",
    "size": "shape",
    "float32": "DT_FP32",
    "float16": "DT_FP16",
    "bfloat16": "DT_BF16",
    "int32": "DT_INT32",
    "copy": "clone",
    "max": "amax",
    "min": "amin",
    "top_k": "topk",
}


class UnknownNameError(PtoError, AttributeError):
    """Also an `AttributeError`, so that `hasattr` works."""


def unknown_name(name: str, known: Iterable[str]) -> UnknownNameError:
    for reason, names in _UNSUPPORTED.items():
        if name in names.split():
            return UnknownNameError(f"'{name}' is unsupported in ptoc: {reason}", user_location())
    guesses = [_SYNONYMS[name]] if name in _SYNONYMS else difflib.get_close_matches(name, list(known), n=1)
    hint = f"; did you mean '{guesses[0]}'?" if guesses else ""
    return UnknownNameError(f"ptoc has no function or attribute '{name}'{hint}", user_location())
