"""The thread pool, as generated code that never touches Python objects and so needs no GIL.

The caller works too, and blocks are claimed one at a time, so a launch never waits for a worker that is asleep or
has no processor: only for blocks that have started. The pool runs one launch at a time. A second caller runs its
blocks itself, as the other processors are busy anyway.

Each thread starts on a share of its own, and helps with the others afterwards. So from one launch to the next, a thread
tends to get the same part of an array. If that part is larger than its cache, only the end is still there, and a second
pass in the same direction would evict that too before reaching it. So launches may alternate their direction.
"""

import os
from collections.abc import Callable
from ctypes import (
    PYFUNCTYPE,
    Structure,
    addressof,
    c_char_p,
    c_int32,
    c_int64,
    c_void_p,
    memset,
    py_object,
    pythonapi,
    sizeof,
)
from functools import cache

from ptoc.errors import PtoError
from ptoc.llvm_text import I32, I64, PTR, VOID, Function, Module, Value, symbol
from ptoc.runtime.cpu.interrupts import INTERRUPTED, POLL, STATE, Interrupts, emit_poll, interrupts_in
from ptoc.runtime.cpu.machine import Library, Machine
from ptoc.runtime.cpu.records import Record

MAX_THREADS = 1024
_SPINS = 4000
"""About 0.1 ms: long enough to catch the next kernel of a Python loop, whose wake-up would take half of that."""
_SPINS_PER_YIELD = 256
"""On a busy machine, the thread that a worker waits for may need its processor."""
_NO_FAILURE = -1
_UNOPTIMISED = "noinline optnone"
"""It compiles in half the time, and waits for its atomics either way."""
_BLOCKS_PER_POLL = 16
"""A block that takes long polls by itself."""
_WithoutGil = PYFUNCTYPE(c_int32, c_void_p, c_void_p, c_void_p, c_char_p, c_int64, c_int64)
"""Unlike a `CFUNCTYPE`, it raises the exception that a signal handler left."""


@cache
def thread_count() -> int:
    setting = os.environ.get("PTOC_NUM_THREADS", "").strip()
    if not setting:
        available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return min(available or 1, MAX_THREADS)
    if not (setting.isdecimal() and 1 <= int(setting) <= MAX_THREADS):
        raise PtoError(f"PTOC_NUM_THREADS must be a number from 1 to {MAX_THREADS}, but is '{setting}'")
    return int(setting)


class _Worker(Structure):
    _fields_ = [
        ("pool", c_void_p),
        ("number", c_int64),
        ("thread", c_void_p),
        ("wake_up", c_void_p),
        ("asleep", c_int64),
    ]


class _Share(Structure):
    """The blocks from `next` up to `end`. Going backwards, each number stands for `mirror` minus itself."""

    _fields_ = [("next", c_int64), ("end", c_int64), ("mirror", c_int64)]


class _State(Structure):
    """All zero when there is no worker and no launch."""

    _fields_ = [
        ("busy", c_int64),
        ("started", c_int64),
        ("turns", c_int64),
        # The launch: written before `unclaimed`, and read only by whoever holds one of its blocks.
        ("function", c_void_p),
        ("frame", c_void_p),
        ("blocks", c_int64),
        ("share_count", c_int64),
        ("backwards", c_int64),
        ("unclaimed", c_int64),
        ("unfinished", c_int64),
        # The block in the high half and its status in the low half, so that the minimum is the first failure.
        ("failure", c_int64),
        ("shares", _Share * MAX_THREADS),
        ("workers", _Worker * MAX_THREADS),
    ]


class Pool:
    """`launch(state, function, frame, blocks, threads)` returns the status of the lowest block that failed, or 0.

    `alternate` is the same, but goes through each thread's blocks in the opposite order to the time before.
    Both are addresses, which Python calls through `run`.
    """

    _shared: "Pool | None" = None

    def __init__(self, compile: Callable[[str], bytes]):
        self._state, self._interrupts = _State(), Interrupts()
        self._interrupts.reset()
        self._library = Library(compile(pool_code(Machine.host().triple)), {STATE: addressof(self._interrupts)})
        self.state = addressof(self._state)
        self.launch, self.alternate, self.poll = map(self._library.address, ("launch", "alternate", POLL))
        self._without_gil = _WithoutGil(self._library.address("without_gil"))
        # Workers outlive the interpreter, and so must their code and state.
        pythonapi.Py_IncRef(py_object(self))
        # A child has none of the threads, and starts its own when it needs them.
        os.register_at_fork(after_in_child=lambda: memset(self.state, 0, sizeof(_State)))
        os.register_at_fork(after_in_child=self._interrupts.reset)

    def run(self, launch: int, function: int, frame: bytes, blocks: int) -> int:
        return self._without_gil(launch, self.state, function, frame, blocks, thread_count())

    @classmethod
    def shared(cls, compile: Callable[[str], bytes]) -> "Pool":
        if cls._shared is None:
            cls._shared = Pool(compile)
        return cls._shared


