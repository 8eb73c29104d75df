"""The native entry, as generated code: a `METH_FASTCALL` function that matches a call against remembered ones.

One copy serves every kernel, as what differs between them is in tables. Its `self` is the list `[slow path, cases]`,
and `cases` is a tuple that starts with the addresses of the `Case`s, as bytes, and goes on with what keeps them alive.
"""

from collections.abc import Generator
from contextlib import contextmanager
from ctypes import Structure, c_int32, c_int64, c_void_p, sizeof

from ptoc.dialects.llvm_text import I1, I32, I64, PTR, VOID, Block, Function, Module, Value
from ptoc.runtime.cpu.entry_tables import (
    MAX_FRAME_WORDS,
    MAX_NESTING,
    ArrayRow,
    Case,
    GuardRow,
    PairRow,
    View,
    WorkspaceRow,
)
from ptoc.runtime.cpu.records import Record
from ptoc.runtime.launches import Read
from ptoc.runtime.vectorcall import CALLEE_OFFSET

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


def entry_code() -> str:
    module = Module()
    _emit_describe(Function(module, "describe", I1, [PTR, PTR, PTR]))
    _emit_same(Function(module, "same", I1, [PTR, PTR, I64]))
    _emit_matches(Function(module, "matches", I1, [PTR, PTR, PTR]))
    _emit_run(Function(module, "run", I32, [PTR, PTR]))
    _emit_entry(Function(module, "entry", PTR, [PTR, PTR, I64, PTR]))
    _emit_forward(Function(module, "forward", PTR, [PTR, PTR, I64, PTR]))
    return str(module)


@contextmanager
def _predicate(code: Function) -> Generator[tuple[Block, Block]]:
    """The body of a function that returns true, unless it leaves to the second of these blocks."""
    yes, no = code.block("yes"), code.block("no")
    yield yes, no
    code.jump(yes)
    for block, result in ((yes, 1), (no, 0)):
        code.enter(block)
        code.ret(code.constant(result, I1))


@contextmanager
def _rows(case: Record, table: str, layout: type[Structure]) -> Generator[Record]:
    with case.start.code.loop(0, case[f"{table}_count"]) as loop:
        yield Record(layout, case[table]).element(loop.index)


def _word(words: Value, index: Value | int) -> Value:
    return words.offset(index, I64)


def _type_of(instance: Value) -> Value:
    return instance.offset(_OBJECT_HEAD - 8).load(PTR)


def _same(found: Value, expected: Value) -> Value:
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
        code.leave_if(tensor["data"].eq(0) | tensor["strides"].eq(0) & tensor["rank"].ne(0), no)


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
            _word(frame, loop.index).store(_word(case["frame"], loop.index).load(I64))
        with _rows(case, "arrays", ArrayRow) as row:
            _check_array(row, _word(arguments, row["position"]).load(PTR), frame, no)
        with _rows(case, "pairs", PairRow) as row:
            distance = _word(frame, row["second"]).load(I64) - _word(frame, row["first"]).load(I64)
            overlaps = (distance < row["first_bytes"]) & (-distance < row["second_bytes"])
            code.leave_if(overlaps & distance.ne(row["distance"]), no)
        with _rows(case, "guards", GuardRow) as row:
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
            found, expected = (_word(words, axis.index).load(I64) for words in (view[field], row.address(field)))
            code.leave_if(found.ne(expected), no)
    _word(frame, row["word"]).store(view["data"] + row["offset"])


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
    holder = row["holder"].ne(0).select(row.address("holder"), _word(arguments, row["position"])).load(PTR)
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
    holds = _same(found, row["expected"])
    code.call(VOID, "Py_DecRef", found)
    code.leave_if(~holds, no)


