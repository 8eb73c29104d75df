"""Generated code that compares the arguments of a call with the tables of a remembered one."""

from collections.abc import Generator
from contextlib import contextmanager
from ctypes import Structure, c_int32, c_int64, c_void_p, sizeof

from ptoc.llvm_text import I1, I32, I64, PTR, VOID, Block, Function, Module, Value
from ptoc.runtime.cpu.entry_tables import (
    MAX_NESTING,
    ArrayRow,
    ArrayTypes,
    Case,
    GuardRow,
    PairRow,
    ScalarRow,
    View,
)
from ptoc.runtime.cpu.records import Record, word
from ptoc.runtime.launches import Read

_HASH_FACTOR = 0x9E3779B97F4A7C15
_OBJECT_HEAD = object.__basicsize__
_WRITEABLE = 0x400
_PY_EQ = 2


class _NumPyArray(Structure):
    """What follows the object header in `PyArrayObject`, which is part of NumPy's stable ABI."""

    _fields_ = [
        ("data", c_int64),
        ("rank", c_int32),
        ("shape", c_void_p),
        ("strides", c_void_p),
        ("base", c_void_p),
        ("dtype", c_int64),
        ("flags", c_int32),
    ]


class _DLTensor(Structure):
    _fields_ = [
        ("data", c_int64),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("rank", c_int32),
        ("dtype", c_int32),
        ("shape", c_void_p),
        ("strides", c_void_p),
        ("byte_offset", c_int64),
    ]


def emit_matching(module: Module) -> None:
    _emit_describe(Function(module, "describe", I1, [PTR, PTR, PTR]))
    _emit_same(Function(module, "same", I1, [PTR, PTR, I64]))
    _emit_matches(Function(module, "matches", I1, [PTR, PTR, PTR]))
    _emit_signature(Function(module, "signature", I64, [PTR, I64, PTR]))


@contextmanager
def _predicate(code: Function) -> Generator[tuple[Block, Block]]:
    """The body of a function that returns true, unless it leaves to the second of these blocks."""
    yes, no = code.block("yes"), code.block("no")
    yield yes, no
    code.jump(yes)
    for block, result in ((yes, 1), (no, 0)):
        code.enter(block)
        code.ret(code.constant(result, I1))


def _type_of(instance: Value) -> Value:
    return instance.offset(_OBJECT_HEAD - 8).load(PTR)


def same(found: Value, expected: Value) -> Value:
    code = found.code
    compared = code.block("compared", [I1])
    code.leave_if(found.eq(expected), compared, code.constant(1, I1))
    code.jump(compared, code.call(I1, "same", found, expected, code.index(0)))
    return code.enter(compared)[0]


def _numpy_view(array: Value) -> dict[str, Value]:
    fields = Record(_NumPyArray, array.offset(_OBJECT_HEAD))
    tag = fields["dtype"] << 1 | (fields["flags"] & _WRITEABLE).ne(0).resize(I64)
    return {name: fields[name] for name in ("data", "shape", "strides")} | {
        "tag": tag,
        "rank": fields["rank"].resize(I64),
    }


def _emit_describe(code: Function) -> None:
    """describe(array, exporter, view): `exporter` is DLPack's `dltensor_from_py_object_no_sync`, or null for NumPy."""
    array, exporter, view = code.parameters[0], code.parameters[1], Record(View, code.parameters[2])
    with _predicate(code) as (yes, no):
        with code.when(exporter.eq(0)):
            for field, value in _numpy_view(array).items():
                view[field] = value
            code.jump(yes)
        tensor = Record(_DLTensor, code.stack(sizeof(_DLTensor)))
        with code.when(code.call(I32, exporter, array, tensor.start).ne(0)):
            code.call(VOID, "PyErr_Clear")
            code.jump(no)
        view["data"], view["rank"] = tensor["data"] + tensor["byte_offset"], tensor["rank"].resize(I64)
        view["tag"] = tensor["device_type"].resize(I64) << 32 | tensor["dtype"].resize(I64)
        view["shape"], view["strides"] = tensor["shape"], tensor["strides"]
        code.leave_if(tensor["strides"].eq(0) & tensor["rank"].ne(0), no)
        with code.when(tensor["data"].eq(0)):  # only an empty tensor may have no memory
            with code.loop(0, view["rank"]) as axis:
                code.leave_if(word(view["shape"], axis.index).load(I64).eq(0), yes)
            code.jump(no)


def _emit_same(code: Function) -> None:
    """same(found, expected, depth): one object, or equal plain values of one type: 1 is not 1.0, nor 0.0 -0.0."""
    found, expected, depth = code.parameters
    with _predicate(code) as (yes, no):
        code.leave_if(found.eq(expected), yes)
        code.leave_if(found.eq(0) | expected.eq(0), no)
        type = _type_of(found)
        code.leave_if(type.ne(_type_of(expected)), no)

        def is_a(*names: str) -> Value:
            return code.any_of(type.eq(code.external(f"Py{name}_Type")) for name in names)

        with code.when(is_a("Float")):
            code.ret(found.offset(_OBJECT_HEAD).load(I64).eq(expected.offset(_OBJECT_HEAD).load(I64)))
        with code.when(is_a("Long", "Unicode")):
            code.ret(code.call(I32, "PyObject_RichCompareBool", found, expected, code.constant(_PY_EQ, I32)).eq(1))
        code.leave_if(~is_a("Tuple", "List") | (depth > MAX_NESTING), no)
        length = code.call(I64, "PyObject_Size", expected)
        code.leave_if(code.call(I64, "PyObject_Size", found).ne(length), no)
        with code.loop(0, length) as loop:
            items = [code.call(PTR, "PySequence_GetItem", each, loop.index) for each in (found, expected)]
            is_same = code.call(I1, "same", *items, depth + 1)
            for item in items:
                code.call(VOID, "Py_DecRef", item)
            code.leave_if(~is_same, no)


