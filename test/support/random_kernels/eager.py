"""The kernel language on NumPy, one line at a time. It stands in for `ptoc`, and imports nothing from it."""

import operator

import numpy as np

loop = range


class InexactError(Exception):
    """A number has grown so large that the order of a sum, or the width of an index, would matter."""


class Tensor:
    """An array of which every read is a copy. It has no `+=` of its own, so that rebinds a name."""

    def __init__(self, array):
        self.array = np.asarray(array)
        self.shape = self.array.shape
        if self.array.dtype.kind == "f" and np.abs(self.array).max(initial=0) >= 2**24:
            raise InexactError

    def __index__(self):
        return _plain(operator.index(self.array))

    def __bool__(self):
        return bool(self.array)

    def __lt__(self, other):
        return Tensor(self.array < _plain(other))

    def __len__(self):
        return len(self.array)

    def __getitem__(self, key):
        return Tensor(self.array[_plain(key)].copy())

    def __setitem__(self, key, value):
        self.array[_plain(key)] = np.copy(_plain(value))


def _plain(value):
    if isinstance(value, int) and abs(value) >= 2**24:
        raise InexactError
    if isinstance(value, list | tuple):
        return type(value)(map(_plain, value))
    return value.array if isinstance(value, Tensor) else value


def _lifted(function):
    def apply(*operands):
        with np.errstate(over="ignore", divide="ignore"):
            return Tensor(np.array(function(*map(_plain, operands)), order="C"))

    return apply


for _name in ("add", "sub", "mul", "gt"):
    _function = getattr(operator, _name)
    setattr(Tensor, f"__{_name}__", _lifted(_function))
    setattr(Tensor, f"__r{_name}__", _lifted(lambda a, b, function=_function: function(b, a)))

maximum, where, concat, transpose, full = map(_lifted, (np.maximum, np.where, np.concatenate, np.swapaxes, np.full))
clone = _lifted(np.copy)


def zeros(shape, dtype):
    return Tensor(np.zeros(shape, dtype))


tensor = zeros


def reshape(x, shape, inplace=False):
    return Tensor((x.array if inplace else x.array.copy()).reshape(shape))


def sum(x, dim, keepdim=False):
    Tensor(np.abs(x.array).sum(dim))  # no partial sum is inexact
    return Tensor(x.array.sum(dim, x.array.dtype, keepdims=keepdim))


def matmul(a, b):
    Tensor(np.abs(a.array) @ np.abs(b.array))  # no partial sum is inexact
    return Tensor(a.array @ b.array)


def amax(x, dim, keepdim=False):
    return Tensor(x.array.max(dim, keepdims=keepdim))


# Indices from data

DT_INT32 = np.int32
Tensor.__mod__ = _lifted(np.mod)
cast = _lifted(lambda x, dtype: x.astype(dtype))
gather = _lifted(lambda x, dim, index: np.take_along_axis(x, index, dim))
index_select = _lifted(lambda x, dim, index: np.take(x, index, dim))
one_hot = _lifted(lambda index, count: (index[..., None] == np.arange(count)).astype(np.int64))


def scatter_(x, dim, index, src, reduce=None):
    key = list(np.indices(index.shape))
    key[dim] = index.array
    (operator.setitem if reduce is None else np.add.at)(x.array, tuple(key), src.array.copy())
    return Tensor(x.array)


def scatter(x, *arguments):
    return scatter_(clone(x), *arguments)


def index_add_(x, dim, index, source):
    np.add.at(x.array, (*[slice(None)] * dim, index.array), source.array.copy())
    return Tensor(x.array)


# Padding, interleaves, bytes and quantisation

DT_INT8, DT_INT16, DT_FP32 = np.int8, np.int16, np.float32
tril, triu = _lifted(np.tril), _lifted(np.triu)
gathermask = _lifted(lambda x, mode: x[..., mode - 1 :: 2] if mode < 3 else x[..., mode - 3 :: 4])
pack = _lifted(lambda x: x.flatten().view(np.uint8))
unpack = _lifted(lambda x, dtype: x.view(dtype))


def tril_(x, diagonal):
    x[...] = tril(x, diagonal)


def triu_(x, diagonal):
    x[...] = triu(x, diagonal)


def pad(x, counts, mode, value):
    pairs = np.reshape([*map(operator.index, counts)], (-1, 2)).tolist()
    pairs += [[0, 0]] * (x.array.ndim - len(pairs))
    return Tensor(np.pad(x.array, pairs[::-1], mode, constant_values=_plain(value)))


def view(x, shape=None, offsets=None, dtype=None):
    """A tile holds its valid part, and only `fillpad` looks at its `whole` shape."""
    if dtype is not None:
        return Tensor(x.array.copy().view(dtype))
    tile = x[tuple(slice(start, start + size) for start, size in zip(offsets, shape, strict=True))]
    tile.whole = shape
    return tile


def fillpad(tile, mode, value):
    result = np.full(tile.whole, _plain(value), tile.array.dtype)
    result[tuple(map(slice, tile.shape))] = tile.array
    return Tensor(result)


def interleave(a, b):
    stream = np.repeat(a.array, 2, -1)
    stream[..., 1::2] = b.array
    return [*map(Tensor, np.split(stream, 2, -1))]


def deinterleave(*parts):
    stream = concat(list(parts), -1)
    return [stream[..., 0::2], stream[..., 1::2]]


def _in_f32(x, axis, *lines):
    return cast(x, np.float32), *(Tensor(np.expand_dims(line.array, axis).astype(np.float32)) for line in lines)


def quantize(x, scale, dtype, axis, zero):
    x, scale, zero = _in_f32(x, axis, scale, zero)
    return Tensor(np.rint((x * scale + zero).array).clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype))


def dequantize(x, scale, dtype, axis, zero):
    x, scale, zero = _in_f32(x, axis, scale, zero)
    return cast((x + zero) * scale, dtype)


# Sorts and scans

argmax = _lifted(lambda x, dim, keepdim=False: x.argmax(dim, keepdims=keepdim))
argmin = _lifted(lambda x, dim, keepdim=False: x.argmin(dim, keepdims=keepdim))
argsort = _lifted(lambda x, dim, descending: np.argsort(-x.astype(float) if descending else x, dim, kind="stable"))
cumprod = _lifted(np.cumprod)


def cumsum(x, dim):
    Tensor(np.abs(x.array).sum(dim))  # no partial sum is inexact
    return Tensor(x.array.cumsum(dim))


def sort(x, dim, descending):
    order = argsort(x, dim, descending)
    return gather(x, dim, order), order


def topk(x, k, dim, largest):
    return [Tensor(each.array.take(range(k), dim)) for each in sort(x, dim, largest)]
