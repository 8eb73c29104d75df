"""Operands that find faults: the special values of each type, and random ones of every size."""

import math

import ml_dtypes
import numpy as np

from support.ops.dtypes import BOOL, F64, FLOATS, INTEGERS, is_float, wrapped


def special_values(dtype):
    if dtype == BOOL:
        return np.array([False, True])
    if is_float(dtype):
        format = ml_dtypes.finfo(dtype)
        sizes = [0, 1, math.inf, math.nan, format.max, format.smallest_subnormal, 0.5, 2.5, 3]
        others = [2, 0.1, -7, format.smallest_normal, 1 + float(format.eps), 2.0**format.nmant + 1]
        return np.array([*map(float, sizes), *(-float(size) for size in sizes), *map(float, others)]).astype(dtype)
    limits, bits = np.iinfo(dtype), 8 * dtype.itemsize
    edges = [limits.min, limits.min + 1, limits.max, limits.max - 1, 1 << bits - 1, (1 << bits * 3 // 4) + 1]
    return np.unique(wrapped([0, 1, -1, 2, -2, 3, 7, -7, 12, bits - 1, bits, bits + 1, *edges], dtype))


def random_values(dtype, count, generator):
    """In equal parts: any bit pattern, small numbers, and numbers of every order of magnitude between."""
    if dtype == BOOL:
        return generator.random(count) < 0.5
    anything = generator.integers(0, 256, count * dtype.itemsize, np.uint8).view(dtype)
    if is_float(dtype):
        small = generator.normal(size=count) * generator.choice([0.5, 4], count)
        scaled = generator.normal(size=count) * 2.0 ** generator.integers(-12, 9, count)
        anything = np.where(np.isnan(anything), np.zeros_like(anything), anything)  # NumPy treats signalling NaNs apart
    else:
        small = generator.integers(-9 if dtype.kind == "i" else 0, 10, count)
        scaled = anything >> generator.integers(0, 8 * dtype.itemsize, count).astype(dtype)
    return np.choose(generator.integers(0, 3, count), [anything, small.astype(dtype), scaled.astype(dtype)])


def mixed_values(dtype, shape, generator):
    """Random values, one in five of them special."""
    count = math.prod(shape)
    special = generator.choice(special_values(dtype), count)
    return np.where(generator.random(count) < 0.2, special, random_values(dtype, count, generator)).reshape(shape)


def crossed_values(dtype, extra, generator):
    """Three operands. The first two go through every pair of special values, and then `extra` random pairs."""
    special = special_values(dtype)
    pairs = np.repeat(special, len(special)), np.tile(special, len(special))
    a, b = (np.concatenate([start, random_values(dtype, extra, generator)]) for start in pairs)
    return a, b, mixed_values(dtype, a.shape, generator)


def rounding_cases(dtype):
    """Values on and beside the ties and the limits of every other type."""
    if dtype == BOOL:
        return special_values(dtype)
    edges = {limit + step for other in INTEGERS for limit in _limits(other) for step in (-1, 0, 1)}
    for other in FLOATS:
        format = ml_dtypes.finfo(other)
        spacing, highest, least = float(format.eps), float(format.max), float(format.smallest_subnormal)
        ties = [scale * (1 + spacing * halves / 2) for scale in (1, 2**12, 2**25, 2**62) for halves in (1, 3)]
        edges |= {*ties, highest, (highest + 2.0**format.maxexp) / 2, least / 2, least * 1.5}
    if is_float(dtype):
        with np.errstate(over="ignore"):
            centres = np.array([*map(float, edges), 0.5, 1.5, 2.5, 127.5, 255.5, 300, 3e9], F64).astype(dtype)
        centres = np.abs(centres[np.isfinite(centres) & (centres != 0)]).view(f"i{dtype.itemsize}")
        near = np.unique([centres - 1, centres, centres + 1]).view(dtype)
        return np.concatenate([near, -near, special_values(dtype)])
    whole = {sign * int(edge) + step for edge in edges for sign in (1, -1) for step in (-1, 0, 1)}
    lowest, highest = _limits(dtype)
    return np.array(sorted(number for number in whole if lowest <= number <= highest), dtype)


def _limits(dtype):
    return np.iinfo(dtype).min, np.iinfo(dtype).max