def pool_code(triple: str) -> str:
    module = Module()
    emit_poll(module)
    _emit_drain(Function(module, "drain", VOID, [PTR, I64], _UNOPTIMISED))
    _emit_worker(Function(module, "work", PTR, [PTR], _UNOPTIMISED), triple)
    parameters = [PTR, PTR, PTR, I64, I64]
    _emit_run_blocks(Function(module, "run_blocks", I32, [*parameters, I64], _UNOPTIMISED), triple)
    code = Function(module, "launch", I32, parameters, _UNOPTIMISED)
    code.ret(code.call(I32, "run_blocks", *code.parameters, code.index(0)))
    code = Function(module, "alternate", I32, parameters, _UNOPTIMISED)
    code.ret(
        code.call(I32, "run_blocks", *code.parameters, Record(_State, code.parameters[0]).atomic("add", "turns", 1) & 1)
    )
    code = Function(module, "without_gil", I32, [PTR, *parameters], _UNOPTIMISED)
    thread = code.call(PTR, "PyEval_SaveThread")
    status = code.call(I32, *code.parameters)
    code.call(VOID, "PyEval_RestoreThread", thread)
    code.ret(status)
    return str(module)


def _emit_drain(code: Function) -> None:
    """drain(pool, number): run blocks until all are claimed. The caller's number is 0."""
    pool = Record(_State, code.parameters[0])
    claim, done = code.block("claim"), code.block("done")
    code.jump(claim)
    code.enter(claim)
    unclaimed = pool.atomic_load("unclaimed")
    code.leave_if(unclaimed.eq(0), done)
    code.leave_if(~pool.compare_exchange("unclaimed", unclaimed, unclaimed - 1), claim)
    block = _take_block(pool, code.parameters[1])
    with code.when(interrupts_in(code).atomic_load("is_cancelled").eq(0)):
        status = _run_block(pool["function"], pool["frame"], block, pool["blocks"])
        with code.when(status.ne(0)):
            pool.atomic("umin", "failure", block << 32 | status.resize(I64))
            _cancel_if_interrupted(status)
    pool.atomic("sub", "unfinished", 1)
    code.jump(claim)
    code.enter(done)
    code.ret()


def _run_block(function: Value, frame: Value, block: Value, blocks: Value) -> Value:
    code = function.code
    finished = code.block("finished", [I32])
    with code.when((block & _BLOCKS_PER_POLL - 1).eq(_BLOCKS_PER_POLL - 1)):
        status = code.call(I32, POLL)
        code.leave_if(status.ne(0), finished, status)
    code.jump(finished, code.call(I32, function, frame, block, blocks))
    return code.enter(finished)[0]


def _cancel_if_interrupted(status: Value) -> None:
    with status.code.when(status.eq(INTERRUPTED)):
        interrupts_in(status.code).atomic("xchg", "is_cancelled", 1)


def _take_block(pool: Record, number: Value) -> Value:
    """For a thread that has lowered `unclaimed`, some share holds a block."""
    code = number.code
    search, taken = code.block("search", [I64]), code.block("taken", [I64])
    code.jump(search, number)
    (position,) = code.enter(search)
    share = Record(_Share, pool.address("shares")).element(code.binary("urem", position, pool["share_count"]))
    with code.when(share.atomic_load("next") < share["end"]):
        block = share.atomic("add", "next", 1)
        code.leave_if(block < share["end"], taken, pool["backwards"].ne(0).select(share["mirror"] - block, block))
    code.jump(search, position + 1)
    return code.enter(taken)[0]


def _emit_worker(code: Function, triple: str) -> None:
    worker = Record(_Worker, code.parameters[0])
    pool = Record(_State, worker["pool"])
    work = code.block("work")
    code.jump(work)
    code.enter(work)
    code.call(VOID, "drain", pool.start, worker["number"])
    with code.loop(0, _SPINS) as waiting:
        code.leave_if(pool.atomic_load("unclaimed").ne(0), work)
        _pause(code, triple)
        with code.when(((waiting.index + 1) & _SPINS_PER_YIELD - 1).eq(0)):
            code.call(I32, "sched_yield")
    worker.atomic("xchg", "asleep", 1)
    # A launch that began just now may have seen us awake. Whoever clears `asleep` decides whether a wake-up comes.
    with code.when(pool.atomic_load("unclaimed").ne(0)):
        code.leave_if(worker.atomic("xchg", "asleep", 0).eq(1), work)
    _acquire(worker["wake_up"])
    code.jump(work)


