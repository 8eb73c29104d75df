"""Converted functions compute what MLIR says that their ops do."""

import math

import ml_dtypes
import numpy as np
import pytest

import ptoc
from ptoc.embedding import parse, to_text

TYPES = {"f32": np.float32, "bf16": ml_dtypes.bfloat16, "f16": np.float16, "i8": np.int8, "i32": np.int32, "i1": bool}
FLOATS = np.float32([-np.inf, -2.5, -1, -0.5, 0.25, 0.5, 1, 1.5, 7, np.inf, np.nan])
BYTES = np.int8([-128, -77, -7, -1, 1, 2, 3, 7, 100, 127])


def run(text, *inputs, like):
    result = np.zeros_like(like)
    ptoc.compile(text, "interp")(*inputs, result)
    return result


def on_tensors(op, types, result, *inputs):
    """`op` has `{0}`, `{1}` … for the operands' types and `{r}` for the result's."""
    spelled = [f"tensor<?x{each}>" for each in types]
    parameters = ", ".join(f"%{name}: {each}" for name, each in zip("abc", spelled, strict=False))
    out = f"tensor<?x{result}>"
    text = f"func.func @f({parameters}) -> {out} {{\n%r = {op.format(*spelled, r=out)}\nreturn %r : {out}\n}}"
    return run(text, *inputs, like=np.zeros(len(inputs[0]), TYPES[result]))


def in_generic(op, types, result, *inputs):
    """The same for an op on scalars, in the body of a linalg.generic."""
    tensors = ", ".join(f"tensor<?x{each}>" for each in types)
    names = "abc"[: len(types)]
    text = f"""
    func.func @f({", ".join(f"%t{name}: tensor<?x{each}>" for name, each in zip(names, types, strict=True))},
                 %init: tensor<?x{result}>) -> tensor<?x{result}> {{
      %0 = linalg.generic {{indexing_maps = [{", ".join(["affine_map<(i) -> (i)>"] * (len(types) + 1))}],
                           iterator_types = ["parallel"]}}
          ins({", ".join(f"%t{name}" for name in names)} : {tensors}) outs(%init : tensor<?x{result}>) {{
        ^bb0({", ".join(f"%{name}: {each}" for name, each in zip(names, types, strict=True))}, %o: {result}):
          %r = {op.format(*types, r=result)}
          linalg.yield %r : {result}
      }} -> tensor<?x{result}>
      return %0 : tensor<?x{result}>
    }}"""
    out = np.zeros(len(inputs[0]), TYPES[result])
    return run(text, *inputs, out, like=out)


either_way = pytest.mark.parametrize("apply", [on_tensors, in_generic])


def pairs(values):
    return [each.ravel().copy() for each in np.meshgrid(values, values)]


def unsigned(function):
    return lambda a, b: function(a.view(np.uint8), b.view(np.uint8)).view(np.int8)


def wide(function):
    return lambda a, b: function(a.astype(int), b.astype(int)).astype(int).astype(np.int8)


def each(function):
    return lambda a: np.array([function(float(x)) for x in a])