def _emit_matches(code: Function) -> None:
    """matches(case, arguments, frame): on success, the frame is filled in but for the workspaces."""
    case, arguments, frame = Record(Case, code.parameters[0]), code.parameters[1], code.parameters[2]
    with _predicate(code) as (_, no):
        with code.loop(0, case["frame_count"]) as loop:
            word(frame, loop.index).store(word(case["frame"], loop.index).load(I64))
        with case.rows("arrays", ArrayRow) as row:
            _check_array(row, word(arguments, row["position"]).load(PTR), frame, no)
        with case.rows("scalars", ScalarRow) as row:
            _check_scalar(row, word(arguments, row["position"]).load(PTR), frame, no)
        with case.rows("pairs", PairRow) as row:
            distance = word(frame, row["second"]).load(I64) - word(frame, row["first"]).load(I64)
            overlaps = (distance < row["first_bytes"]) & (-distance < row["second_bytes"])
            code.leave_if(overlaps & distance.ne(row["distance"]), no)
        with case.rows("guards", GuardRow) as row:
            holds = code.block("holds")
            with code.when(row["peek"].ne(0)):
                code.leave_if(code.call(PTR, row["peek"], row["peeked"], row["key"]).eq(row["expected"]), holds)
            _check_guard(row, arguments, no)
            code.jump(holds)
            code.enter(holds)


def _check_array(row: Record, array: Value, frame: Value, no: Block) -> None:
    code = array.code
    code.leave_if(_type_of(array).ne(row["type"]), no)
    view = _view_of(array, row["exporter"], no)
    is_misaligned = (view["data"] & row["alignment"] - 1).ne(0)
    code.leave_if(view["tag"].ne(row["tag"]) | view["rank"].ne(row["rank"]) | is_misaligned, no)
    with code.loop(0, row["rank"]) as axis:
        for field in ("shape", "strides"):
            found, expected = (word(words, axis.index).load(I64) for words in (view[field], row.address(field)))
            code.leave_if(found.ne(expected), no)
    word(frame, row["word"]).store(view["data"] + row["offset"])


def _check_scalar(row: Record, scalar: Value, frame: Value, no: Block) -> None:
    code = scalar.code
    is_float, overflow, checked = row["is_float"].ne(0), code.stack(4), code.block("checked", [I64])
    code.leave_if(_type_of(scalar).ne(is_float.select(code.external("PyFloat_Type"), code.external("PyLong_Type"))), no)
    with code.when(is_float):
        code.jump(checked, scalar.offset(_OBJECT_HEAD).load(I64))
    integer = code.call(I64, "PyLong_AsLongLongAndOverflow", scalar, overflow)
    code.branch(overflow.load(I32).eq(0) & (integer >= row["low"]) & (integer <= row["high"]), checked, no, integer)
    (bits,) = code.enter(checked)
    word(frame, row["word"]).store(bits)


def _view_of(array: Value, exporter: Value, no: Block) -> dict[str, Value]:
    """The fields of a `View`. NumPy's are read in place."""
    code = array.code
    stored, names = Record(View, code.stack(sizeof(View))), [field[0] for field in View._fields_]
    described = code.block("described", map(stored.type, names))
    with code.when(exporter.eq(0)):
        code.jump(described, *map(_numpy_view(array).__getitem__, names))
    code.leave_if(~code.call(I1, "describe", array, exporter, stored.start), no)
    code.jump(described, *(stored[name] for name in names))
    return dict(zip(names, code.enter(described), strict=True))


def _check_guard(row: Record, arguments: Value, no: Block) -> None:
    code = arguments.code
    holder = row["holder"].ne(0).select(row.address("holder"), word(arguments, row["position"])).load(PTR)
    key, read = row["key"], code.block("read", [PTR])
    for kind, function, operands in (
        (Read.ITEM, "PyObject_GetItem", (holder, key)),
        (Read.ATTRIBUTE, "PyObject_GetAttr", (holder, key)),
        (Read.CALL, "PyObject_CallOneArg", (key, holder)),
    ):
        with code.when(row["read"].eq(kind)):
            code.jump(read, code.call(PTR, function, *operands))
    code.call(VOID, "Py_IncRef", holder)
    code.jump(read, holder)
    (found,) = code.enter(read)
    with code.when(found.eq(0)):
        code.call(VOID, "PyErr_Clear")
    holds = same(found, row["expected"])
    code.call(VOID, "Py_DecRef", found)
    code.leave_if(~holds, no)


def _emit_signature(code: Function) -> None:
    """signature(arguments, count, array_types)"""
    arguments, count, types = *code.parameters[:2], Record(ArrayTypes, code.parameters[2])
    view = Record(View, code.stack(sizeof(View)))
    with code.loop(0, count, carried=[code.index(0)]) as loop:
        argument, hashed = word(arguments, loop.index).load(PTR), code.block("hashed", [I64])
        is_tensor = _type_of(argument).eq(types["torch"])
        code.leave_if(~is_tensor & _type_of(argument).ne(types["numpy"]), hashed, *loop.carried)
        exporter = is_tensor.select(types["exporter"], 0)
        code.leave_if(~code.call(I1, "describe", argument, exporter, view.start), hashed, *loop.carried)
        with code.loop(0, view["rank"], carried=loop.carried) as axis:
            axis.carried = [(axis.carried[0] + word(view["shape"], axis.index).load(I64)) * _HASH_FACTOR]
        code.jump(hashed, *axis.carried)
        loop.carried = code.enter(hashed)
    code.ret(loop.carried[0] >> 34)  # a small int, which Python makes and hashes quickly
