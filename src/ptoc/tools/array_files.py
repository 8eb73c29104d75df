"""The arguments of pto-run: arrays from files, numbers from literals, and the arrays that a kernel wrote."""

import math
import os
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ptoc.dialects.elements.types import BF16
from ptoc.dialects.pto.program import Parameter
from ptoc.driver.binding import ArgumentError, Interface
from ptoc.errors import PtoError
from ptoc.files import replacing
from ptoc.tools.reporting import UsageError

_TRUTHS = {"true": 1, "false": 0}
_SHOWN_ELEMENTS = 64
"""An array of up to this many elements is printed whole."""


def read_arguments(interface: Interface, words: Sequence[str]) -> list[Any]:
    """A value for each parameter. Arrays are copies, so a kernel never changes a file."""
    interface.check_count(len(words))
    try:
        pairs = zip(interface.program.parameters, words, strict=True)
        return [_array(interface, p, word) if p.is_array else _number(p, word) for p, word in pairs]
    except ArgumentError as error:
        raise interface.mismatch(error.message) from None


def check_destinations(folder: Path, written: Mapping[int, object], inputs: Sequence[str]) -> None:
    """Refuses, before the kernel runs, a folder in which its results would replace one of its inputs."""
    for path in (_destination(folder, position) for position in written):
        if any(os.path.exists(word) and path.exists() and path.samefile(word) for word in inputs):
            raise UsageError(f"'{path}' is an input, which pto-run never changes; give -o another folder")


def save_all(folder: Path, arrays: Mapping[int, NDArray[Any]]) -> None:
    """No file is replaced until all have been written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PtoError(f"cannot make the folder '{folder}': {error.strerror}") from None
    with ExitStack() as files:
        for position, array in arrays.items():
            stream = files.enter_context(replacing(_destination(folder, position)))
            np.lib.format.write_array(stream, array, allow_pickle=False)
            stream.flush()


def summary(position: int, parameter: Parameter, array: NDArray[Any]) -> str:
    heading = f"arg{position} ({parameter.name}): {parameter.element_type}{list(array.shape)}"
    if array.size == 0:
        return heading
    values = array.astype(np.float32) if parameter.element_type.is_half else array
    is_nan = values != values
    if (numbers := values[~is_nan]).size:
        with np.errstate(invalid="ignore"):
            heading += f", min {numbers.min()!s}, max {numbers.max()!s}, mean {numbers.mean(dtype=np.float64):.6g}"
    if is_nan.any():
        heading += f", {np.count_nonzero(is_nan)} NaN"
    return f"{heading}\n{np.array2string(values, 120, threshold=_SHOWN_ELEMENTS)}"


def _destination(folder: Path, position: int) -> Path:
    return folder / f"arg{position}.npy"


def _number(parameter: Parameter, word: str) -> int | float:
    if word.lower() in _TRUTHS:
        return _TRUTHS[word.lower()]
    with suppress(ValueError):
        # As an integer, -0 would lose its sign.
        return -0.0 if word == "-0" and str(parameter.type).startswith(("f", "bf")) else int(word, _base_of(word))
    try:
        return float(word)
    except ValueError:
        raise ArgumentError(f"argument '{parameter.name}' must be a number, found '{word}'") from None


def _base_of(word: str) -> int:
    """Base 0 reads prefixes such as 0x, but refuses leading zeros."""
    return 10 if word.lstrip("+-").isdecimal() else 0


def _array(interface: Interface, parameter: Parameter, word: str) -> NDArray[Any]:
    kind = Path(word).suffix.lower()
    if kind not in (".npy", ".bin"):
        raise ArgumentError(f"argument '{parameter.name}' must be a .npy or .bin file, found '{word}'")
    try:
        return _from_npy(parameter, word) if kind == ".npy" else _from_raw(interface, parameter, word)
    except OSError as error:
        raise PtoError(f"cannot read '{word}': {error.strerror or error}") from None


def _from_npy(parameter: Parameter, path: str) -> NDArray[Any]:
    with open(path, "rb") as stream:
        try:
            array: NDArray[Any] = np.lib.format.read_array(stream, allow_pickle=False)
        except (OSError, MemoryError):
            raise
        except Exception as error:  # NumPy refuses a damaged header with exceptions of several kinds
            reason = "it holds pickled objects" if "allow_pickle" in str(error) else error
            raise PtoError(f"cannot read '{path}' as an array: {reason}") from None
    # The format has no name for bf16, which NumPy saves as two raw bytes and other tools as its bits.
    is_bits = array.dtype.itemsize == 2 and array.dtype.kind in "Vu" and array.dtype.names is None
    array = np.asarray(array, array.dtype.newbyteorder("="), order="C")
    return array.view(BF16.numpy) if is_bits and parameter.element_type is BF16 else array


def _from_raw(interface: Interface, parameter: Parameter, path: str) -> NDArray[Any]:
    data, element = bytearray(Path(path).read_bytes()), parameter.element_type
    if data.startswith(np.lib.format.MAGIC_PREFIX):
        raise ArgumentError(f"'{path}' is an .npy file, whose header would be read as elements; end its name in .npy")
    if data.startswith(b"PK") and zipfile.is_zipfile(path):
        raise ArgumentError(f"'{path}' is an archive, as torch.save and np.savez write; save one array with np.save")
    count, extra = divmod(len(data), element.size)
    if extra:
        raise ArgumentError(f"'{path}' has {len(data)} bytes, which is not a whole number of {element} elements")
    array = np.frombuffer(data, element.numpy)
    if not interface.takes_tensors:
        return array
    shape, described = parameter.shape, interface.describe(parameter)
    if shape.count(None) > 1:
        raise ArgumentError(f"'{path}' does not say which {described} it is; use a .npy file")
    known = math.prod(size for size in shape if size is not None)
    sizes = [count // max(known, 1) if size is None else size for size in shape]
    if math.prod(sizes) != count:
        raise ArgumentError(f"'{path}' has {count} elements, which do not make a {described}")
    return array.reshape(sizes)