UNARY = {
    **{
        name: getattr(np, name)
        for name in ["ceil", "floor", "trunc", "sqrt", "cbrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p"]
    },
    **{name: getattr(np, name) for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]},
    "absf": np.abs,
    "erf": each(math.erf),
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "roundeven": np.rint,
    "round": lambda a: np.copysign(np.floor(np.abs(a) + 0.5), a),
}
BINARY = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.maximumf": np.maximum,
    "arith.minimumf": np.minimum,
    "arith.maxnumf": np.fmax,
    "arith.minnumf": np.fmin,
    "arith.remf": np.fmod,
    "math.powf": np.power,
    "math.atan2": np.arctan2,
    "math.copysign": np.copysign,
}
INTEGER = {
    "addi": np.add,
    "subi": np.subtract,
    "muli": np.multiply,
    "divsi": wide(lambda a, b: np.trunc(a / b)),
    "floordivsi": wide(np.floor_divide),
    "ceildivsi": wide(lambda a, b: np.ceil(a / b)),
    "remsi": wide(np.fmod),
    "divui": unsigned(np.floor_divide),
    "ceildivui": unsigned(lambda a, b: np.ceil(a / b).astype(np.uint8)),
    "remui": unsigned(np.fmod),
    "maxsi": np.maximum,
    "minsi": np.minimum,
    "maxui": unsigned(np.maximum),
    "minui": unsigned(np.minimum),
    "andi": np.bitwise_and,
    "ori": np.bitwise_or,
    "xori": np.bitwise_xor,
}
RELATIONS = {"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal, "gt": np.greater}
RELATIONS["ge"] = np.greater_equal

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("name", UNARY)
def test_math(name):
    found = on_tensors(f"math.{name} %a : {{0}}", ["f32"], "f32", FLOATS)
    np.testing.assert_allclose(found, UNARY[name](FLOATS.astype(float)), rtol=5e-7)


@pytest.mark.parametrize("name", BINARY)
def test_float_arithmetic(name):
    a, b = pairs(FLOATS)
    found = on_tensors(f"{name} %a, %b : {{0}}", ["f32"] * 2, "f32", a, b)
    np.testing.assert_allclose(found, BINARY[name](a.astype(float), b.astype(float)), rtol=5e-7)


@pytest.mark.parametrize("name", INTEGER)
def test_integer_arithmetic(name):
    a, b = pairs(BYTES)
    found = on_tensors(f"arith.{name} %a, %b : {{0}}", ["i8"] * 2, "i8", a, b)
    np.testing.assert_array_equal(found, INTEGER[name](a, b))


@pytest.mark.parametrize(
    ("name", "reference"), [("shli", np.left_shift), ("shrsi", np.right_shift), ("shrui", unsigned(np.right_shift))]
)
def test_shifts(name, reference):
    counts = np.arange(len(BYTES), dtype=np.int8) % 8
    found = on_tensors(f"arith.{name} %a, %b : {{0}}", ["i8"] * 2, "i8", BYTES, counts)
    np.testing.assert_array_equal(found, reference(BYTES, counts))


@pytest.mark.parametrize("predicate", [*(f"{order}{name}" for order in "ou" for name in RELATIONS), "ord", "uno"])
@either_way
def test_float_comparisons(predicate, apply):
    a, b = pairs(FLOATS)
    unordered = np.isnan(a) | np.isnan(b)
    holds = RELATIONS[predicate[1:]](a, b) if predicate[1:] in RELATIONS else predicate == "ord"
    found = apply(f"arith.cmpf {predicate}, %a, %b : {{0}}", ["f32"] * 2, "i1", a, b)
    np.testing.assert_array_equal(found, np.where(unordered, predicate[0] == "u", holds))


@pytest.mark.parametrize("predicate", ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"])
@either_way
def test_integer_comparisons(predicate, apply):
    a, b = pairs(BYTES)
    read = np.uint8 if predicate[0] == "u" else np.int8
    found = apply(f"arith.cmpi {predicate}, %a, %b : {{0}}", ["i8"] * 2, "i1", a, b)
    np.testing.assert_array_equal(found, RELATIONS[predicate[-2:]](a.view(read), b.view(read)))


@pytest.mark.parametrize(
    ("op", "source", "to", "given", "expected"),
    [
        ("extsi", "i8", "i32", [-3, 4], [-3, 4]),
        ("extui", "i8", "i32", [-3, 4], [253, 4]),
        ("extsi", "i1", "i32", [True, False], [-1, 0]),
        ("extui", "i1", "i32", [True, False], [1, 0]),
        ("trunci", "i32", "i8", [300, -129], [44, 127]),
        ("trunci", "i32", "i1", [2, 3], [False, True]),
        ("sitofp", "i8", "f32", [-3, 4], [-3, 4]),
        ("uitofp", "i8", "f32", [-3, 4], [253, 4]),
        ("uitofp", "i1", "f32", [True, False], [1, 0]),
        ("fptosi", "f32", "i8", [-3.9, 4.9], [-3, 4]),
        ("fptoui", "f32", "i8", [253.9, 4.9], [-3, 4]),
        ("truncf", "f32", "f16", [2049, 1e6], [2048, np.inf]),
        ("extf", "bf16", "f32", [1.5, -2], [1.5, -2]),
    ],
)
@either_way
def test_conversions(op, source, to, given, expected, apply):
    found = apply(f"arith.{op} %a : {{0}} to {{r}}", [source], to, np.array(given, TYPES[source]))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ("arith.addi %a, %b : i1", [0, 1, 1, 0]),
        ("arith.andi %a, %b : i1", [0, 0, 0, 1]),
        ("arith.maxsi %a, %b : i1", [0, 0, 0, 1]),
        ("arith.cmpi slt, %a, %b : i1", [0, 1, 0, 0]),
        ("arith.cmpi ult, %a, %b : i1", [0, 0, 1, 0]),
        ("arith.select %a, %b, %a : i1", [0, 0, 0, 1]),
    ],
)
def test_an_i1_is_an_integer_of_one_bit(op, expected):
    np.testing.assert_array_equal(in_generic(op, ["i1"] * 2, "i1", *pairs([False, True])), expected)


