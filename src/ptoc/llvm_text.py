"""A small writer of textual LLVM IR, for the kernels of the cpu target and for their runtime.

Values carry Python's operators, scalars spread over vectors where the two meet, and blocks take
arguments, as in MLIR, which become phi nodes when the function is printed.
"""

from __future__ import annotations

import struct
from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

_FLOAT_BITS = {"half": 16, "float": 32, "double": 64}


class Type(NamedTuple):
    """A scalar type, or a vector of `lanes` of them."""

    element: str
    lanes: int = 1

    def __str__(self) -> str:
        return self.element if self.lanes == 1 else f"<{self.lanes} x {self.element}>"

    @property
    def is_float(self) -> bool:
        return self.element in _FLOAT_BITS

    @property
    def bits(self) -> int:
        """The width of one element."""
        return 64 if self.element == "ptr" else _FLOAT_BITS.get(self.element) or int(self.element[1:])

    @property
    def suffix(self) -> str:
        """How the name of an overloaded intrinsic spells this type."""
        element = f"f{self.bits}" if self.is_float else self.element
        return element if self.lanes == 1 else f"v{self.lanes}{element}"


VOID, PTR, F32, F64 = Type("void"), Type("ptr"), Type("float"), Type("double")
I1, I8, I16, I32, I64 = (Type(f"i{bits}") for bits in (1, 8, 16, 32, 64))


@dataclass(slots=True, eq=False)
class Value:
    """An SSA value or a constant. Comparisons are signed, or ordered; `>>` shifts zeros in."""

    code: Function
    type: Type
    name: str
    known: int | float | None = None
    """The number in every lane, if this is a constant."""

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def __add__(self, other: Operand) -> Value:
        return self.code.binary("fadd" if self.type.is_float else "add", self, other)

    def __sub__(self, other: Operand) -> Value:
        return self.code.binary("fsub" if self.type.is_float else "sub", self, other)

    def __mul__(self, other: Operand) -> Value:
        return self.code.binary("fmul" if self.type.is_float else "mul", self, other)

    def __truediv__(self, other: Operand) -> Value:
        return self.code.binary("fdiv", self, other)

    def __and__(self, other: Operand) -> Value:
        return self.code.binary("and", self, other)

    def __or__(self, other: Operand) -> Value:
        return self.code.binary("or", self, other)

    def __xor__(self, other: Operand) -> Value:
        return self.code.binary("xor", self, other)

    def __lshift__(self, other: Operand) -> Value:
        return self.code.binary("shl", self, other)

    def __rshift__(self, other: Operand) -> Value:
        return self.code.binary("lshr", self, other)

    def __invert__(self) -> Value:
        return self ^ -1

    def __neg__(self) -> Value:
        return self.code.instruction(self.type, f"fneg {self}") if self.type.is_float else self.like(0) - self

    def __abs__(self) -> Value:
        return self.code.intrinsic("fabs", self) if self.type.is_float else (self < 0).select(-self, self)

    def __lt__(self, other: Operand) -> Value:
        return self.compare("olt" if self.type.is_float else "slt", other)

    def __le__(self, other: Operand) -> Value:
        return self.compare("ole" if self.type.is_float else "sle", other)

    def __gt__(self, other: Operand) -> Value:
        return self.compare("ogt" if self.type.is_float else "sgt", other)

    def __ge__(self, other: Operand) -> Value:
        return self.compare("oge" if self.type.is_float else "sge", other)

    def eq(self, other: Operand) -> Value:
        return self.compare("oeq" if self.type.is_float else "eq", other)

    def ne(self, other: Operand) -> Value:
        return self.compare("une" if self.type.is_float else "ne", other)

    def compare(self, predicate: str, other: Operand) -> Value:
        left, right = self.code.unify(self, other)
        opcode = "fcmp" if left.type.is_float else "icmp"
        return self.code.instruction(Type("i1", left.type.lanes), f"{opcode} {predicate} {left}, {right.name}")

    def select(self, if_true: Operand, if_false: Operand) -> Value:
        chosen, other = (value.spread(self.type.lanes) for value in self.code.unify(if_true, if_false))
        return self.code.instruction(chosen.type, f"select {self}, {chosen}, {other}")

    def like(self, number: float) -> Value:
        """A constant of this value's type."""
        return self.code.constant(number, self.type)

    def convert(self, opcode: str, to: Type) -> Value:
        """Convert each lane to the element type of `to`."""
        result = Type(to.element, self.type.lanes)
        return self if result == self.type else self.code.instruction(result, f"{opcode} {self} to {result}")

    def bitcast(self, to: Type) -> Value:
        return self.convert("bitcast", to)

    def resize(self, to: Type, signed: bool = False) -> Value:
        """Truncate or extend an integer."""
        return self.convert("trunc" if to.bits < self.type.bits else "sext" if signed else "zext", to)

    def spread(self, lanes: int) -> Value:
        """A scalar copied into each of `lanes` lanes. A vector is returned as it is."""
        if lanes == 1 or self.type.lanes > 1:
            return self
        vector = Type(self.type.element, lanes)
        if self.name[0] != "%":
            return Value(self.code, vector, f"splat ({self})", self.known)
        first = self.code.poison(vector).with_lane(0, self)
        return self.code.instruction(vector, f"shufflevector {first}, {vector} poison, <{lanes} x i32> zeroinitializer")

    def lane(self, index: Value | int) -> Value:
        if self.type.lanes == 1:
            return self
        return self.code.instruction(Type(self.type.element), f"extractelement {self}, {self.code.index(index)}")

    def with_lane(self, index: Value | int, element: Value) -> Value:
        if self.type.lanes == 1:
            return element
        return self.code.instruction(self.type, f"insertelement {self}, {element}, {self.code.index(index)}")

    def shuffle(self, lanes: Sequence[int], second: Value | None = None) -> Value:
        """The given lanes of this vector, which those of `second` continue."""
        if len(lanes) == 1:
            return self.lane(lanes[0])
        if self.type.lanes == 1:
            return self.spread(len(lanes))
        operands = f"{self}, {second or self.code.poison(self.type)}, {self.code.vector(lanes, I32)}"
        return self.code.instruction(Type(self.type.element, len(lanes)), f"shufflevector {operands}")

    def any(self) -> Value:
        """Whether any lane of a condition holds."""
        if self.type.lanes == 1:
            return self
        mask = Type(f"i{self.type.lanes}")
        return self.code.instruction(mask, f"bitcast {self} to {mask}").ne(0)

    def offset(self, count: Value | int, element: Type = I8) -> Value:
        """The address `count` elements past this one."""
        count = self.code.index(count)
        return self if count.known == 0 else self.code.instruction(PTR, f"getelementptr {element}, {self}, {count}")

    def load(self, type: Type) -> Value:
        """Read from this address, which needs no alignment."""
        return self.code.instruction(type, f"load {type}, {self}, align 1")

    def store(self, value: Value) -> None:
        self.code.statement(f"store {value}, {self}, align 1")


