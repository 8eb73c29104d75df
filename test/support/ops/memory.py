"""Arrays in every layout, each with guard bytes on all sides."""

import numpy as np

LAYOUTS = ("dense", "padded", "stepped", "reversed", "transposed")

_GUARD_BYTE = 0xA5
_MARGIN = 67
"""Elements before and after an array: more than a vector or a block, and a multiple of neither."""


def blank(shape, dtype, layout="dense"):
    """An array of guard bytes, inside a larger buffer of them."""
    outer = list(shape[::-1] if layout == "transposed" else shape)
    if outer and layout in ("padded", "stepped"):
        outer[-1] = outer[-1] + 3 if layout == "padded" else 3 * outer[-1]
    buffer = np.full((int(np.prod(outer)) + 2 * _MARGIN) * dtype.itemsize, _GUARD_BYTE, np.uint8)
    whole = buffer.view(dtype)[_MARGIN:-_MARGIN].reshape(outer)
    if not outer or layout == "dense":
        return whole
    match layout:
        case "padded":
            return whole[..., 1:-2]
        case "stepped":
            return whole[..., 1::3]
        case "reversed":
            return np.flip(whole)
        case _:
            return whole.T


def placed(values, layout="dense"):
    array = blank(values.shape, values.dtype, layout)
    array[...] = values
    return array


def has_strayed(array, original):
    """Whether the buffers of two arrays that were made alike now differ."""
    return not np.array_equal(array.base, original.base)
