"""Loops and branches on symbolic values."""

import linecache
import math
import runpy

import numpy as np
import pytest

import ptoc
from ptoc import DT_FP32, DYNAMIC, Tensor
from support.kernels import check, integers, refused
from support.targets import TARGETS, on_every_target

CPU = TARGETS[0]
X = integers(7, 10)
ROWS = np.arange(7, dtype=np.float32)[:, None]
Rows = Tensor([DYNAMIC, ...], DT_FP32)
LOOP = ("for i", "ptoc.loop")  # where Python puts an iteration depends on its version


def without_source(text, **names):
    namespace = {"ptoc": ptoc, **names}
    exec(text, namespace)
    return namespace["kernel"]


@on_every_target
def test_ragged_tiles_over_a_dynamic_axis(target):
    @ptoc.jit
    def kernel(x: Rows, out: Rows):
        n = x.shape[0]
        for i in ptoc.loop(ptoc.ceildiv(n, 4), name="rows", idx_name="row"):
            tile = ptoc.view(x, [4, 10], [i * 4, 0], valid_shape=[min(n - i * 4, 4), 10])
            ptoc.assemble(tile - ptoc.amax(tile, 0, keepdim=True), [i * 4, 0], out)

    for x in (X, X[:4], X[:1], X[:0], integers(30, 10)):
        want = x.copy()
        for start in range(0, len(x), 4):
            want[start : start + 4] -= x[start : start + 4].max(0)
        check(target, kernel, want, x)


@on_every_target
def test_first_last_and_other_iterations(target):
    def kernel(x, out):
        for i in ptoc.loop(1, 7, 2):
            if ptoc.is_loop_begin(i):
                row = x[i] + 100
            elif ptoc.cond(ptoc.is_loop_end(i)):
                row = x[i] * 2
            else:
                row = -x[i]
            out[i] = row

    want = np.full_like(X, 77)
    want[1], want[3], want[5] = X[1] + 100, -X[3], X[5] * 2
    check(target, kernel, want, X)


@on_every_target
def test_a_tensor_is_carried_from_one_iteration_to_the_next(target):
    def kernel(x: Rows, out: Rows):
        previous, total = ptoc.zeros(10), ptoc.zeros(10)
        for i in ptoc.loop(x.shape[0]):
            previous, total = total, total + x[i]
            out[i] = previous
        out[0] = total

    check(target, kernel, np.vstack([X.sum(0), X.cumsum(0)[:-1]]), X)


@on_every_target
def test_an_accumulator_that_starts_in_the_first_iteration(target):
    def kernel(x, out):
        total = ptoc.tensor([1, 10], DT_FP32)
        for i in ptoc.loop(7):
            if i == 0:
                total[:] = x[i : i + 1]
            else:
                total[:] = total + x[i : i + 1]
            if ptoc.is_loop_end(i):
                out[:] = total

    check(target, kernel, X.sum(0, keepdims=True), X)


@on_every_target
def test_loop_unroll_covers_each_index_once(target):
    @ptoc.jit
    def kernel(x: Rows, out: Rows):
        for i, factor in ptoc.loop_unroll(0, x.shape[0], 1, unroll_list=[4, 2]):
            out[i : i + factor] = x[i : i + factor] + factor

    for factors in ([4, 4, 4, 4, 2, 2, 1], [2, 2], [4, 4, 4, 4, 1]):
        x = X[: len(factors)]
        check(target, kernel, x + np.float32(factors)[:, None], x)


def stepped(i):
    if i < 2:
        return 10
    if i == 4:
        return 0.5
    return i * i


def with_statements(i):
    factor, shift = 1, 0
    if i > 1:
        factor = 3
        if i % 2:
            shift = shift + i
    return factor - shift


@pytest.mark.parametrize(
    "function",
    [
        stepped,
        with_statements,
        lambda i: 5 if 1 < i <= 4 else i,
        lambda i: 1 if i == 1 or (not i < 5 and i != 6) else 2,
        lambda i: i % 3 or 9,
        lambda i: i and i + 1,
        lambda i: max(min(i, 4), 2, i - 1) + min([i, 3]),
        lambda i: abs(i - 3) + (i - 4) // 2 + (i - 4) % 3,
        lambda i: math.ceil(i / 4) + int(i) + float(i) / 2,
        lambda i: (i >> 1) + (i & 1),
        lambda i: 3 if i in (1, 4) else i not in range(3, 6),
        lambda i: (i < 2.7) + 2 * (i / 2 >= 1.5) + 4 * (i == 4.0),
    ],
)
def test_python_means_the_same_on_an_index_as_on_a_number(function):
    def kernel(x, out):
        for i in ptoc.loop(7):
            out[i] = x[i] + function(i)

    check(CPU, kernel, X + np.float32([function(i) for i in range(7)])[:, None], X)