Operand = Value | int | float


@dataclass(slots=True, eq=False)
class Block:
    label: str
    arguments: list[Value]
    incoming: list[tuple[str, Sequence[Value]]] = field(default_factory=list[tuple[str, Sequence[Value]]])
    lines: list[str] = field(default_factory=list[str])

    def __str__(self) -> str:
        phis = [
            f"{argument.name} = phi {argument.type} "
            + ", ".join(f"[{values[position].name}, %{source}]" for source, values in self.incoming)
            for position, argument in enumerate(self.arguments)
        ]
        return "\n  ".join([f"{self.label}:", *phis, *self.lines])


class Module:
    """Functions, and the declarations that they need."""

    def __init__(self) -> None:
        self.functions: list[Function] = []
        self.declarations: dict[str, str] = {}

    def __str__(self) -> str:
        defined = {function.name for function in self.functions}
        declarations = "\n".join(text for name, text in self.declarations.items() if name not in defined)
        metadata = f'{NONTEMPORAL} = !{{i32 1}}\n{_UNLIKELY} = !{{!"branch_weights", i32 1, i32 2000}}\n'
        return "\n\n".join(filter(None, [*map(str, self.functions), declarations, metadata]))


NONTEMPORAL, _UNLIKELY = "!0", "!1"


def symbol(name: str) -> str:
    """The global called `name`, quoted if it has to be."""
    escaped = "".join(chr(c) if (chr(c).isalnum() and c < 128) or c in b"._" else f"\\{c:02X}" for c in name.encode())
    return f"@{name}" if escaped == name else f'@"{escaped}"'


