"""A change to a tensor shows wherever NumPy would show it, or is refused."""

import copy
import operator

import numpy as np
import pytest

import ptoc
from support.kernels import integers, refused
from support.numpy_twin import Cases, Rows, on_numpy
from support.targets import on_every_target

cases = Cases()


@cases.like_numpy((4, 3))
def augmented_subscripts(x, out):
    out[:] += x
    out[1] *= 2
    out[1:3, ::2] -= x[:2, :2]
    out[0, 0] /= 2
    out[...] %= 50
    local = x * 2
    local[0] += x[1]
    for i in ptoc.loop(4):
        local[i, 1:] -= out[i, :2]
    out[:] = local


@cases.like_numpy((4, 3))
def augmented_locals(x, out):
    total, other = ptoc.zeros(3), ptoc.ones(3)
    for i in ptoc.loop(4):
        total += x[i]
        if i % 2 == 0:
            other *= 2
        for _ in ptoc.loop(2):
            total -= other
        out[i] = total
    total += other
    out[0] = total


@cases.like_numpy(4)
def augmented_scalars(x, out):
    total = first = x[0]
    for i in ptoc.loop(1, 4):
        total += x[i]
    kept = largest = ptoc.amax(x)
    largest *= 2
    out[0], out[1], out[2], out[3] = total, first, kept, largest


@cases.like_numpy(4)
def number_that_becomes_a_scalar(x, out):
    total = 0.0
    for i in ptoc.loop(4):
        before = total
        total += x[i]
        out[i] = total * before


@cases.like_numpy(4)
def fibonacci(x, out):
    a, b = x * 1, x * 2
    for _ in ptoc.loop(5):
        a += b
        a, b = b, a
    out[:] = a - b


@cases.like_numpy((2, 3))
def changed_copies(x, out):
    def doubled(t):
        t *= 2
        return t

    for at, twin in enumerate([copy.copy(x), copy.deepcopy(x)]):
        twin[at] = 0.0
        out[:] += doubled(twin) + x


@cases.like_numpy((2, 3))
def part_of_a_local_that_is_not_used_again(x, out):
    local = x * 2
    first, second = local[0], local[1]
    first[0] = 1.0
    second += 1
    out[:] = first * second


@cases.refused(4, at="total += term", says="`out[:] += ...`")
def argument_in_a_helper(x, out):
    def accumulate(total, term):
        total += term

    out[:] = 1.0
    accumulate(out, x)


@cases.refused(4, at="tensors[0] *= 2", says="`x = x * ...`")
def argument_in_a_list(x, out):
    tensors = [x]
    tensors[0] *= 2
    out[:] = tensors[0]


@cases.refused((2, 3), at="row += 1", says="a part of 'x'")
def row_of_an_argument(x, out):
    row = ptoc.transpose(x, 0, 1)[0]
    row += 1
    out[:, 0] = row


@cases.refused((2, 3), at="row += 1", says="a part of 'out'")
def row_that_is_put_back_elsewhere(x, out):
    row = out[0]
    row += 1
    out[1] = row


@cases.refused((4, 3), at="total += x[i]", says="a part of 'x'")
def carried_row_of_an_argument(x, out):
    total = x[0]
    for i in ptoc.loop(1, 4):
        total += x[i]
    out[:] = total


@cases.refused((4, 3), at="total += x[i]", says="a part of 'x'")
def row_of_an_argument_from_an_earlier_iteration(x, out):
    total = ptoc.zeros(3)
    for i in ptoc.loop(4):
        if i == 0:
            total = x[i]
        else:
            total += x[i]
    out[:] = total


@cases.refused(4, at="second += 1", says="other names")
def local_with_two_names(x, out):
    first = second = x * 2
    second += 1
    out[:] = first


@cases.refused(4, at="a += x", says="other names")
def one_tensor_in_two_carriers(x, out):
    a = b = ptoc.zeros(4)
    for _ in ptoc.loop(3):
        a += x
        b += 1
    out[:] = a + b


@cases.refused((4, 3), at="current += 1", says="other names")
def second_name_from_an_earlier_iteration(x, out):
    current, previous = x[0] * 1, ptoc.zeros(3)
    for i in ptoc.loop(4):
        current += 1
        out[i] = previous
        previous = current


@cases.refused(4, at="either += 1", says="other names")
def second_name_from_a_branch(x: Rows, out: Rows):
    either = local = x * 2
    if len(x) > 10:
        either = x * 3
    either += 1
    out[:] = local + either


@cases.refused(4, at="total += x", says="other names")
def local_in_a_helper_in_a_loop(x, out):
    def accumulate(total):
        total += x

    local = ptoc.zeros(4)
    for i in ptoc.loop(4):
        out[i] = local[i]
        accumulate(local)


