"""The thread pool: every block once, whatever else the process does meanwhile."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from ptoc.errors import PtoError
from ptoc.runtime.cpu import NativeExecutor
from support.native import HOST, entry, kernel, object_code

COUNT_BLOCKS = entry(
    "%counts: memref<?xindex>",
    """%old = memref.load %counts[%block] : memref<?xindex>
       %new = arith.addi %old, %blocks : index
       memref.store %new, %counts[%block] : memref<?xindex>""",
)

# Each block raises its own flag and waits for the next one's, so this ends only if they all run at once.
MEET = entry(
    "%flags: memref<?xindex>",
    """memref.store %c1, %flags[%block] : memref<?xindex>
       %size = memref.dim %flags, %c0 : memref<?xindex>
       %following = arith.addi %block, %c1 : index
       %other = arith.remui %following, %size : index
       %end = scf.while (%unused = %c0) : (index) -> index {
         memref.store %c1, %flags[%block] : memref<?xindex>
         %flag = memref.load %flags[%other] : memref<?xindex>
         %waits = arith.cmpi eq, %flag, %c0 : index
         scf.condition(%waits) %flag : index
       } do {
       ^bb0(%last: index):
         scf.yield %last : index
       }""",
)


def test_each_block_runs_once_under_concurrent_callers():
    run, counts = kernel(COUNT_BLOCKS), [np.zeros(blocks, np.int64) for blocks in (1, 2, 7, 100)]

    def call_often(count):
        for _ in range(500):
            run(count, blocks=len(count))

    threads = [threading.Thread(target=call_often, args=(count,)) for count in counts]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert all((count == 500 * len(count)).all() for count in counts)


def test_the_first_block_that_fails_is_reported():
    run = kernel(entry("%statuses: memref<?xi32>", "%s = memref.load %statuses[%block] : memref<?xi32>", "%s"))
    for _ in range(50):
        with pytest.raises(PtoError, match="status 9"):
            run(np.array([0] * 30 + [9, 3, 12] * 10, np.int32), blocks=60)


def test_alternating_launches_report_the_lowest_block_too():
    text = entry("%statuses: memref<?xi32>", "%s = memref.load %statuses[%block] : memref<?xi32>", "%s")
    executor = NativeExecutor(object_code(text, HOST), is_unordered=True)
    for _ in range(50):
        with pytest.raises(PtoError, match="status 9"):
            executor.run(["k"], [np.array([0] * 10 + [9, 3, 12] * 10, np.int32)], 40)


@pytest.mark.parametrize("blocks", [2, 3, 7, 64])
def test_alternating_launches_run_each_block_once(blocks):
    executor, counts = NativeExecutor(object_code(COUNT_BLOCKS, HOST), is_unordered=True), np.zeros(blocks, np.int64)
    for launches in range(1, 6):
        executor.run(["k"], [counts], blocks)
        assert (counts == launches * blocks).all()


def run_script(script, threads):
    prelude = f"import os, threading, time, numpy as np\nfrom support.native import kernel\nmeet = kernel({MEET!r})\n"
    environment = os.environ | {"PTOC_NUM_THREADS": threads, "PYTHONPATH": str(Path(__file__).parents[2])}
    command = [sys.executable, "-W", "ignore", "-c", prelude + script]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


def test_sleep_fork_the_gil_and_exit():
    script = """
meet(np.zeros(3, np.int64), blocks=3)
time.sleep(0.05)
meet(np.zeros(3, np.int64), blocks=3)
print("woken", flush=True)

flags = np.zeros(4, np.int64)
caller = threading.Thread(target=meet, args=(flags,), kwargs={"blocks": 3})
caller.start()
while not flags[:3].all():
    time.sleep(0.001)
print("the GIL is free", flush=True)

if os.fork() == 0:
    meet(np.zeros(3, np.int64), blocks=3)
    print("forked during a launch", flush=True)
    os._exit(0)
os.wait()
flags[3] = 1
caller.join()

flags = np.zeros(4, np.int64)
threading.Thread(target=meet, args=(flags,), kwargs={"blocks": 3}, daemon=True).start()
while not flags[:3].all():
    time.sleep(0.001)
print("leaving during a launch")
"""
    result = run_script(script, threads="3")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines() == [
        "woken",
        "the GIL is free",
        "forked during a launch",
        "leaving during a launch",
    ]


def test_on_one_thread_only_unordered_blocks_alternate():
    # Each block appends its number to a decimal. Those from `failing` on fail.
    text = entry(
        "%digits: memref<?xindex>, %failing: index",
        """%ten = arith.constant 10 : index
           %old = memref.load %digits[%c0] : memref<?xindex>
           %shifted = arith.muli %old, %ten : index
           %new = arith.addi %shifted, %block : index
           memref.store %new, %digits[%c0] : memref<?xindex>
           %fails = arith.cmpi uge, %block, %failing : index
           %number = arith.index_cast %block : index to i32
           %status = arith.select %fails, %number, %ok : i32""",
        "%status",
    )
    script = f"""
import ptoc
from support.native import HOST, NativeExecutor, object_code
for is_unordered, failing in (False, 4), (True, 4), (True, 2):
    executor, digits = NativeExecutor(object_code({text!r}, HOST), is_unordered=is_unordered), np.ones(1, np.int64)
    for _ in range(2):
        try:
            executor.run(["k"], [digits, failing], 4)
        except ptoc.PtoError as error:
            print(error.message[-8:])
    print(*digits)
"""
    lines = run_script(script, threads="1").stdout.splitlines()
    assert lines == ["101230123", "101233210", "status 2", "status 2", "10123210"]


def test_a_wrong_thread_count_is_an_error():
    result = run_script("meet(np.zeros(2, np.int64), blocks=2)", threads="many")
    assert "PTOC_NUM_THREADS must be a number from 1 to 1024, but is 'many'" in result.stderr