class Function:
    """A function of `module` that is being written. Instructions go to the block that was entered last."""

    def __init__(self, module: Module, name: str, result: Type, parameters: Iterable[Type], attributes: str = ""):
        self.module, self.name, self.result, self.attributes = module, name, result, attributes
        self._names = 0
        self.parameters = [self._fresh(type) for type in parameters]
        self._stack: list[str] = []
        self._blocks = [Block("entry", [])]
        module.functions.append(self)

    def __str__(self) -> str:
        head = f"define {self.result} {symbol(self.name)}({', '.join(map(str, self.parameters))})"
        entry = Block("entry", [], lines=self._stack + self._blocks[0].lines)
        return "\n".join(
            [f"{head} nounwind {self.attributes}".rstrip() + " {", *map(str, [entry, *self._blocks[1:]]), "}"]
        )

    def _fresh(self, type: Type) -> Value:
        self._names += 1
        return Value(self, type, f"%v{self._names}")

    @property
    def block_length(self) -> int:
        """The instructions so far in the current block."""
        return len(self._blocks[-1].lines)

    def statement(self, text: str) -> None:
        self._blocks[-1].lines.append(text)

    def instruction(self, type: Type, text: str) -> Value:
        result = self._fresh(type)
        self.statement(f"{result.name} = {text}")
        return result

    def constant(self, number: float, type: Type) -> Value:
        if type.is_float:
            if type.bits == 32:
                (number,) = struct.unpack("f", struct.pack("f", number))
            text = f"0x{struct.pack('>d', number).hex().upper()}"
        else:
            half_range = 1 << type.bits - 1
            number = (int(number) + half_range) % (2 * half_range) - half_range
            text = "null" if type.element == "ptr" else str(number)
        return Value(self, Type(type.element), text, number).spread(type.lanes)

    def index(self, value: Value | int) -> Value:
        return value if isinstance(value, Value) else self.constant(value, I64)

    def vector(self, numbers: Sequence[int], element: Type) -> Value:
        lanes = ", ".join(f"{element} {number}" for number in numbers)
        return Value(self, Type(element.element, len(numbers)), f"<{lanes}>")

    def poison(self, type: Type) -> Value:
        return Value(self, type, "poison")

    def unify(self, *operands: Operand) -> list[Value]:
        """Give numbers the type of the values beside them, and scalars the lanes of the vectors."""
        widest = max((each.type for each in operands if isinstance(each, Value)), key=lambda type: type.lanes)
        return [
            each.spread(widest.lanes) if isinstance(each, Value) else self.constant(each, widest) for each in operands
        ]

    def binary(self, opcode: str, left: Operand, right: Operand) -> Value:
        left, right = self.unify(left, right)
        return _folded(opcode, left, right) or self.instruction(left.type, f"{opcode} {left}, {right.name}")

    def any_of(self, conditions: Iterable[Value]) -> Value:
        return reduce(Value.__or__, conditions, self.constant(0, I1))

    def call(self, result: Type, callee: str | Value, *arguments: Value) -> Value:
        """Call a function pointer, or a function by name, which is declared if the module does not define it."""
        if isinstance(callee, str):
            types = ", ".join(str(argument.type) for argument in arguments)
            self.module.declarations.setdefault(callee, f"declare {result} {symbol(callee)}({types})")
        text = f"call {result} {symbol(callee) if isinstance(callee, str) else callee.name}"
        text += f"({', '.join(map(str, arguments))})"
        if result != VOID:
            return self.instruction(result, text)
        self.statement(text)
        return self.poison(VOID)

    def external(self, name: str) -> Value:
        """The address of a global variable of the process."""
        self.module.declarations.setdefault(name, f"{symbol(name)} = external global i8")
        return Value(self, PTR, symbol(name))

    def reloaded(self, constant: Value) -> Value:
        """A scalar constant that is read from memory here, wherever else LLVM would rather keep it."""
        name = f"constant.{constant.type}.{constant.name}"
        self.module.declarations.setdefault(name, f"{symbol(name)} = private constant {constant}")
        loaded = self.instruction(constant.type, f"load volatile {constant.type}, ptr {symbol(name)}")
        loaded.known = constant.known
        return loaded

    def intrinsic(self, name: str, *operands: Operand) -> Value:
        """Call an intrinsic whose operands and result have one type."""
        values = self.unify(*operands)
        return self.call(values[0].type, f"llvm.{name}.{values[0].type.suffix}", *values)

    def stack(self, size: int, alignment: int = 16) -> Value:
        """`size` bytes of the function's frame."""
        address = self._fresh(PTR)
        self._stack.append(f"{address.name} = alloca [{size} x i8], align {alignment}")
        return address

    def block(self, name: str, types: Iterable[Type] = ()) -> Block:
        self._names += 1
        return Block(f"{name}{self._names}", [self._fresh(type) for type in types])

    def enter(self, block: Block) -> list[Value]:
        """Go on in `block`, and return its arguments."""
        self._blocks.append(block)
        return block.arguments

    def _edge(self, target: Block, values: Sequence[Value]) -> str:
        if target.arguments:
            spread = [value.spread(to.type.lanes) for value, to in zip(values, target.arguments, strict=True)]
            target.incoming.append((self._blocks[-1].label, spread))
        return f"label %{target.label}"

    def jump(self, target: Block, *values: Value) -> None:
        self.statement(f"br {self._edge(target, values)}")

    def branch(self, condition: Value, taken: Block, otherwise: Block, *values: Value, rare: bool = False) -> None:
        """Branch two ways. `values` go to whichever of the blocks has arguments."""
        weights = f", !prof {_UNLIKELY}" if rare else ""
        self.statement(f"br {condition}, {self._edge(taken, values)}, {self._edge(otherwise, values)}{weights}")

    def leave_if(self, condition: Value, target: Block, *values: Value, rare: bool = False) -> None:
        """Jump to `target` if `condition` holds, else go on."""
        rest = self.block("next")
        self.branch(condition, target, rest, *values, rare=rare)
        self.enter(rest)

    def ret(self, value: Value | None = None) -> None:
        self.statement(f"ret {value or VOID}")

    @contextmanager
    def when(self, condition: Value) -> Generator[None]:
        """The body may end in a jump or a return of its own."""
        then, after = self.block("then"), self.block("endif")
        self.branch(condition, then, after)
        self.enter(then)
        yield
        last = self._blocks[-1].lines[-1:]
        if not (last and last[0].startswith(("br ", "ret "))):
            self.jump(after)
        self.enter(after)

    @contextmanager
    def loop(
        self, start: Value | int, stop: Value | int, step: Value | int = 1, carried: Sequence[Value] = ()
    ) -> Generator[Loop]:
        """Count from `start` while below `stop`. The body replaces `Loop.carried` by what the next round gets."""
        start = self.index(start)
        types = [start.type, *(value.type for value in carried)]
        body, after = self.block("loop", types), self.block("endloop", types)
        self.branch(start < stop, body, after, start, *carried)
        index, *arguments = self.enter(body)
        # LLVM would spend a third of its time on other ways to count, none of them faster. It cannot see past this.
        copy = self.instruction(index.type, f"add {index}, 0")
        loop = Loop(self.instruction(index.type, f"freeze {copy}"), arguments)
        yield loop
        following = index + step
        self.branch(following < stop, body, after, following, *loop.carried)
        loop.index, *loop.carried = self.enter(after)


@dataclass(slots=True)
class Loop:
    """The counter and the carried values of `Function.loop`: of one round inside it, and the final ones after it."""

    index: Value
    carried: list[Value]


def _folded(opcode: str, left: Value, right: Value) -> Value | None:
    """Integer arithmetic on constants, so that trip counts and strides are known where they can be."""
    if opcode not in ("add", "sub", "mul"):
        return None
    if left.known is not None and right.known is not None:
        a, b = left.known, right.known
        return left.like(a + b if opcode == "add" else a - b if opcode == "sub" else a * b)
    if opcode == "mul" and 0 in (left.known, right.known):
        return left.like(0)
    neutral = int(opcode == "mul")
    if right.known == neutral:
        return left
    return right if left.known == neutral and opcode != "sub" else None