def test_a_select_of_tensors_prints_and_parses_back():
    text = """
    func.func @f(%a: tensor<3xf32>, %b: tensor<3xf32>) -> tensor<3xf32> {
      %less = arith.cmpf olt, %a, %b : tensor<3xf32>
      %r = arith.select %less, %a, %b : tensor<3xi1>, tensor<3xf32>
      return %r : tensor<3xf32>
    }"""
    a, b = np.float32([1, 5, np.nan]), np.float32([2, 3, 4])
    np.testing.assert_array_equal(run(to_text(parse(text)), a, b, like=a), [1, 3, 4])


def test_a_copy_converts():
    found = on_tensors(
        "linalg.copy ins(%a : {0}) outs(%b : {1}) -> {r}", ["i8", "f32"], "f32", BYTES, BYTES / np.float32(2)
    )
    np.testing.assert_array_equal(found, BYTES)


def test_an_integer_power_takes_its_sign_from_the_integer():
    base, exponent = np.float32([-1, -1, -2, 3]), np.int32([2**30 + 1, 2**30, -3, 2])
    found = in_generic("math.fpowi %a, %b : f32, i32", ["f32", "i32"], "f32", base, exponent)
    np.testing.assert_array_equal(found, [-1, 1, -0.125, 9])


def test_each_bf16_op_rounds():
    text = """
    func.func @f(%a: tensor<1xbf16>, %b: tensor<1xbf16>) -> tensor<1xbf16> {
      %sum = arith.addf %a, %b : tensor<1xbf16>
      %r = arith.subf %sum, %a : tensor<1xbf16>
      return %r : tensor<1xbf16>
    }"""
    big, one = np.array([256], TYPES["bf16"]), np.array([1], TYPES["bf16"])
    assert run(text, big, one, like=one) == 0


NAMED = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "max": np.maximum,
    "min": np.minimum,
    "powf": np.power,
    **{name: UNARY[name] for name in ["exp", "log", "sqrt", "rsqrt", "ceil", "floor", "round", "tanh", "erf"]},
    "abs": np.abs,
    "negf": np.negative,
    "square": np.square,
    "reciprocal": np.reciprocal,
    "copy": np.copy,
    "elemwise_unary {fun = #linalg.unary_fn<tanh>}": np.tanh,
    "elemwise_binary {cast = #linalg.type_fn<cast_signed>, fun = #linalg.binary_fn<min_signed>}": np.minimum,
    "elementwise kind=#linalg.elementwise_kind<sub>": np.subtract,
    "map { math.atan2 }": np.arctan2,
}


@pytest.mark.parametrize("name", NAMED)
def test_named_ops(name):
    inputs = pairs(FLOATS)[: getattr(NAMED[name], "nin", 1)]
    ins = "%a : {0}" if len(inputs) == 1 else "%a, %b : {0}, {1}"
    op = f"linalg.{name.replace('{', '{{').replace('}', '}}')} ins({ins}) outs(%a : {{0}})"
    found = on_tensors(op + " -> {r}" * ("map" not in name), ["f32"] * len(inputs), "f32", *inputs)
    np.testing.assert_allclose(found, NAMED[name](*(each.astype(float) for each in inputs)), rtol=5e-7)