def _emit_run_blocks(code: Function, triple: str) -> None:
    state, function, frame, blocks, threads, backwards = code.parameters
    pool, helpers = Record(_State, state), code.intrinsic("smin", blocks, threads) - 1
    alone, finished, done = code.block("alone"), code.block("finished"), code.block("done", [I32])
    code.leave_if(helpers <= 0, alone)
    code.leave_if(pool.atomic("xchg", "busy", 1).eq(1), alone)

    pool["function"], pool["frame"], pool["blocks"] = function, frame, blocks
    pool["unfinished"], pool["failure"], pool["backwards"] = blocks, _NO_FAILURE, backwards
    pool["share_count"] = count = helpers + 1
    with code.loop(0, count) as loop:
        share = Record(_Share, pool.address("shares")).element(loop.index)
        first, end = (code.binary("udiv", blocks * n, count) for n in (loop.index, loop.index + 1))
        share["next"], share["end"], share["mirror"] = first, end, first + end - 1
    pool.atomic("xchg", "unclaimed", blocks)
    _wake_workers(pool, helpers)
    code.call(VOID, "drain", state, code.index(0))
    with code.loop(0, (1 << 63) - 1) as waiting:
        code.leave_if(pool.atomic_load("unfinished").eq(0), finished)
        _pause(code, triple)
        with code.when(waiting.index > _SPINS):
            code.call(I32, "sched_yield")
            with code.when(interrupts_in(code).atomic_load("is_cancelled").eq(0)):
                _cancel_if_interrupted(code.call(I32, POLL))
    code.jump(finished)
    code.enter(finished)
    failure, was_cancelled = pool["failure"], interrupts_in(code).atomic("xchg", "is_cancelled", 0).ne(0)
    pool.atomic("xchg", "busy", 0)
    code.leave_if(was_cancelled, done, code.constant(INTERRUPTED, I32))
    code.jump(done, failure.eq(_NO_FAILURE).select(0, failure.resize(I32)))

    code.enter(alone)
    with code.loop(0, blocks, carried=[code.constant(0, I32)]) as loop:
        status = _run_block(function, frame, backwards.ne(0).select(blocks - 1 - loop.index, loop.index), blocks)
        code.leave_if(status.ne(0) & backwards.eq(0) | status.eq(INTERRUPTED), done, status)
        loop.carried = [status.ne(0).select(status, *loop.carried)]
    code.jump(done, *loop.carried)
    code.ret(*code.enter(done))


def _wake_workers(pool: Record, count: Value) -> None:
    """Workers start when they are first needed. If the system refuses a thread, the others do its share."""
    code, workers = count.code, Record(_Worker, pool.address("workers"))
    with code.loop(0, code.intrinsic("smin", count, pool["started"])) as loop:
        worker = workers.element(loop.index)
        with code.when(worker.atomic("xchg", "asleep", 0).eq(1)):
            code.call(VOID, "PyThread_release_lock", worker["wake_up"])
    refused = code.block("refused")
    with code.loop(pool["started"], count) as loop:
        worker = workers.element(loop.index)
        with code.when(worker["wake_up"].eq(0)):
            worker["pool"], worker["wake_up"] = pool.start, code.call(PTR, "PyThread_allocate_lock")
            code.leave_if(worker["wake_up"].eq(0), refused)
            _acquire(worker["wake_up"])
        worker["number"] = loop.index + 1
        routine = Value(code, PTR, symbol("work"))
        error = code.call(I32, "pthread_create", worker.address("thread"), code.constant(0, PTR), routine, worker.start)
        code.leave_if(error.ne(0), refused)
        pool["started"] = loop.index + 1
    code.jump(refused)
    code.enter(refused)


def _acquire(lock: Value) -> None:
    """Python's locks serve as portable semaphores."""
    lock.code.call(I32, "PyThread_acquire_lock", lock, lock.code.constant(1, I32))


def _pause(code: Function, triple: str) -> None:
    if triple.startswith("x86_64"):
        code.call(VOID, "llvm.x86.sse2.pause")
    elif triple.startswith(("aarch64", "arm64")):
        code.call(VOID, "llvm.aarch64.isb", code.constant(15, I32))
