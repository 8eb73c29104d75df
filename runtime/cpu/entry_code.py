"""The native entry, as generated code: a `METH_FASTCALL` function that matches a call against remembered ones.

One copy serves every kernel, as what differs between them is in tables. Its `self` is a list of the slow path, the
cases that matched last, a dict of all cases by their signature, and `ArrayTypes` as bytes. A signature is a hash of a
call's shapes. Cases are a tuple of the addresses of `Case`s, as bytes, and then of what keeps those alive.
"""

from ptoc.llvm_text import I1, I32, I64, PTR, VOID, Block, Function, Module, Value
from ptoc.runtime.cpu.entry_tables import MAX_FRAME_WORDS, Case, WorkspaceRow, WrittenTensorRow
from ptoc.runtime.cpu.interrupts import INTERRUPTED
from ptoc.runtime.cpu.matching_code import emit_matching, same
from ptoc.runtime.cpu.records import Record, word

_SLOW_PATH, CASES, _BY_SIGNATURE, ARRAY_TYPES = range(4)


def entry_code() -> str:
    module = Module()
    emit_matching(module)
    _emit_run(Function(module, "run", I32, [PTR, PTR]))
    _emit_entry(Function(module, "entry", PTR, [PTR, PTR, I64, PTR]))
    return str(module)


def _emit_run(code: Function) -> None:
    """run(case, frame): launch the stages, without the GIL unless they are brief, and return the status."""
    case, frame = Record(Case, code.parameters[0]), code.parameters[1]
    started, done = code.block("started", [PTR]), code.block("done", [I32])
    code.leave_if(case["is_brief"].ne(0), started, code.constant(0, PTR))
    code.jump(started, code.call(PTR, "PyEval_SaveThread"))
    (thread,) = code.enter(started)
    with code.loop(0, case["stages_count"]) as loop:
        stage, launched = word(case["stages"], loop.index).load(PTR), code.block("launched", [I32])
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
    search, found, slow = code.block("search", [PTR, I1]), code.block("found", [PTR]), code.block("slow")
    # Another thread may replace the cases while a guard or the kernel runs.
    code.jump(search, code.call(PTR, "PySequence_GetItem", state, code.index(CASES)), code.constant(0, I1))
    cases, is_last_try = code.enter(search)
    addresses = code.call(PTR, "PyTuple_GetItem", cases, code.index(0))
    first = code.call(PTR, "PyBytes_AsString", addresses)
    with code.loop(0, code.call(I64, "PyBytes_Size", addresses) >> 3) as loop:
        case = Record(Case, word(first, loop.index).load(PTR))
        with code.when(case["argument_count"].eq(count) & same(keywords, case["keywords"])):
            code.leave_if(code.call(I1, "matches", case.start, arguments, frame), found, case.start)
    code.leave_if(is_last_try, slow)
    others = _cases_like(state, arguments, count, keywords, slow)
    code.leave_if(others.eq(0) | others.eq(cases), slow)
    code.call(VOID, "Py_IncRef", others)
    code.call(I32, "PySequence_SetItem", state, code.index(CASES), others)
    code.call(VOID, "Py_DecRef", cases)
    code.jump(search, others, code.constant(1, I1))

    code.enter(slow)
    code.call(VOID, "Py_DecRef", cases)
    code.ret(code.call(PTR, "PyObject_Vectorcall", _item(state, _SLOW_PATH), arguments, count, keywords))

    case = Record(Case, *code.enter(found))
    allocated, finished = code.block("allocated", [PTR]), code.block("finished", [PTR])
    with case.rows("written_tensors", WrittenTensorRow) as row:
        _increment_version(case, word(arguments, row["position"]).load(PTR), finished)
    code.leave_if(case["workspaces_count"].eq(0), allocated, code.constant(0, PTR))
    memory = code.call(PTR, "malloc", case["workspace_bytes"])
    code.leave_if(memory.eq(0), slow)
    with case.rows("workspaces", WorkspaceRow) as row:
        word(frame, row["word"]).store(memory.offset(row["offset"]))
    code.jump(allocated, memory)
    (memory,) = code.enter(allocated)
    status = code.call(I32, "run", case.start, frame)
    with code.when(memory.ne(0)):
        code.call(VOID, "free", memory)

    with code.when(status.ne(0)):
        code.leave_if(status.eq(INTERRUPTED), finished, code.constant(0, PTR))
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


def _increment_version(case: Record, tensor: Value, raised: Block) -> None:
    code = tensor.code
    tensors = code.call(PTR, "PyTuple_New", code.index(1))
    code.leave_if(tensors.eq(0), raised, tensors)
    code.call(VOID, "Py_IncRef", tensor)
    code.call(I32, "PyTuple_SetItem", tensors, code.index(0), tensor)
    result = code.call(PTR, "PyObject_CallOneArg", case["increment_version"], tensors)
    code.call(VOID, "Py_DecRef", tensors)
    code.leave_if(result.eq(0), raised, result)
    code.call(VOID, "Py_DecRef", result)


def _item(state: Value, index: int) -> Value:
    return state.code.call(PTR, "PyList_GetItem", state, state.code.index(index))


def _cases_like(state: Value, arguments: Value, count: Value, keywords: Value, no: Block) -> Value:
    """A borrowed reference to the cases with the signature of this call, or null."""
    code = state.code
    counted = code.block("counted", [I64])
    code.leave_if(keywords.eq(0), counted, count)
    code.jump(counted, count + code.call(I64, "PyTuple_Size", keywords))
    (total,) = code.enter(counted)
    types = code.call(PTR, "PyBytes_AsString", _item(state, ARRAY_TYPES))
    key = code.call(PTR, "PyLong_FromLongLong", code.call(I64, "signature", arguments, total, types))
    with code.when(key.eq(0)):
        code.call(VOID, "PyErr_Clear")
        code.jump(no)
    cases = code.call(PTR, "PyDict_GetItem", _item(state, _BY_SIGNATURE), key)
    code.call(VOID, "Py_DecRef", key)
    return cases