@pytest.mark.parametrize("sizes", ["3x4x5", "?x?x?"])
@pytest.mark.parametrize(
    ("axes", "out", "expected"),
    [
        ("k", "i, j, k", lambda x: x),
        ("i", "i, j, k", lambda x: x[:, None, None]),
        ("i, k", "i, j, k", lambda x: x[:, None, :]),
        ("k, i", "i, j, k", lambda x: x.T[:, None, :]),
        ("k, i, j", "i, j, k", lambda x: x.transpose(1, 2, 0)),
        ("j, 0, i", "i, j, k", lambda x: x[:, 0].T[:, :, None]),
        ("0, k", "i, j, k", lambda x: x[0]),
        ("", "i, j, k", lambda x: x),
        ("j", "k, i, j", lambda x: x[:, None]),
    ],
)
def test_maps_broadcast_and_permute(sizes, axes, out, expected):
    extents = {"i": 3, "j": 4, "k": 5, "0": 2}
    shape, out_shape = ([extents[axis] for axis in each.split(", ") if axis] for each in (axes, out))
    x_type, out_type = (
        f"tensor<{''.join('?x' if '?' in sizes else f'{n}x' for n in each)}i32>" for each in (shape, out_shape)
    )
    text = f"""
    func.func @f(%x: {x_type}, %init: {out_type}) -> {out_type} {{
      %r = linalg.generic {{
          indexing_maps = [affine_map<(i, j, k) -> ({axes})>, affine_map<(i, j, k) -> ({out})>],
          iterator_types = ["parallel", "parallel", "parallel"]}} ins(%x : {x_type}) outs(%init : {out_type}) {{
        ^bb0(%a: i32, %o: i32):
          %j = linalg.index 1 : index
          %position = arith.index_cast %j : index to i32
          %product = arith.muli %a, %o : i32
          %sum = arith.addi %product, %position : i32
          linalg.yield %sum : i32
      }} -> {out_type}
      return %r : {out_type}
    }}"""
    x, init = (np.arange(2, 2 + math.prod(each), dtype=np.int32).reshape(each) for each in (shape, out_shape))
    order = ["ijk".index(axis) for axis in out.split(", ")]
    whole = expected(x) * init.transpose(np.argsort(order)) + np.arange(4)[:, None]
    np.testing.assert_array_equal(run(text, x, init, like=init), whole.transpose(order))


@pytest.mark.parametrize("target", ["cpu", "sim"])
def test_constants_shapes_calls_and_several_results(target):
    text = """
    func.func private @scaled(%x: tensor<2x3xf32>, %k: f32) -> tensor<2x3xf32> {
      %empty = tensor.empty() : tensor<2x3xf32>
      %filled = linalg.fill ins(%k : f32) outs(%empty : tensor<2x3xf32>) -> tensor<2x3xf32>
      %r = arith.mulf %x, %filled : tensor<2x3xf32>
      return %r : tensor<2x3xf32>
    }
    func.func @f(%x: tensor<6xf32>, %k: f32) -> (tensor<3x2xf32>, tensor<6xf32>) {
      %bias = arith.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
      %tenth = arith.constant 0.1 : f64
      %narrow = arith.truncf %tenth : f64 to f32
      %rows = tensor.expand_shape %x [[0, 1]] output_shape [2, 3] : tensor<6xf32> into tensor<2x3xf32>
      %wide = linalg.broadcast ins(%bias : tensor<3xf32>) outs(%rows : tensor<2x3xf32>) dimensions = [0]
      %a = func.call @scaled(%rows, %k) : (tensor<2x3xf32>, f32) -> tensor<2x3xf32>
      %b = func.call @scaled(%wide, %narrow) : (tensor<2x3xf32>, f32) -> tensor<2x3xf32>
      %empty = tensor.empty() : tensor<3x2xf32>
      %turned = linalg.transpose ins(%a : tensor<2x3xf32>) outs(%empty : tensor<3x2xf32>) permutation = [1, 0]
      %flat = tensor.collapse_shape %b [[0, 1]] : tensor<2x3xf32> into tensor<6xf32>
      return %turned, %flat : tensor<3x2xf32>, tensor<6xf32>
    }"""
    x, turned, flat = np.arange(6, dtype=np.float32), np.zeros((3, 2), np.float32), np.zeros(6, np.float32)
    ptoc.compile(text, target)(x, 2.5, turned, flat)
    np.testing.assert_array_equal(turned, x.reshape(2, 3).T * 2.5)
    np.testing.assert_array_equal(flat, np.float32([1, 2, 3, 1, 2, 3]) * np.float32(0.1))