def test_continue_and_a_negative_step():
    def kernel(x, out):
        total = ptoc.zeros(10)
        for i in ptoc.loop(6, -1, -1):
            if i == 3:
                continue
            total += x[i]
            out[i] = total

    want = np.where(ROWS == 3, 77, np.where(ROWS == 3, 0, X)[::-1].cumsum(0)[::-1])
    check(CPU, kernel, want, X)


def test_nested_loops_carry_a_list_of_tensors():
    def kernel(x, out):
        extremes = [ptoc.full([2], -99), ptoc.full([2], 99)]
        for i in ptoc.loop(7):
            for j in ptoc.loop(0, 10, 2):
                pair = x[i, j : j + 2]
                extremes = [ptoc.maximum(extremes[0], pair), ptoc.minimum(extremes[1], pair)]
        out[:] = ptoc.concat(extremes)

    check(CPU, kernel, np.concatenate([X.reshape(-1, 2).max(0), X.reshape(-1, 2).min(0)]), X)


def test_a_branch_on_a_dynamic_size_compiles_once():
    traces = []

    @ptoc.jit
    def kernel(x: Rows, out: Rows):
        traces.append(1)
        if x.shape[0] == 1:
            out[:] = -x
            return
        for i in range(len(x)):
            out[i] = x[i] + x[-1]

    check(CPU, kernel, -X[:1], X[:1])
    check(CPU, kernel, X + X[-1], X)
    check(CPU, kernel, X[:3] + X[2], X[:3])
    assert len(traces) == 1


def test_a_kernel_may_check_its_dynamic_sizes():
    @ptoc.jit
    def kernel(x: Rows, out: Rows):
        assert x.shape[1:] == [10] and out.shape == tuple(x.shape)
        if x.shape[0] > 1:
            if x.shape[0] > 6:
                raise ValueError("too many rows")
            out[:] = x

    check(CPU, kernel, X[:3], X[:3])
    with pytest.raises(ValueError, match="too many rows"):
        check(CPU, kernel, X, X)


def test_the_ir_does_not_grow_with_the_trip_count():
    @ptoc.jit
    def kernel(x, out):
        for i in ptoc.loop(x.shape[0]):
            if i % 2 == 0:
                out[i] = x[i]

    few, many = (kernel.emit(x, x.copy(), to="tensor") for x in (X, integers(7000, 10)))
    assert few.count("\n") == many.count("\n") and "scf.for" in few and "scf.if" in few


def test_python_code_in_both_arms_runs_once(capsys):
    arms = 0

    def kernel(x, out):
        nonlocal arms
        count = 0
        for i in ptoc.loop(7):
            if i < 3:
                count, arms = count + 1, arms + 1
                print(f"then {x} {count}")
            else:
                count, arms = count + 1, arms + 1
                print("else", i)
            out[i] = x[i]
        print(count)

    check(CPU, kernel, X, X)
    assert capsys.readouterr().out == "then Tensor([7, 10], DT_FP32) 1\nelse i\n7\n"
    assert arms == 7


def test_a_number_that_no_iteration_changes_is_a_constant():
    def kernel(x, out, doubles=False):
        scale = 3
        for i in ptoc.loop(7):
            if doubles:
                scale *= 2
            out[i] = x[i] * scale

    check(CPU, kernel, X * 3, X)
    check(CPU, kernel, X * 6 * 2**ROWS, X, doubles=True)


def test_a_value_that_cannot_be_carried_is_named():
    def optional(x, out):
        total = None
        for i in ptoc.loop(7):
            total = x[i] if total is None else total + x[i]
            out[i] = total

    def growing(x, out):
        total = ptoc.zeros(1)
        for i in ptoc.loop(7):
            total = total + x[i]
        out[:] = total

    for kernel, at in [(optional, "x[i] if"), (growing, "total + x")]:
        with refused("'total'", "iteration", at=at):
            check(CPU, kernel, X, X)


