"""Checks the arguments of a call against a kernel's parameters, and copies arrays that it cannot use as they are."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np

from ptoc.dialects.elements.types import BOOL, ElementType
from ptoc.dialects.pto.program import Parameter, Program, dynamic_axes, evaluate
from ptoc.driver.aliasing import is_same_array
from ptoc.driver.targets import Target
from ptoc.errors import Location, PtoError
from ptoc.runtime.arguments import Array, as_array, as_scalar
from ptoc.runtime.autograd import mark_outputs
from ptoc.runtime.memory import allocating


class ArgumentError(PtoError):
    """Arguments that do not fit a kernel's parameters."""


@dataclass(frozen=True)
class Interface:
    """What a kernel takes."""

    program: Program
    takes_tensors: bool
    """Otherwise each array is a pointer's flat buffer, whatever its shape."""

    def __str__(self) -> str:
        return f"{self.program.name}({', '.join(f'{p.name}: {self.describe(p)}' for p in self.program.parameters)})"

    def for_blocks_at_once(self, count: int) -> "Interface":
        return Interface(self.program.for_blocks_at_once(count), self.takes_tensors)

    def describe(self, parameter: Parameter) -> str:
        if not parameter.is_array:
            return str(parameter.type)
        if not self.takes_tensors:
            return f"{parameter.element_type}*"
        return f"{parameter.element_type}[{', '.join('?' if n is None else str(n) for n in parameter.shape)}]"

    def mismatch(self, message: str, location: Location | None = None) -> ArgumentError:
        return ArgumentError(f"{message}; the kernel is {self}", location)

    def check_count(self, found: int) -> None:
        if found != (expected := len(self.program.parameters)):
            raise self.mismatch(f"expected {expected} argument{'s' * (expected != 1)}, found {found}")


@dataclass
class Binding:
    """An `Array` or a number for each parameter."""

    values: list[Any]
    originals: dict[int, Array] = field(default_factory=dict[int, Array])
    """By position, the caller's arrays that a copy stands in for."""

    def substitute(self, position: int, copy: Array) -> None:
        self.originals.setdefault(position, self.values[position])
        self.values[position] = copy

    def original(self, position: int) -> Array:
        """The array that the caller passed."""
        return self.originals[position] if position in self.originals else self.values[position]

    def flat_arguments(self, interface: Interface) -> list[Any]:
        """What each stage of the kernel is launched with. Sizes that disagree are refused."""
        program = interface.program
        flat = [each.span() if p.is_array else each for p, each in zip(program.parameters, self.values, strict=True)]
        for parameter, array in zip(program.parameters, self.values, strict=True):
            if parameter.is_array and interface.takes_tensors:
                flat += (array.shape[axis] for axis in dynamic_axes(parameter.shape))
                flat += (array.strides[axis] for axis in dynamic_axes(parameter.strides or ()))
        for check in program.checks:
            if (failure := check.failure(flat)) is not None:
                raise interface.mismatch(failure, check.location)
        workspaces = [(max(evaluate(w.elements, flat), 0), w.element_type) for w in program.workspaces]
        with allocating(sum(count * element.size for count, element in workspaces), "the kernel's local tensors"):
            return flat + [
                np.empty(count, element.numpy) if w.contents is None else np.frombuffer(w.contents, element.numpy)
                for w, (count, element) in zip(program.workspaces, workspaces, strict=True)
            ]

    def mark_written(self, program: Program) -> None:
        """Tells torch what the call does to its tensors."""
        arrays = [(p, self.original(at)) for at, p in enumerate(program.parameters) if p.is_array]
        tensors = {p.name: array.tensor for p, array in arrays if array.tensor is not None}
        mark_outputs(program.name, tensors, [p.name for p, _ in arrays if p.written and p.name in tensors])

    def copy_back(self, parameters: Sequence[Parameter]) -> None:
        for position, original in self.originals.items():
            if parameters[position].written:
                original.assign(self.values[position])