def _emit_run(code: Function) -> None:
    """run(case, frame): launch the stages, without the GIL unless they are brief, and return the status."""
    case, frame = Record(Case, code.parameters[0]), code.parameters[1]
    started, done = code.block("started", [PTR]), code.block("done", [I32])
    code.leave_if(case["is_brief"].ne(0), started, code.constant(0, PTR))
    code.jump(started, code.call(PTR, "PyEval_SaveThread"))
    (thread,) = code.enter(started)
    with code.loop(0, case["stages_count"]) as loop:
        stage, launched = _word(case["stages"], loop.index).load(PTR), code.block("launched", [I32])
        with code.when(case["blocks"].eq(1)):
            code.jump(launched, code.call(I32, stage, frame, code.index(0), code.index(1)))
        launch = (case["pool_state"], stage, frame, case["blocks"], case["threads"])
        code.jump(launched, code.call(I32, case["pool_launch"], *launch))
        (status,) = code.enter(launched)
        code.leave_if(status.ne(0), done, status)
    code.jump(done, code.constant(0, I32))
    (status,) = code.enter(done)
    with code.when(thread.ne(0)):
        code.call(VOID, "PyEval_RestoreThread", thread)
    code.ret(status)


def _emit_entry(code: Function) -> None:
    state, arguments, count, keywords = code.parameters
    frame = code.stack(8 * MAX_FRAME_WORDS)
    # Another thread may replace the cases while a guard or the kernel runs.
    cases = code.call(PTR, "PySequence_GetItem", state, code.index(1))
    addresses = code.call(PTR, "PyTuple_GetItem", cases, code.index(0))
    first, found = code.call(PTR, "PyBytes_AsString", addresses), code.block("found", [PTR])
    with code.loop(0, code.call(I64, "PyBytes_Size", addresses) >> 3) as loop:
        case = Record(Case, _word(first, loop.index).load(PTR))
        with code.when(case["argument_count"].eq(count) & _same(keywords, case["keywords"])):
            code.leave_if(code.call(I1, "matches", case.start, arguments, frame), found, case.start)
    slow = code.block("slow")
    code.jump(slow)
    code.enter(slow)
    code.call(VOID, "Py_DecRef", cases)
    slow_path = code.call(PTR, "PyList_GetItem", state, code.index(0))
    code.ret(code.call(PTR, "PyObject_Vectorcall", slow_path, arguments, count, keywords))

    case = Record(Case, *code.enter(found))
    allocated = code.block("allocated", [PTR])
    code.leave_if(case["workspaces_count"].eq(0), allocated, code.constant(0, PTR))
    memory = code.call(PTR, "malloc", case["workspace_bytes"])
    code.leave_if(memory.eq(0), slow)
    with _rows(case, "workspaces", WorkspaceRow) as row:
        _word(frame, row["word"]).store(memory.offset(row["offset"]))
    code.jump(allocated, memory)
    (memory,) = code.enter(allocated)
    status = code.call(I32, "run", case.start, frame)
    with code.when(memory.ne(0)):
        code.call(VOID, "free", memory)

    finished = code.block("finished", [PTR])
    with code.when(status.ne(0)):
        number = code.call(PTR, "PyLong_FromLongLong", status.resize(I64, signed=True))
        code.leave_if(number.eq(0), finished, number)
        raised = code.call(PTR, "PyObject_CallOneArg", case["fail"], number)
        code.call(VOID, "Py_DecRef", number)
        code.jump(finished, raised)
    none = code.external("_Py_NoneStruct")
    code.call(VOID, "Py_IncRef", none)
    code.jump(finished, none)
    (result,) = code.enter(finished)
    code.call(VOID, "Py_DecRef", cases)
    code.ret(result)


def _emit_forward(code: Function) -> None:
    """forward(forwarder, arguments, count, keywords): a `vectorcallfunc`."""
    forwarder, *call = code.parameters
    callee = forwarder.offset(CALLEE_OFFSET).load(PTR)
    with code.when(callee.eq(0)):
        code.call(I32, "PyErr_BadArgument")
        code.ret(callee)
    code.call(VOID, "Py_IncRef", callee)
    result = code.call(PTR, "PyObject_Vectorcall", callee, *call)
    code.call(VOID, "Py_DecRef", callee)
    code.ret(result)