def test_what_cannot_be_decided_at_run_time_is_refused():
    def leaves(x, out):
        for i in ptoc.loop(7):
            out[i] = x[i]
            break

    def escapes(x, out):
        for i in ptoc.loop(7):
            row = x[i]
        out[:] = row + 1

    def enumerates(x, out):
        for count, i in enumerate(ptoc.loop(7)):
            out[i] = x[count]

    def assigns_in_one_arm(x, out):
        for i in ptoc.loop(7):
            if i == 2:
                scale = 2
            out[i] = x[i] * scale

    def chooses_a_function(x, out):
        for i in ptoc.loop(7):
            function = ptoc.exp if i == 0 else ptoc.abs
            out[i] = function(x[i])

    def chooses_a_destination(x, out):
        for i in ptoc.loop(7):
            destination = x if i == 0 else out
            destination[i] = 0

    for kernel, words, at in [
        (leaves, "left before its end", LOOP),
        (escapes, "loop or a branch that has ended", "row + 1"),
        (enumerates, "one iteration", "enumerate("),
        (assigns_in_one_arm, "only one arm", "x[i] * scale"),
        (chooses_a_function, "move its use into the arms", "function("),
        (chooses_a_destination, "this writes to a copy", "destination[i]"),
    ]:
        with refused(words, at=at):
            check(CPU, kernel, X, X)


def test_helpers_of_every_kind_may_branch():
    class Base:
        def sign(self, i):
            return 1 if i < 2 else -1

    class Layer(Base):
        def __call__(self, i):
            return super().sign(i) * self.weight(i)

        @staticmethod
        @ptoc.options(pass_options={"unknown": 1})
        def weight(i):
            if i == 5:
                return 4
            return 2

    @ptoc.jit
    def write(row, i, out):
        if i != 6:
            out[i] = row

    def kernel(x, out):
        for i in ptoc.loop(7):
            write(x[i] * Layer()(i), i, out)

    check(CPU, kernel, np.where(ROWS == 6, 77, X * np.float32([2, 2, -2, -2, -2, -4, 0])[:, None]), X)


def test_a_kernel_without_source_text_takes_loops_min_and_max():
    text = (
        "def kernel(x, out):\n for i in ptoc.loop(0, 7, 3):\n  end = min(i + 3, 7)\n  out[i:end] = x[i:end] + max(i, 1)"
    )
    check(CPU, without_source(text), X + np.maximum(ROWS // 3 * 3, 1), X)


def test_a_kernel_without_source_text_carries_variables():
    text = "def kernel(x, out):\n row = x[0]\n for i in ptoc.loop(7):\n  row = row + x[i]; out[i] = row"
    check(CPU, without_source(text), X[0] + X.cumsum(0), X)


def test_what_needs_source_text_says_so():
    kernel = without_source("def kernel(x, out):\n for i in ptoc.loop(7):\n  if i == 0: out[i] = x[i]")
    with pytest.raises(ptoc.PtoError, match="source text"):
        check(CPU, kernel, X, X)


def test_a_notebook_cell_has_source_text(monkeypatch):
    text = "def kernel(x, out):\n for i in ptoc.loop(7):\n  out[i] = x[i] if i < 3 else 0\n"
    monkeypatch.setitem(linecache.cache, "<cell>", (len(text), None, text.splitlines(True), "<cell>"))
    check(CPU, without_source(compile(text, "<cell>", "exec")), np.where(ROWS < 3, X, 0), X)


def test_source_text_that_was_edited_is_not_used(tmp_path):
    path, text = tmp_path / "edited.py", "def kernel(x, out):\n out[:] = x + 1\n"
    path.write_text(text.replace("+", "-"))
    check(CPU, without_source(compile(text, str(path), "exec")), X + 1, X)


def test_a_file_that_is_edited_and_run_again_gives_its_new_text(tmp_path):
    path = tmp_path / "reloaded.py"
    for factor in (2, 30):
        path.write_text(f"def kernel(x, out):\n for i in loop(7):\n  out[i] = x[i] * ({factor} if i else 1)\n")
        check(
            CPU, runpy.run_path(str(path), {"loop": ptoc.loop})["kernel"], X * np.where(ROWS, factor, 1).astype("f"), X
        )


def test_a_branch_beside_keywords_and_calls_that_span_lines():
    def kernel(x, out):
        for i in ptoc.loop(3):
            # fmt: off
            row = (ptoc
                   .view(x, [1, 4], [i, 0], valid_shape=[1, 4]))
            # fmt: on
            if ptoc.is_loop_begin(i):
                row = ptoc.add(row, row, alpha=2)
            out[i : i + 1] = row

    x = integers(3, 4)
    check(CPU, kernel, x * np.float32([[3], [1], [1]]), x)