def bind(interface: Interface, target: Target, arguments: Sequence[Any]) -> Binding:
    parameters = interface.program.parameters
    interface.check_count(len(arguments))
    try:
        binding = Binding([_checked(interface, target, *pair) for pair in zip(parameters, arguments, strict=True)])
    except PtoError as error:
        raise interface.mismatch(error.message) from None
    arrays = {position: binding.values[position] for position, p in enumerate(parameters) if p.is_array}
    for position, array in arrays.items():
        if not _is_usable(interface, target, parameters[position], array):
            binding.substitute(position, _packed(parameters[position], array))
    for first, second in combinations(arrays, 2):
        written, other = (first, second) if parameters[first].written else (second, first)
        if parameters[written].written and arrays[written].overlaps(arrays[other]):
            _separate(interface.program, binding, written, other)
    return binding


def copy_for(parameter: Parameter, array: Array) -> Array:
    """A copy that can stand in for `array`, without its gaps if the parameter's type leaves those open."""
    if array.is_scattered and None in (parameter.strides or ()) and _has_strides(parameter, copy := array.compacted()):
        return copy
    return array.duplicate()


def _checked(interface: Interface, target: Target, parameter: Parameter, value: Any) -> Any:
    name = parameter.name
    if not parameter.is_array:
        return as_scalar(value, parameter.type, name)
    array = as_array(value, name)
    if not _holds(parameter.element_type, array.element, interface.takes_tensors):
        raise PtoError(f"argument '{name}' must have elements of {parameter.element_type}, found {array.element}")
    if interface.takes_tensors and not _matches(parameter.shape, array.shape):
        raise PtoError(f"argument '{name}' must be {interface.describe(parameter)}, found shape {list(array.shape)}")
    if array.device == "npu" and target.name != "npu":
        raise PtoError(f"argument '{name}' is on the NPU, which the {target.name} target cannot reach; pass its .cpu()")
    if parameter.written and not array.writable:
        raise PtoError(f"argument '{name}' is read-only, but the kernel writes to it")
    if parameter.written and array.overlaps_itself():
        raise PtoError(f"argument '{name}' is written, but several of its elements share one address")
    return array


def _holds(expected: ElementType, found: ElementType, is_tensor: bool) -> bool:
    """A pointer to integers takes either signedness, as its type is often signless; one to bytes takes bools."""
    if is_tensor or not expected.is_integer:
        return expected is found
    return expected.size == found.size and (found.is_integer or found is BOOL)


def _matches(expected: Sequence[int | None], found: Sequence[int]) -> bool:
    return len(expected) == len(found) and all(a in (None, b) for a, b in zip(expected, found, strict=True))


def _is_usable(interface: Interface, target: Target, parameter: Parameter, array: Array) -> bool:
    if not interface.takes_tensors or parameter.strides is None:
        return array.is_dense
    return target.can_address(array) and _has_strides(parameter, array)


def _has_strides(parameter: Parameter, array: Array) -> bool:
    axes = zip(parameter.strides or (), array.strides, array.shape, strict=False)
    return 0 in array.shape or all(size == 1 or stated in (None, stride) for stated, stride, size in axes)


def _packed(parameter: Parameter, array: Array) -> Array:
    if not _has_strides(parameter, copy := array.packed()):
        raise ArgumentError(
            f"argument '{parameter.name}' has the strides {list(array.strides)}, which this target cannot use as "
            f"a {parameter.type}"
        )
    return copy


def _separate(program: Program, binding: Binding, written: int, other: int) -> None:
    """Makes a call in which two arrays overlap give the result of reading before writing."""
    names = [program.parameters[position].name for position in (written, other)]
    if program.parameters[other].written:
        raise ArgumentError("arguments '{}' and '{}' overlap, and the kernel writes to both".format(*names))
    given = [binding.original(position) for position in (written, other)]
    if (written, other) in program.ordered and program.parameters[other].read and is_same_array(*given):
        raise ArgumentError(
            "arguments '{}' and '{}' are one array, but this IR was lowered for two, and may read one after it writes "
            "the other; pass separate arrays, or compile the function that it was lowered from".format(*names)
        )
    if written in binding.originals or other in binding.originals or not program.parameters[other].read:
        return
    if (written, other) not in program.in_place or not binding.values[written].is_same_view(binding.values[other]):
        binding.substitute(other, copy_for(program.parameters[other], binding.values[other]))
