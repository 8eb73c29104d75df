"""Buffers: those that memrefs are views of, and those that hold a tensor while it is updated or carried."""

from dataclasses import dataclass
from typing import cast

from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects import pto_tensor
from ptoc.dialects.elements import ElementType
from ptoc.dialects.pto_tensor import Window, element_of
from ptoc.lowering.linalg.scalars import Scalars
from ptoc.lowering.linalg.tensors import Sizes, Tensors, element_type
from ptoc.lowering.linalg.windows import Access


@dataclass(frozen=True)
class View:
    """What a memref stands for."""

    buffer: SSAValue
    window: Window
    overflows: bool = False
    """It may run past the end of one axis of the buffer into the next."""

    @property
    def sizes(self) -> Sizes:
        return self.window.sizes


class Memory:
    """A load keeps its value when its buffer is written later, so a tensor's buffer may always be updated in place."""

    def __init__(self, builder: Scalars, tensors: Tensors) -> None:
        self._b, self._t = builder, tensors
        self.op_name = ""
        """For errors at run time."""
        self._contents: dict[SSAValue, tuple[SSAValue, Block]] = {}
        """The tensor that a local buffer holds, as far as the code of one block can tell."""
        self._homes: dict[SSAValue, SSAValue] = {}
        """For a tensor, the buffer that it was loaded from, if that is no memref's."""
        self._unwritten: set[SSAValue] = set()

    def whole(self, buffer: SSAValue) -> View:
        return View(buffer, Window.whole(self._t.sizes(buffer)))

    def allocated(self, element: ElementType, sizes: Sizes) -> View:
        self._unwritten.add(buffer := self._t.sized(pto_tensor.AllocOp(element, sizes), sizes))
        return self.whole(buffer)

    def expect_written(self, view: View) -> None:
        """For a new buffer that is sure to be written whole before it is read."""
        self._unwritten.discard(view.buffer)

    def copy_of(self, value: SSAValue) -> View:
        self.store(value, view := self.allocated(element_type(value.type), self._t.sizes(value)))
        return view

    def load(self, view: View) -> SSAValue:
        return self._access(view).read(lambda window: self._load(view.buffer, window))

    def store(self, value: SSAValue, view: View) -> None:
        buffer, access = view.buffer, self._access(view)
        if self._held_by(buffer) is value and view == self.whole(buffer):
            return
        value, is_whole = access.arranged(value), access.window == self.whole(buffer).window
        if is_whole and buffer.owner.parent is self._b.block:
            self.expect_written(view)
        self.touch(buffer)
        self._b.insert(pto_tensor.StoreOp(value, buffer, access.window)).deduce()
        if is_whole:
            self._remember(buffer, value)

    def touch(self, buffer: SSAValue) -> None:
        """For an op that is about to write a buffer."""
        if isinstance(buffer.owner, pto_tensor.ConstantOp):
            raise VerifyException("cannot write to a constant")
        self._contents.pop(buffer, None)
        self._define(buffer)

    # Tensors

    def tensor_in(self, view: View) -> SSAValue:
        """What a whole buffer holds that only this tensor will use."""
        self._homes[value := self.load(view)] = view.buffer
        return value

    def home_of(self, value: SSAValue) -> View | None:
        """Such a buffer, if it still holds the tensor."""
        buffer = self._homes.get(value)
        return None if buffer is None or self._held_by(buffer) is not value else self.whole(buffer)

    def taken(self, value: SSAValue) -> View:
        """A buffer that holds a tensor, for the caller to change."""
        view = self.home_of(value) or self.copy_of(value)
        self._homes.pop(value, None)
        return view

    def part(self, value: SSAValue, window: Window) -> SSAValue:
        if (home := self.home_of(value)) is not None and isinstance(value.owner, pto_tensor.LoadOp):
            return self.load(View(home.buffer, window))  # if it is overwritten, only this much has to be saved
        (access := Access(self._t, window)).check(self._b, self._t.sizes(value), self.op_name)
        return access.read(lambda box: self._t.sliced(value, box))

    def updated(self, value: SSAValue, window: Window, part: SSAValue) -> SSAValue:
        if len(window.offsets) != len(self._t.sizes(value)):
            raise VerifyException(f"expected {len(self._t.sizes(value))} subscripts, found {len(window.offsets)}")
        access = Access(self._t, window)
        if access.window == Window.whole(self._t.sizes(value)):
            return access.arranged(part) if access.window.sizes else part
        home = self.taken(value)
        self.store(part, View(home.buffer, window))
        return self.tensor_in(home)

    def deliver(self, value: SSAValue, result: SSAValue) -> None:
        """Puts a tensor in a parameter. If it was made in a buffer, the parameter becomes that buffer."""
        home, sizes = self.home_of(value), self._t.sizes(value)
        if home is None or home.buffer.type != result.type or not self._b.is_known_to_caller(*sizes):
            self.store(value, self.whole(result))
            return
        for pair in zip(sizes, self._t.sizes(result), strict=True):
            self._t.agreed(*pair)
        self.touch(home.buffer)
        home.buffer.replace_all_uses_with(result)

    def _access(self, view: View) -> Access:
        access = Access(self._t, view.window, overflows=view.overflows)
        access.check(self._b, self._t.sizes(view.buffer), self.op_name)
        return access

    def _load(self, buffer: SSAValue, window: Window) -> SSAValue:
        held, is_whole = self._held_by(buffer), window == self.whole(buffer).window
        if held is not None and (is_whole or not (window.along or isinstance(held.owner, pto_tensor.LoadOp))):
            return self._t.sliced(held, window)
        self._define(buffer)
        value = self._t.sized(pto_tensor.LoadOp(buffer, window), window.sizes)
        if is_whole:
            self._remember(buffer, value)
        return value

    def _remember(self, buffer: SSAValue, value: SSAValue) -> None:
        if isinstance(buffer.owner, pto_tensor.AllocOp):  # two parameters may be one array
            self._contents[buffer] = value, self._b.block

    def _held_by(self, buffer: SSAValue) -> SSAValue | None:
        value, block = self._contents.get(buffer, (None, None))
        return value if block is self._b.block else None

    def _define(self, buffer: SSAValue) -> None:
        """No result may depend on what the heap held."""
        if buffer in self._unwritten:
            self._unwritten.remove(buffer)
            zero = self._b.constant(0, (element := element_of(buffer)).signless)
            fill = pto_tensor.FullOp(zero, element)
            with self._b.inside(InsertPoint.after(cast(Operation, buffer.owner))):
                self._b.insert(pto_tensor.StoreOp(self._b.insert(fill).result, buffer, self.whole(buffer).window))
