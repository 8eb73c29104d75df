"""What to say about a name that the language does not have."""

import difflib
from collections.abc import Iterable

from ptoc.errors import PtoError
from ptoc.frontend.tracing.positions import user_location

_INTERNAL = "it belongs to PyPTO's own compiler and runtime"
_UNSUPPORTED = {
    "write a convolution with slices and matmul": "conv get_conv_tile_shapes set_conv_tile_shapes ConvReLuType",
    "it is a step of a sort, so write sort, argsort or topk": "sort32 mrgsort",
    "it works on 8-bit or 4-bit floats, which no kernel computes in": "quant_mx scaled_mm",
    "pass random numbers in as a tensor": "uniform normal",
    "kernels run on one device": "distributed shmem_load shmem_store",
    _INTERNAL: (
        "verify dump reset set_build_static begin_function end_function get_current_function get_last_function "
        "Function SatStatus ConfigScope CubeTile ConvTile get_current_scope get_options_tree ir pil base from_base "
        "logical_tensor set_logical_tensor from_logical_tensor LogLevel InternalError get_log_level set_log_level "
        "log_debug log_info log_warn log_error log_fatal log_event check internal_check raise_error "
        "value_error internal_error nop to_tensor cost_model error logging functions"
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
    "max": "amax",
    "min": "amin",
    "top_k": "topk",
}


class UnknownNameError(PtoError, AttributeError):
    """Also an `AttributeError`, so that `hasattr` works."""


def unsupported(name: str, reason: str = _INTERNAL) -> UnknownNameError:
    return UnknownNameError(f"'{name}' is unsupported in ptoc: {reason}", user_location())


def unknown_name(name: str, known: Iterable[str]) -> UnknownNameError:
    for reason, names in _UNSUPPORTED.items():
        if name in names.split():
            return unsupported(name, reason)
    guesses = [_SYNONYMS[name]] if name in _SYNONYMS else difflib.get_close_matches(name, list(known), n=1)
    hint = f"; did you mean '{guesses[0]}'?" if guesses else ""
    return UnknownNameError(f"ptoc has no function or attribute '{name}'{hint}", user_location())