@pytest.mark.parametrize(
    ("literal", "expected"),
    [
        ("0xFF800000", [-np.inf, -np.inf]),
        ("[0x7F800000, 1.0]", [np.inf, 1]),
        ("[0.0, -0.0]", [0.0, -0.0]),
        ('"0x0000803F000080FF"', [1, -np.inf]),
    ],
)
def test_dense_constants_are_exact(literal, expected):
    text = f"""
    func.func @f() -> tensor<2xf32> {{
      %r = arith.constant dense<{literal}> : tensor<2xf32>
      return %r : tensor<2xf32>
    }}"""
    assert run(text, like=np.zeros(2, np.float32)).tobytes() == np.float32(expected).tobytes()


def test_ops_on_buffers_run_in_order():
    text = """
    func.func @f(%x: memref<?xf32>, %out: memref<?xf32>) {
      %c0 = arith.constant 0 : index
      %n = memref.dim %x, %c0 : memref<?xf32>
      %twice = memref.alloc(%n) : memref<?xf32>
      linalg.add ins(%x, %x : memref<?xf32>, memref<?xf32>) outs(%twice : memref<?xf32>)
      linalg.mul ins(%twice, %x : memref<?xf32>, memref<?xf32>) outs(%x : memref<?xf32>)
      linalg.sub ins(%x, %twice : memref<?xf32>, memref<?xf32>) outs(%out : memref<?xf32>)
      memref.dealloc %twice : memref<?xf32>
      return
    }"""
    x = np.float32([1, 2, 3])
    np.testing.assert_array_equal(run(text, x, like=x), [0, 4, 12])
    np.testing.assert_array_equal(x, [2, 8, 18])


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(3, 4), (2,), (3, 4)], "axis 0 of argument 'column' must have size 3, like axis 0 of 'x', found 2"),
        ([(3, 5), (3,), (3, 4)], "axis 1 of argument 'x' must have size 4, found 5"),
        ([(3, 4), (3,), (4, 4)], "axis 0 of argument 'result' must have size 3, like axis 0 of '.*', found 4"),
    ],
)
def test_dynamic_sizes_have_to_agree(shapes, message):
    kernel = ptoc.compile("""
    func.func @f(%x: tensor<?x?xf32>, %column: tensor<?xf32>) -> tensor<?x4xf32> {
      %c0 = arith.constant 0 : index
      %rows = tensor.dim %x, %c0 : tensor<?x?xf32>
      %empty = tensor.empty(%rows) : tensor<?x4xf32>
      %wide = linalg.broadcast ins(%column : tensor<?xf32>) outs(%empty : tensor<?x4xf32>) dimensions = [1]
      %narrow = tensor.cast %x : tensor<?x?xf32> to tensor<?x4xf32>
      %sum = arith.addf %narrow, %wide : tensor<?x4xf32>
      return %sum : tensor<?x4xf32>
    }""")
    kernel(np.ones((3, 4), np.float32), np.ones(3, np.float32), out := np.zeros((3, 4), np.float32))
    np.testing.assert_array_equal(out, 2)
    with pytest.raises(ptoc.PtoError, match=message):
        kernel(*(np.ones(shape, np.float32) for shape in shapes))
