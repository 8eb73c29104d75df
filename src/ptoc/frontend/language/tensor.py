"""The tensor that a kernel computes with, which doubles as the annotation of its parameters."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from types import EllipsisType
from typing import Any, NoReturn, TypeAlias

from ptoc.dialects.elements import ElementType
from ptoc.dialects.pto_tensor import MAX_RANK
from ptoc.frontend.containers import items_of
from ptoc.frontend.language.calls import BUILTINS
from ptoc.frontend.language.constants import (
    CachePolicy,
    DataType,
    Element,
    StatusType,
    TileOpFormat,
    data_type,
    element_type,
)
from ptoc.frontend.language.missing import unknown_name
from ptoc.frontend.language.sizes import as_shape, as_size
from ptoc.frontend.language.symbolic import (
    METHODS,
    Symbolic,
    SymbolicScalar,
    SymInt,
    as_number,
    as_result,
    is_integer,
    scalar,
)
from ptoc.frontend.tracing import aliases, elements
from ptoc.frontend.tracing.conventions import is_pypto_code
from ptoc.frontend.tracing.positions import error, user_location
from ptoc.frontend.tracing.storage import Storage
from ptoc.frontend.tracing.trace import active_trace, current_trace
from ptoc.frontend.tracing.values import Box, Value

_IDS = count()


@dataclass(frozen=True)
class Declaration:
    """The arguments of `Tensor(...)`. No axes means any shape, and no element type any type."""

    axes: tuple[object, ...]
    dtype: DataType | None
    format: TileOpFormat

    @property
    def element(self) -> ElementType | None:
        return None if self.dtype is None else element_type(self.dtype)

    def __str__(self) -> str:
        axes = ("..." if axis is ... else axis.name if isinstance(axis, StatusType) else axis for axis in self.axes)
        dtype = "" if self.dtype is None else f", {self.dtype.name}"
        return f"Tensor([{', '.join(map(str, axes))}]{dtype})"


class _Shape(list[Any]):
    """A list, as in PyPTO, that also equals a tuple, as in NumPy."""

    def __eq__(self, other: object) -> bool:
        return (sizes := items_of(other)) is not None and list(self) == list(sizes)

    def __ne__(self, other: object) -> bool:
        return not self == other


def _language(name: str) -> Callable[..., Any]:
    if name not in BUILTINS:
        raise unknown_name(name, BUILTINS)
    return BUILTINS[name]


def _operator(name: str) -> Callable[..., Tensor]:
    return lambda *operands: _language(name)(*operands)


def _arithmetic(name: str, operator: str) -> tuple[Callable[[Tensor, Operand], Tensor], ...]:
    """The methods for `tensor + other`, `other + tensor` and `tensor += other`."""

    def reflected(self: Tensor, other: Operand) -> Tensor:
        return _language(name)(other, self)

    def augmented(self: Tensor, other: Operand) -> Tensor:
        if (parameter := self.storage.parameter) is not None:
            raise aliases.augmented_argument_error(parameter, operator, user_location(), is_part=False)
        result: Tensor = _language(name)(self, other)
        if not is_pypto_code():
            result.update = self, aliases.Changed(self.storage.owner, user_location(), result.storage, operator)
            current_trace().record(result.update[1])
        return result

    return _operator(name), reflected, augmented


class Tensor:
    """An annotation such as `Tensor([DYNAMIC, 128], DT_FP32)` or, inside a kernel, a local tensor to write to.

    Every function of the language that takes a tensor first is also a method.
    """

    __array_priority__ = 200  # a NumPy scalar on the left leaves the operation to us

    place: tuple[Storage, Box] | None = None
    """Where it was read from, if a subscript gave it."""
    update: tuple[Tensor, aliases.Changed] | None = None
    """The left operand and the statement, if an augmented assignment gave it."""
    source: Any = None
    """The array, if `from_torch` gave it."""

    def __init__(
        self,
        shape: Sequence[object] | EllipsisType | None = None,
        dtype: DataType | None = None,
        name: str = "",
        format: TileOpFormat | None = None,
        data_ptr: int | None = None,
        device: object = None,
        ori_shape: Sequence[int] | None = None,
    ) -> None:
        axes: object = (...,) if shape is ... else () if shape is None else shape
        if not isinstance(axes, list | tuple):
            raise error(f"a tensor's shape must be a list, as in Tensor([4, 8], DT_FP32), but got {shape!r}")
        if data_ptr is not None:
            raise error("a tensor cannot be made from an address; pass the torch tensor, or from_torch of it")
        self.name, self.format, self.id = name, format or TileOpFormat.TILEOP_ND, next(_IDS)
        self.declaration = Declaration(tuple(axes), None if dtype is None else data_type(dtype), self.format)  # type: ignore
        self._policies = frozenset[CachePolicy]()
        self._storage: Storage | None = None
        self._scope = None if (trace := active_trace()) is None else trace.scope

    def __class_getitem__(cls, key: object) -> Tensor:
        parts: tuple[Any, ...] = key if isinstance(key, tuple) else (key,)  # type: ignore
        kinds = {"dtype": DataType, "name": str, "format": TileOpFormat}
        given = {word: part for word, kind in kinds.items() for part in parts if isinstance(part, kind)}
        named: list[Any] = [part for part in parts if isinstance(part, dict)]
        axes = [part for part in parts if not isinstance(part, DataType | TileOpFormat | str | dict)]
        listed = items_of(axes[0]) if len(axes) == 1 else None
        return cls(**ChainMap(*named, given, {"shape": axes if listed is None else listed}))

    @staticmethod
    def of(contents: Storage | Value, *, is_array: bool = False) -> Tensor:
        """NumPy's results of rank 0 are scalars, which nothing can change, unless `is_array`."""
        tensor = Tensor()
        tensor._storage = contents if isinstance(contents, Storage) else Storage.holding(contents)
        if isinstance(contents, Value) and not contents.shape and not is_array:
            current_trace().record(aliases.Made(tensor._storage, is_scalar=True))
        return tensor

    @property
    def is_blank(self) -> bool:
        """Whether it was declared with no shape or type, and has not been written."""
        return self._storage is None and self.declaration.dtype is None and not self.declaration.axes

    @property
    def is_visible(self) -> bool:
        """Whether it belongs to the kernel's current scope, or to one around it."""
        scope = self._scope if self._storage is None else self._storage.scope
        return scope is not None and current_trace().scope.is_within(scope)

    @property
    def storage(self) -> Storage:
        if self._storage is None:
            if self.is_blank:
                raise error("this tensor has no shape yet; declare it as ptoc.tensor(shape, dtype)")
            self._declare(self.declaration.axes, self.declaration.element or ElementType.F32)
        assert self._storage is not None
        return self._storage

    def _declare(self, axes: Sequence[object], element: ElementType) -> None:
        trace = current_trace()
        if self._scope is None and self.source is None and trace.borrowed is not None:
            self._scope = trace.root
            trace.borrowed.append(self)
        if self._scope is None or not trace.scope.is_within(self._scope):
            raise error("this tensor was declared outside the kernel or in a loop that has ended, and holds no data")
        if len(axes) > MAX_RANK:
            raise error(f"a tensor has at most {MAX_RANK} axes, but this one has {len(axes)}")
        with trace.inside(self._scope):
            shape = as_shape(axes, "the shape of a local tensor")
            self._storage = Storage(element, shape, shape)

    def stand_for(self, storage: Storage | None) -> None:
        """Makes a declaration the parameter of a recorded function, or with None a declaration again."""
        self._storage, self._scope = storage, None

    def prepare_for(self, value: object) -> Storage:
        """Its storage, about to take `value`. A tensor that was declared with no shape takes that of `value`."""
        if self._storage is None and not self.declaration.axes and isinstance(value, Tensor):
            self._declare([*map(scalar, value.storage.shape)], self.declaration.element or value.storage.element)
        return self.storage

    def suggest_name(self, name: str) -> None:
        if self._storage is not None:
            self._storage.suggest_name(name)

    def holds(self, storage: Storage) -> bool:
        return self._storage is storage

    @property
    def is_scalar(self) -> bool:
        """Whether it is one integer or bool, and so can be an index, a bound or a condition."""
        return not self.is_blank and not self.is_declaration and elements.is_scalar(self.storage)

    def symbolic(self) -> Tensor | SymInt:
        """Its element as a symbolic number, if it `is_scalar`."""
        if not self.is_scalar:
            return self
        current_trace().has_data_indices = True
        return scalar(elements.size_of(self.storage))

    @property
    def is_declaration(self) -> bool:
        """Whether it was made outside any kernel, as an annotation is."""
        return self._storage is None and self._scope is None

    @property
    def shape(self) -> list[Any]:
        if self.is_blank or self.is_declaration:
            return _Shape(self.declaration.axes)
        return _Shape(map(scalar, self.storage.sizes))

    @property
    def valid_shape(self) -> list[SymInt]:
        """How much of `shape` holds data, which is less in a view at the edge of a tensor."""
        return self.shape if self.is_declaration else list(map(as_result, self.storage.valid))

    @property
    def dtype(self) -> DataType:
        return (
            (self.declaration.dtype or DataType.DT_FP32) if self._storage is None else DataType(self._storage.element)
        )

    @property
    def dim(self) -> int:
        return len(self.shape)

    ndim = dim

    @property
    def T(self) -> Tensor:
        """Its axes in reverse order, as in NumPy."""
        return _language("permute")(self, range(self.dim)[::-1])

    @property
    def mT(self) -> Tensor:
        """Its last two axes swapped."""
        return _language("transpose")(self, -2, -1)

    def __repr__(self) -> str:
        if self._storage is None:
            return str(self.declaration)
        return str(Declaration(self._storage.shape, self.dtype, self.format))

    def __getitem__(self, key: object) -> Tensor:
        return _language("getitem")(self, key)

    def __setitem__(self, key: object, value: Operand) -> None:
        _language("setitem")(self, key, value)

    def move(self, other: Operand) -> None:
        self[...] = other

    def set_cache_policy(self, policy: CachePolicy, value: bool) -> None:
        """A hint that changes nothing here."""
        self._policies = self._policies | {policy} if value else self._policies - {policy}

    def get_cache_policy(self, policy: CachePolicy) -> bool:
        return policy in self._policies

    def is_empty(self) -> bool:
        """Whether it has no shape yet, or is an empty array that stands for an absent argument."""
        return self.is_blank or (not self.is_declaration and 0 in self.storage.shape)

    def where(self, *operands: Operand, **keywords: Operand) -> Tensor:
        """`mask.where(a, b)` chooses by `mask`. `x.where(condition, y)` is `x` where that holds, as in torch."""
        if self.dtype is DataType.DT_BOOL and "condition" not in keywords:
            return _language("where")(self, *operands, **keywords)
        return _language("where")(
            *operands[:1], input=self, **dict(zip(["other"], operands[1:], strict=False)), **keywords
        )

    def copy(self, name: str = "") -> Tensor:
        result = Tensor(self.shape, self.dtype) if self.is_declaration else +self
        result.name, result.format = name or self.name, self.format
        return result

    def fill_(self, other: float) -> Tensor:
        self[...] = other
        return self

    def assemble(self, input: Tensor, offsets: Sequence[SymInt]) -> None:
        _language("assemble")(input, offsets, self)

    def __getattr__(self, name: str) -> Callable[..., Tensor]:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in METHODS and self.is_scalar:
            return getattr(SymbolicScalar(as_size(self, name)), name)
        return partial(_language(name), self)

    __add__, __radd__, __iadd__ = _arithmetic("add", "+")
    __sub__, __rsub__, __isub__ = _arithmetic("sub", "-")
    __mul__, __rmul__, __imul__ = _arithmetic("mul", "*")
    __rtruediv__, __itruediv__ = _arithmetic("div", "/")[1:]
    __floordiv__, __rfloordiv__, __ifloordiv__ = _arithmetic("floor_div", "//")
    __mod__, __rmod__, __imod__ = _arithmetic("remainder", "%")
    __pow__, __rpow__, __ipow__ = _arithmetic("pow", "**")
    __matmul__, __rmatmul__, __imatmul__ = _arithmetic("matmul", "@")
    __and__, __rand__, __iand__ = _arithmetic("bitwise_and", "&")
    __or__, __ror__, __ior__ = _arithmetic("bitwise_or", "|")
    __xor__, __rxor__, __ixor__ = _arithmetic("bitwise_xor", "^")
    __lshift__, __rlshift__, __ilshift__ = _arithmetic("bitwise_left_shift", "<<")
    __rshift__, __rrshift__, __irshift__ = _arithmetic("bitwise_right_shift", ">>")
    __lt__, __le__, __gt__, __ge__ = _operator("lt"), _operator("le"), _operator("gt"), _operator("ge")
    __eq__, __ne__ = _operator("eq"), _operator("ne")  # pyright: ignore[reportAssignmentType]
    __neg__, __abs__, __invert__ = _operator("neg"), _operator("abs"), _operator("bitwise_not")
    __floor__, __ceil__, __trunc__ = _operator("floor"), _operator("ceil"), _operator("trunc")
    __round__ = _operator("round")
    __pos__ = __copy__ = _operator("clone")
    __hash__ = object.__hash__

    def __truediv__(self, other: Operand) -> Tensor:
        is_whole = self.is_scalar and self.storage.is_element and is_pypto_code() and is_integer(as_number(other))
        return _language("floor_div" if is_whole else "div")(self, other)

    def __deepcopy__(self, memo: object) -> Tensor:
        return +self

    def __divmod__(self, other: Operand) -> tuple[Tensor, Tensor]:
        return self // other, self % other

    def __rdivmod__(self, other: Operand) -> tuple[Tensor, Tensor]:
        return self.__rfloordiv__(other), self.__rmod__(other)

    def __len__(self) -> int:
        if not self.shape:
            raise error("a tensor of rank 0 has no length")
        return int(self.shape[0])

    def __bool__(self) -> bool:
        if self.is_scalar:
            return bool(self.symbolic())
        raise error(
            "a tensor cannot be the condition of `if`, `and`, `or`, `not`, `min` or `max`, unless it is one integer or "
            "bool, as `x[0] > 0` is; choose element by element with ptoc.where(condition, a, b), & and |, "
            "ptoc.minimum and ptoc.maximum"
        )

    def __iter__(self) -> NoReturn:
        raise error("cannot iterate over a tensor; write `for i in ptoc.loop(x.shape[0])` and index it")

    def __index__(self) -> NoReturn:
        raise error("a tensor's elements are not known until the kernel runs, so Python cannot use one as a number")

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise error("NumPy and torch cannot compute with a kernel's tensors; use ptoc's function, such as ptoc.exp")

    @classmethod
    def __torch_function__(cls, *_: object, **__: object) -> NoReturn:
        cls().__array__()


Scalar: TypeAlias = float | Symbolic | Element
Operand: TypeAlias = Tensor | Scalar