@cases.refused(4, at="x[:] = 0.0", says="holds a copy")
def write_after_a_branch_has_chosen(x: Rows, out: Rows):
    either = x if len(x) > 2 else out
    x[:] = 0.0
    out[:] = either


@cases.refused((2, 2), at="grid[0][0]", says="t[i, j]")
def two_subscripts_on_a_local(x, out):
    grid = ptoc.ones(2, 2)
    grid[0][0] = 9.0
    out[:] = grid


@cases.refused((2, 2), at="grid[0][1:]", says="t[i, j]")
def two_subscripts_augmented(x, out):
    grid = ptoc.ones(2, 2)
    grid[0][1:] += 9.0
    out[:] = grid


@cases.refused((2, 2), at="flat[0]", says="copy of 'x'")
def reshape_of_an_argument_that_is_read_afterwards(x, out):
    flat = ptoc.reshape(x, [4])
    flat[0] = 0.0
    out[:] = ptoc.reshape(flat, [2, 2])


@cases.refused((2, 4), at="grid[0]", says="copy of 'out'")
def inplace_reshape_of_a_row(x, out):
    out[0] = 1.0
    grid = ptoc.reshape(out[1], [2, 2], inplace=True)
    grid[0] = 0.0


@cases.like_numpy((6, 4))
def inplace_reshape_of_a_local(x: Rows, out: Rows):
    local = x * 2
    flat = ptoc.reshape(local, [-1], inplace=True)
    local[1] = 0.0
    for i in ptoc.loop(len(x)):
        flat[i * 3 + 1] = flat[i] + local[i, 0]
    flat[2:9] += 1
    out[:] = local
    local[:] = x
    out[0] = flat[-4:]


@cases.like_numpy((6, 4))
def inplace_reshape_of_a_declared_tensor(x, out):
    local = ptoc.tensor([6, 4], ptoc.DT_FP32)
    for _ in ptoc.loop(1):
        halves = ptoc.reshape(ptoc.reshape(local, [24], inplace=True), [2, 12], inplace=True)
    halves[1] = ptoc.reshape(x[:3], [12])
    halves[0, 1:] = 3.0
    out[:] = local


@on_every_target
@pytest.mark.parametrize("name", cases.right)
def test_like_numpy(name, target):
    cases.right[name](target)


@pytest.mark.parametrize("name", cases.wrong)
def test_refused(name):
    cases.wrong[name]()


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift"]
)
def test_every_augmented_operator_on_an_argument_is_refused(name):
    def kernel(x, out):
        out[:] = getattr(operator, f"i{name}")(x, 1)

    with refused("`x[:] ", "`x = x ", at="getattr"):
        ptoc.jit(kernel)(*integers(2, 4, dtype=np.int32))


WRITES = [
    ((24,), (4, 6), np.s_[1:3]),
    ((24,), (4, 6), np.s_[::-2, 1:5]),
    ((4, 6), (-1,), np.s_[5:20]),
    ((4, 6), (-1,), np.s_[22:1:-5]),
    ((4, 6), (-1,), np.s_[6:18]),
    ((4, 6), (-1, 8), np.s_[1:, 2:7]),
    ((2, 3, 4), (-1, 4), np.s_[1:5, ::3]),
    ((2, 3, 4), (2, -1), np.s_[1, 3:10]),
    ((2, 3, 4), (-1, 3, 2), np.s_[:, 1]),
    ((4, 1), (-1,), np.s_[1:3]),
    ((4,), (-1, 1), np.s_[1:3, 0]),
    ((1,), (), np.s_[...]),
]


@on_every_target
@pytest.mark.parametrize(("shape", "new", "key"), WRITES, ids=str)
def test_an_inplace_reshape_is_written_through(shape, new, key, target):
    def kernel(out: Rows):
        other = ptoc.reshape(out, new, inplace=True)
        out[0] += 100
        other[key] = other[key] * 2 + 1

    want = integers(*shape)
    strided = np.repeat(want, 2, -1)[..., ::2]
    for out in (want.copy(), strided):
        target.run(ptoc.jit(kernel), out)
        on_numpy(kernel, expected := want.copy())
        np.testing.assert_array_equal(out, expected)


def test_a_tile_of_an_inplace_reshape_moves_only_its_own_elements():
    @ptoc.jit
    def kernel(out):
        rows = ptoc.reshape(out, [-1, 8], inplace=True)
        for i in ptoc.loop(0, len(rows), 4):
            rows[i : i + 4] += 1

    out = np.zeros((12, 5, 8), "f")
    assert kernel.on("sim").profile(out).bytes_loaded <= 4 * out.nbytes
    assert (out == 1).all()
