"""The element types as NumPy has them, in the groups that ops take."""

import ml_dtypes
import numpy as np

F32, F16, BF16 = FLOATS = tuple(map(np.dtype, (np.float32, np.float16, ml_dtypes.bfloat16)))
I8, I16, I32, I64 = SIGNED = tuple(np.dtype(f"i{size}") for size in (1, 2, 4, 8))
U8, U16, U32, U64 = UNSIGNED = tuple(np.dtype(f"u{size}") for size in (1, 2, 4, 8))
F64, BOOL = np.dtype(np.float64), np.dtype(bool)

INTEGERS = SIGNED + UNSIGNED
NUMBERS = FLOATS + INTEGERS
ALL_TYPES = (*NUMBERS, BOOL)


def is_float(dtype):
    return dtype.kind not in "iub"


def spelling(dtype):
    """The type's name in IR."""
    if dtype in (BF16, BOOL):
        return "bf16" if dtype == BF16 else "i1"
    return f"{'ui' if dtype.kind == 'u' else dtype.kind}{8 * dtype.itemsize}"


def bits_of(array):
    return array.view(f"u{array.itemsize}")


def wrapped(integers, dtype):
    """Python's unbounded integers, cut to the low bits that `dtype` holds."""
    low_bits = np.asarray(np.asarray(integers, object) & (2**64 - 1), object)
    return low_bits.astype(U64).astype(dtype)
