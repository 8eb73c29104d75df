"""Structures that Python fills in and generated code reads, so that each layout is written down once."""

import builtins
from collections.abc import Generator
from contextlib import contextmanager
from ctypes import Structure, c_void_p, sizeof
from dataclasses import dataclass

from ptoc.llvm_text import I64, PTR, Type, Value


def word(words: Value, index: Value | int) -> Value:
    """The address of an element of an array of addresses or 64-bit integers."""
    return words.offset(index, I64)


@dataclass(frozen=True)
class Record:
    """A ctypes structure, seen from generated code."""

    layout: type[Structure]
    start: Value

    def address(self, field: str) -> Value:
        return self.start.offset(getattr(self.layout, field).offset)

    def type(self, field: str) -> Type:
        c_type = next(each[1] for each in self.layout._fields_ if each[0] == field)
        return PTR if c_type is c_void_p else Type(f"i{8 * sizeof(c_type)}")

    def __getitem__(self, field: str) -> Value:
        return self.address(field).load(self.type(field))

    def __setitem__(self, field: str, value: Value | int) -> None:
        self.address(field).store(self._typed(field, value))

    def element(self, index: Value) -> "Record":
        """This record is the first of an array."""
        return Record(self.layout, self.start.offset(index * sizeof(self.layout)))

    @contextmanager
    def rows(self, table: str, layout: builtins.type[Structure]) -> Generator["Record"]:
        """Loops over the array that the field `table` points to, whose length is in `table` + `_count`."""
        with self.start.code.loop(0, self[f"{table}_count"]) as loop:
            yield Record(layout, self[table]).element(loop.index)

    def atomic_load(self, field: str) -> Value:
        type = self.type(field)
        return self.start.code.instruction(type, f"load atomic {type}, {self.address(field)} seq_cst, align 8")

    def atomic(self, operation: str, field: str, operand: Value | int) -> Value:
        """Apply an `atomicrmw` operation, and return what the field held."""
        text = f"atomicrmw {operation} {self.address(field)}, {self._typed(field, operand)} seq_cst"
        return self.start.code.instruction(self.type(field), text)

    def compare_exchange(self, field: str, expected: Value, new: Value) -> Value:
        """Whether the field held `expected`, and so was replaced."""
        code = self.start.code
        text = f"cmpxchg {self.address(field)}, {expected}, {new} seq_cst seq_cst"
        outcome = code.instruction(Type(f"{{{expected.type}, i1}}"), text)
        return code.instruction(Type("i1"), f"extractvalue {outcome}, 1")

    def _typed(self, field: str, value: Value | int) -> Value:
        return value if isinstance(value, Value) else self.start.code.constant(value, self.type(field))
