"""Ctrl-C ends a run that would never end. Each thread count needs a process, which runs this file's scenarios."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import ptoc

FOR_EVER = 1 << 60

# Blocks from %first on count to %n in their own element.
COUNT = """
func.func @count(%out: !pto.ptr<i64>, %n: index, %first: i64) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %block = pto.get_block_idx
  %at = arith.index_cast %block : i64 to index
  %works = arith.cmpi sge, %block, %first : i64
  %stop = arith.select %works, %n, %c0 : index
  %end = scf.while (%i = %c0) : (index) -> index {
    %more = arith.cmpi slt, %i, %stop : index
    scf.condition(%more) %i : index
  } do {
  ^bb0(%j: index):
    %next = arith.addi %j, %c1 : index
    %number = arith.index_cast %next : index to i64
    pto.store_scalar %number, %out[%at] : !pto.ptr<i64>, i64
    scf.yield %next : index
  }
  return
}"""


@ptoc.jit
def settle(steps: ptoc.Tensor([ptoc.DYNAMIC]), x):
    for _ in ptoc.loop(steps.shape[0]):
        for _ in ptoc.loop(3):
            x[:] = x * 0.5 + 1


def steps(count):
    return np.broadcast_to(np.float32(0), count)


@contextmanager
def ctrl_c(handler=signal.default_int_handler):
    previous = signal.signal(signal.SIGINT, handler)
    timer = threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    try:
        yield
    finally:
        timer.join()
        signal.signal(signal.SIGINT, previous)


def counts_are_right(count, blocks):
    out = np.zeros(blocks, np.int64)
    count(out, 5, 0, blocks=blocks)
    return (out == 5).all()


def long_runs_end_and_the_next_is_right(count):
    for blocks, length, first in (1, FOR_EVER, 0), (6, FOR_EVER, 0), (3, FOR_EVER, 2), (65535, 500_000, 0):
        out = np.zeros(blocks, np.int64)
        for _ in "checked in Python", "repeated natively":
            with pytest.raises(KeyboardInterrupt), ctrl_c():
                count(out, length, first, blocks=blocks)
            assert out.min() < length
            assert counts_are_right(count, blocks)


def a_handler_that_returns_lets_the_run_go_on(count):
    out, seen = np.zeros(2, np.int64), []

    def handler(*_):
        seen.append(out.max())
        assert counts_are_right(count, 3)
        if len(seen) == 2:
            raise TimeoutError
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()

    with pytest.raises(TimeoutError), ctrl_c(handler):
        count(out, FOR_EVER, 0, blocks=2)
    assert seen[0] < seen[1]


def other_threads_go_on(count):
    theirs = np.zeros(2, np.int64)
    thread = threading.Thread(target=count, args=(theirs, FOR_EVER, 0), kwargs={"blocks": 2}, daemon=True)
    thread.start()
    with pytest.raises(KeyboardInterrupt), ctrl_c():
        count(np.zeros(2, np.int64), FOR_EVER, 0, blocks=2)
    thread.join(0.1)
    assert thread.is_alive()


def run_scenarios():
    count = ptoc.compile(COUNT)
    long_runs_end_and_the_next_is_right(count)
    a_handler_that_returns_lets_the_run_go_on(count)
    for target in "cpu", "interp", "sim":
        kernel, x = settle.on(target), np.zeros(100, np.float32)
        kernel(steps(2), x)
        with pytest.raises(KeyboardInterrupt), ctrl_c():
            kernel(steps(FOR_EVER), x)
        x[:] = 0
        kernel(steps(1), x)
        assert x.tolist() == [1.75] * 100
    other_threads_go_on(count)


@pytest.mark.parametrize("threads", ["1", "3"])
def test_ctrl_c(threads):
    environment = os.environ | {"PTOC_NUM_THREADS": threads}
    done = subprocess.run([sys.executable, Path(__file__)], env=environment, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")


if __name__ == "__main__":
    run_scenarios()
