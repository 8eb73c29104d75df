"""A call's arguments: which are tensors, what their annotations ask of them, and their types in the IR."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Final, cast

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, NoneAttr, StridedLayoutAttr

from ptoc.dialects.elements import ElementType
from ptoc.dialects.pto_tensor import MAX_RANK
from ptoc.driver import Target
from ptoc.errors import Note, PtoError
from ptoc.frontend.calling.specs import Spec
from ptoc.frontend.containers import items_of, rebuilt
from ptoc.frontend.conversion import as_bytes
from ptoc.frontend.language.constants import DataType, StatusType, TileOpFormat, element_type
from ptoc.frontend.language.symbolic import SymbolicScalar
from ptoc.frontend.language.tensor import Declaration, Tensor
from ptoc.frontend.tracing.assumptions import Assumption
from ptoc.frontend.tracing.positions import definition_location, error
from ptoc.runtime.arguments import Array, as_array, is_array

Axis = int | str
"""A size, or the name of one that may differ from call to call."""

_VARIADIC: Final = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


@dataclass(frozen=True)
class TensorType:
    """All that a compiled kernel knows about an array."""

    element: ElementType
    axes: tuple[Axis, ...]
    strides: tuple[int | None, ...] | None
    """None for a dense array."""

    @property
    def ir(self) -> MemRefType:
        shape = [DYNAMIC_INDEX if isinstance(axis, str) else axis for axis in self.axes]
        return MemRefType(
            self.element.ir, shape, NoneAttr() if self.strides is None else StridedLayoutAttr(self.strides)
        )


@dataclass(frozen=True)
class TensorArgument:
    name: str
    given: object
    array: Array
    axes: tuple[Axis, ...]
    format: TileOpFormat = TileOpFormat.TILEOP_ND
    may_be_compacted: bool = False
    """Its strides are left open, so that a copy which ends an overlap needs no room for the gaps."""

    def type_on(self, target: Target) -> TensorType:
        array = self.array
        if array.is_dense or not target.can_address(array):  # the runtime packs what a target cannot address
            return TensorType(array.element, self.axes, None)
        is_dynamic = self.may_be_compacted or any(isinstance(axis, str) for axis in self.axes)
        return TensorType(
            array.element, self.axes, tuple(None if is_dynamic and n not in (0, 1) else n for n in array.strides)
        )


@dataclass(frozen=True)
class Call:
    """The arguments of a call, by parameter. An array, on its own or in a list, a tuple or a dict, is a tensor."""

    bound: inspect.BoundArguments
    tensors: list[TensorArgument]
    sizes: dict[str, int]
    """The value of each axis that has a name."""
    refuted: list[Assumption] = field(default_factory=list[Assumption])
    """What a trace of this call asked of the sizes, and found false."""

    def arguments(self, tensors: Sequence[object]) -> inspect.BoundArguments:
        """The same arguments, with `tensors` in place of the arrays."""
        remaining = iter(tensors)
        values = {
            name: _mapped(name, value, lambda _path, _array: next(remaining))
            for name, value in self.bound.arguments.items()
        }
        return inspect.BoundArguments(self.bound.signature, values)  # pyright: ignore[reportArgumentType]


class Parameters:
    """The parameters of `function`. Annotations that are strings may use the names in `surroundings`."""

    def __init__(self, function: Callable[..., object], surroundings: Mapping[str, Any]) -> None:
        inner = inspect.unwrap(function)
        self.name, self._code, self._signature = inner.__name__, inner.__code__, inspect.signature(function)
        self._declarations: dict[str, Declaration] = {}
        for name, parameter in self._signature.parameters.items():
            annotation = self._evaluated(name, parameter.annotation, {**inner.__globals__, **surroundings})
            if annotation is Tensor or isinstance(annotation, Tensor):
                self._declarations[name] = (Tensor() if annotation is Tensor else cast(Tensor, annotation)).declaration
                self._check_declaration(name)

    def _evaluated(self, name: str, annotation: object, names: dict[str, Any]) -> object:
        if not isinstance(annotation, str) or not re.search(r"^\w+$|[Tt]ensor", annotation):
            return annotation
        try:
            return eval(annotation, names)
        except (NameError, AttributeError) as fault:
            if re.search(r"[Tt]ensor[(\[]", annotation) is None:  # a name that only a type checker imports
                return None
            raise PtoError(
                f"cannot evaluate the annotation of '{name}': {fault}", definition_location(self._code)
            ) from None

    def _check_declaration(self, name: str) -> None:
        axes = self._declarations[name].axes
        for axis in axes:
            if not (axis is ... or isinstance(axis, int | StatusType) or _axis_name(axis) is not None):
                message = (
                    f"an axis in the annotation of '{name}' must be a size, DYNAMIC, STATIC or `...`, but is {axis!r}"
                )
                raise PtoError(message, definition_location(self._code))
        if sum(axis is ... for axis in axes) > 1:
            raise PtoError(f"the annotation of '{name}' can hold only one `...`", definition_location(self._code))

    def bind_specs(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Call:
        """`bind`, but a spec may stand for an array, and an annotation for an argument that is left out."""
        bound = self._bound(self._signature.bind_partial, arguments, keywords)
        for name, parameter in self._signature.parameters.items():
            annotated = self._declarations.get(name)
            if name in bound.arguments:
                bound.arguments[name] = _mapped(name, bound.arguments[name], partial(_spec_of, annotated), _is_spec)
            elif parameter.default is parameter.empty and parameter.kind not in _VARIADIC:
                if annotated is None:
                    choices = "its value, an array, or a spec such as Tensor([DYNAMIC, 128], DT_FP16)"
                    raise error(f"{self.name} has no Tensor annotation on '{name}'; pass {choices}")
                bound.arguments[name] = Spec.of(name, annotated, annotated)
        bound.apply_defaults()
        return self.bind(bound.args, bound.kwargs)

    def _bound(
        self, bind: Callable[..., inspect.BoundArguments], arguments: Sequence[Any], keywords: Mapping[str, Any]
    ) -> inspect.BoundArguments:
        try:
            return bind(*arguments, **keywords)
        except TypeError as fault:
            raise error(f"wrong call of {self.name}({', '.join(self._signature.parameters)}): {fault}") from None

    def bind(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Call:
        bound = self._bound(self._signature.bind, arguments, keywords)
        bound.apply_defaults()
        call = Call(bound, [], {})
        for name, value in bound.arguments.items():
            declaration, count = self._declarations.get(name), len(call.tensors)
            _mapped(name, value, lambda path, given, declared=declaration: self._add(call, path, given, declared))
            if declaration is not None and len(call.tensors) == count and value is not None and value not in ((), {}):
                raise self._broken(
                    name, declaration, f"is of type {type(value).__name__}: pass a NumPy array or a torch tensor"
                )
        for at, tensor in enumerate(call.tensors):
            others = (other.array for other in call.tensors if not other.array.is_same_view(tensor.array))
            if tensor.array.is_scattered and any(map(tensor.array.overlaps, others)):
                call.tensors[at] = replace(tensor, may_be_compacted=True)
        return call

    def _add(self, call: Call, name: str, given: object, declaration: Declaration | None) -> None:
        converted = given if isinstance(given, Tensor) else None
        if converted is not None:
            given = as_bytes(converted.source, name, element_type(converted.dtype), converted.source.shape)
        try:
            array = as_array(given, name)
        except PtoError as fault:
            raise error(fault.message) from None
        if len(array.shape) > MAX_RANK:
            raise error(f"argument '{name}' has {len(array.shape)} axes, and a tensor has at most {MAX_RANK}")
        axes = array.shape if declaration is None else self._axes(name, array, declaration)
        if converted is not None:
            own = [size if isinstance(size, int) else StatusType.DYNAMIC for size in converted.shape]
            axes = tuple(a if isinstance(a, str) else b for a, b in zip(axes, axes_named(name, own), strict=True))
            declaration = declaration or converted.declaration
        elif isinstance(array, Spec):
            both = zip(axes, axes_named(name, array.declaration.axes), strict=True)
            axes = tuple(b if isinstance(b, str) and not isinstance(a, str) else a for a, b in both)
            declaration = declaration or array.declaration
        for axis, size in zip(axes, array.shape, strict=True):
            if isinstance(axis, str) and call.sizes.setdefault(axis, size) != size:
                found = f"has shape {list(array.shape)}, and {axis} is already {call.sizes[axis]}"
                raise self._broken(name, cast(Declaration, declaration), found)
        format = TileOpFormat.TILEOP_ND if declaration is None else declaration.format
        call.tensors.append(TensorArgument(name, given, array, axes, format))

    def _axes(self, name: str, array: Array, declaration: Declaration) -> tuple[Axis, ...]:
        if declaration.element not in (None, array.element):
            raise self._broken(name, declaration, f"has elements of {array.element} ({DataType(array.element).name})")
        wanted, rank = list(declaration.axes or [...]), len(array.shape)
        if not any(axis is ... for axis in wanted) and any(isinstance(axis, StatusType) for axis in wanted):
            wanted.append(...)  # as in PyPTO, such an annotation sets only the least rank
        if gaps := [at for at, axis in enumerate(wanted) if axis is ...]:
            wanted[gaps[0] : gaps[0] + 1] = [StatusType.STATIC] * (rank - len(wanted) + 1)
        pairs = list(zip(wanted, array.shape, strict=False))
        if len(wanted) != rank or any(isinstance(axis, int) and axis not in (-1, size) for axis, size in pairs):
            raise self._broken(name, declaration, f"has shape {list(array.shape)}")
        named = zip(axes_named(name, wanted), array.shape, strict=True)
        return tuple(axis if isinstance(axis, str) else size for axis, size in named)

    def _broken(self, name: str, declaration: Declaration, found: str) -> PtoError:
        note = Note(f"'{name}' is declared here", definition_location(self._code))
        return error(f"argument '{name}' of {self.name} is annotated {declaration}, but {found}", note)


def axes_named(name: str, axes: Sequence[object]) -> list[Any]:
    """The declared `axes` of the tensor `name`, with a name in place of each that is dynamic."""
    return [
        _axis_name(axis) or (f"{name}.shape[{at}]" if axis in (StatusType.DYNAMIC, -1) else axis)
        for at, axis in enumerate(axes)
    ]


def _axis_name(axis: object) -> str | None:
    return str(axis) if isinstance(axis, SymbolicScalar) and axis.is_symbol() else None


def _is_tensor(value: object) -> bool:
    return is_array(value) or (isinstance(value, Tensor) and value.source is not None)


def _is_spec(value: object) -> bool:
    return isinstance(value, Tensor) and value.source is None


def _spec_of(annotated: Declaration | None, name: str, given: object) -> Spec:
    return Spec.of(name, cast(Tensor, given).declaration, annotated)


def _mapped(
    path: str, value: Any, change: Callable[[str, object], object], picks: Callable[[object], bool] = _is_tensor
) -> Any:
    """`value` with each array in it changed, or what else `picks` picks. A container that holds none is not copied."""
    if picks(value):
        return change(path, value)
    is_mapping = isinstance(cast(object, value), dict)
    if not is_mapping and items_of(value) is None:
        return value
    items: dict[Any, Any] = value if is_mapping else dict(enumerate(items_of(value) or ()))
    new = {key: _mapped(f"{path}[{key!r}]", item, change, picks) for key, item in items.items()}
    if all(new[key] is item for key, item in items.items()):
        return value
    return new if is_mapping else rebuilt(value, new.values())
