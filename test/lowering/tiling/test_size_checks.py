"""Sizes that have to agree are checked before a call writes anything."""

import numpy as np
import pytest

import ptoc
from ptoc.embedding import lower, parse, to_text
from support.kernels import integers
from support.targets import on_every_target


def expect_refused(kernel, *arguments, saying):
    before = [np.copy(argument) for argument in arguments]
    with pytest.raises(ptoc.PtoError, match=saying) as caught:
        kernel(*arguments)
    assert all(map(np.array_equal, arguments, before))
    return caught.value


def filled_to(size):
    """Adds ones, as many as the lines `size` say, to `%x`."""
    return f"""func.func @f(%x: tensor<?xf32>, %k: i32) -> tensor<?xf32> {{
      %c0 = arith.constant 0 : index
      %c3 = arith.constant 3 : index
      %one = arith.constant 1.0 : f32
      %n = tensor.dim %x, %c0 : tensor<?xf32>
      %i = arith.index_cast %k : i32 to index
      {size}
      %ones = tensor.splat %one[%size] : tensor<?xf32>
      %sum = arith.addf %x, %ones : tensor<?xf32>
      return %sum : tensor<?xf32>
    }}"""


COMPUTED = {
    "%size = arith.addi %i, %c3 : index": lambda n, k: k + 3,
    "%size = arith.minsi %i, %n : index": min,
    "%d = arith.divui %n, %c3 : index\n%size = arith.muli %d, %c3 : index": lambda n, k: n // 3 * 3,
    "%d = arith.divsi %i, %c3 : index\n%size = arith.subi %n, %d : index": lambda n, k: n - int(k / 3),
    "%d = arith.remsi %i, %c3 : index\n%size = arith.addi %c3, %d : index": lambda n, k: 3 + np.fmod(k, 3),
    "%size = arith.ceildivsi %i, %c3 : index": lambda n, k: -(-k // 3),
    "%size = arith.andi %i, %c3 : index": lambda n, k: k & 3,
    "%b = arith.cmpi sge, %i, %n : index\n%size = arith.select %b, %n, %c3 : index": lambda n, k: n if k >= n else 3,
    "%b = arith.cmpi ult, %i, %n : index\n%size = arith.select %b, %n, %c3 : index": lambda n, k: (
        n if 0 <= k < n else 3
    ),
    "%b = arith.trunci %k : i32 to i8\n%size = arith.index_cast %b : i8 to index": lambda n, k: (k + 128) % 256 - 128,
}


@pytest.mark.parametrize("size", COMPUTED)
def test_a_size_that_linalg_computes_has_to_agree(size):
    kernel, outcomes = ptoc.compile(filled_to(size)), set()
    for n in (0, 1, 2, 3, 4):
        x, out = integers(n), np.zeros(n, np.float32)
        for k in (1, -4, -2, 0, 2, 3, 4, 7, 259):  # the same arrays, as the native entry may repeat a call
            outcomes.add(agrees := COMPUTED[size](n, k) == n)
            if agrees:
                kernel(x, k, out)
                np.testing.assert_array_equal(out, x + 1)
            else:
                expect_refused(kernel, x, k, out, saying="must have size|must be equal")
    assert outcomes == {True, False}


@on_every_target
@pytest.mark.parametrize("level", ["linalg", "tensor", "tiles"])
def test_a_check_survives_as_text(target, level):
    text = to_text(lower(parse(filled_to("%size = arith.addi %i, %c3 : index")), level))
    kernel = ptoc.compile(text, target.name, target.arch)
    kernel(x := integers(5), 2, out := np.zeros(5, np.float32))
    np.testing.assert_array_equal(out, x + 1)
    error = expect_refused(kernel, x * 2, 1, out, saying="axis 0 of argument 'x' must have size 4, found 5")
    assert error.location is not None


def test_a_size_that_a_caller_cannot_compute_is_refused():
    size = """%f = arith.sitofp %k : i32 to f32
      %j = arith.fptosi %f : f32 to i32
      %size = arith.index_cast %j : i32 to index"""
    with pytest.raises(ptoc.PtoError, match=r"comes from arith\.fptosi; pass that size as an argument"):
        ptoc.compile(filled_to(size))


def test_an_expanded_shape_has_the_elements_of_its_source():
    kernel = ptoc.compile("""func.func @f(%x: tensor<?xf32>, %rows: index) -> tensor<?x4xf32> {
      %grid = tensor.expand_shape %x [[0, 1]] output_shape [%rows, 4] : tensor<?xf32> into tensor<?x4xf32>
      %r = arith.negf %grid : tensor<?x4xf32>
      return %r : tensor<?x4xf32>
    }""")
    kernel(x := integers(8), 2, out := np.zeros((2, 4), np.float32))
    np.testing.assert_array_equal(out.ravel(), -x)
    expect_refused(kernel, integers(9), 2, out, saying="must have size 8, found 9")


def test_a_repeated_call_is_checked_with_its_new_integer():
    kernel = ptoc.compile("""func.func @f(%x: memref<4xf32>, %size: index) {
      %c4 = arith.constant 4 : index
      pto_tensor.require_equal %size, %c4
      %a = pto_tensor.load %x[0] sizes [4] : memref<4xf32>
      %b = pto_tensor.neg %a : tensor<4xf32>
      pto_tensor.store %b, %x[0] sizes [4] : tensor<4xf32>, memref<4xf32>
      return
    }""")
    x = integers(4)
    for _ in range(3):
        kernel(x, 4)
    expect_refused(kernel, x, 5, saying="must be equal")


def tensor_function(body):
    return ptoc.compile(f"""!m = memref<?xf32>
    !t = tensor<?xf32>
    func.func @f(%x: !m, %y: !m) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c4 = arith.constant 4 : index
      %n = pto_tensor.dim %x axis 0 : !m
      %m = pto_tensor.dim %y axis 0 : !m
      %a = pto_tensor.load %x[0] sizes [%n] : !m
      %b = pto_tensor.load %y[0] sizes [%m] : !m
      {body}
      return
    }}""")


STORE = "\npto_tensor.store %c, %y[0] sizes [%m] : !t, !m"
COPY = "pto_tensor.store %a, %y[0] sizes [%m] : !t, !m"


@pytest.mark.parametrize(
    ("body", "good", "bad", "message"),
    [
        (
            "%c = pto_tensor.add %a, %b : !t" + STORE,
            (3, 3),
            (3, 5),
            "'y' must have size 3, like axis 0 of 'x', found 5",
        ),
        (COPY, (3, 3), (5, 3), "'y' must have size 5"),
        ("%c = pto_tensor.broadcast %a to [%m] : !t" + STORE, (3, 3), (1, 3), "'y' must have size 1"),
        ("%c = pto_tensor.reshape %a to [%m] : !t" + STORE, (3, 3), (4, 3), "'y' must have size 4"),
        ("%c = pto_tensor.concat %a, %a axis 0 : !t" + STORE, (3, 6), (3, 5), "'y' must have size 6, found 5"),
        ("%c = pto_tensor.slice %a[1] sizes [%m] : !t" + STORE, (4, 3), (3, 3), "needs 4 elements along axis 0"),
        ("%c = pto_tensor.load %x[2] sizes [%m] steps [-1] : !m" + STORE, (0, 0), (4, 4), "reaches element -1"),
        (f"scf.for %i = %c4 to %n step %c1 {{ {COPY} }}", (4, 3), (5, 3), "'y' must have size 5"),
        (f"%t = arith.cmpi slt, %n, %c4 : index\nscf.if %t {{ {COPY} }}", (4, 2), (3, 2), "'y' must have size 3"),
        (f"%t = arith.cmpi slt, %n, %c4 : index\nscf.if %t {{ }} else {{ {COPY} }}", (3, 2), (4, 2), "size 4"),
    ],
)
def test_sizes_that_meet_in_tensor_ir_have_to_agree(body, good, bad, message):
    kernel = tensor_function(body)
    kernel(*map(integers, good))
    assert expect_refused(kernel, *map(integers, bad), saying=message).location.line >= 11


def test_a_clipped_size_may_differ():
    kernel = tensor_function(
        """%k = arith.minsi %n, %c4 : index
      %tile = pto_tensor.load %x[0] sizes [%k] : !m
      %c = pto_tensor.add %tile, %b : !t"""
        + STORE
    )
    kernel(np.ones(3, np.float32), y := np.ones(5, np.float32))
    assert y.tolist() == [2, 2, 2, 1, 1]


Line = ptoc.Tensor([ptoc.dynamic("n")])


def tile_longer_than_its_tensor(x: Line, out: Line):
    ptoc.assemble(ptoc.view(x, [len(x) + 1], [0]) + ptoc.ones(len(x) + 1), [0], out)


def value_longer_than_its_room(x: Line, out: Line):
    ptoc.assemble(ptoc.concat([x + 1, x], 0), [0], out)


def tile_that_a_branch_shows_to_be_clipped(x: Line, out: Line):
    if len(x) >= 8 or len(x) == 0:
        out[:] = 0.0
    else:
        ptoc.assemble(ptoc.view(x, [8], [0]) + ptoc.ones(8), [0], out)


@pytest.mark.parametrize(
    "function", [tile_longer_than_its_tensor, value_longer_than_its_room, tile_that_a_branch_shows_to_be_clipped]
)
def test_a_size_that_is_sure_to_be_the_smaller_counts_as_clipped(function):
    ptoc.jit(function).on("interp")(x := integers(3), out := np.zeros(3, np.float32))
    np.testing.assert_array_equal(out, x + 1)


def test_sizes_that_always_disagree_are_refused_at_once():
    with pytest.raises(ptoc.PtoError, match="must be equal, but are 1 and 4"):
        tensor_function("pto_tensor.require_equal %c1, %c4")


def test_the_first_releases_list_of_equal_sizes_is_checked():
    text = to_text(lower(parse(filled_to("%size = arith.addi %n, %c0 : index")), "tiles"))
    listed = text.replace("pto.programs", "pto.equal_sizes = {f = array<i64: 0, 0, -1, 3>}, pto.programs", 1)
    kernel = ptoc.compile(listed)
    kernel(integers(3), 0, integers(3))
    expect_refused(kernel, integers(4), 0, integers(4), saying="'x' must have size 3, found 4")
