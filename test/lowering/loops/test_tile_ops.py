"""Every tile op against NumPy, on a valid region that is narrower than the tile."""

import ml_dtypes
import numpy as np
import pytest

from ptoc.dialects import pto
from support.tile_text import compiled, function, on_cpu_and_interp

DTYPES = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
DTYPES |= {f"{sign}i{bits}": np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)}
ROWS, COLUMNS, VALID = 4, 64, np.s_[:3, :43]


def truncated(a, b):
    return a / b if a.dtype.kind == "f" else np.trunc(a / b)


def leaky(a, b):
    return np.where(a > 0, a, a * b)


ARITHMETIC = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
ARITHMETIC |= {"div": truncated}
NUMERIC = ARITHMETIC | {"rem": np.remainder, "fmod": np.fmod}
BITWISE = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
SHIFTS = {"shl": np.left_shift, "shr": np.right_shift}
BROADCAST = ARITHMETIC | {"expdif": lambda a, v: np.exp(a - v)}
FOLDS = {"sum": np.sum, "prod": np.prod, "max": np.max, "min": np.min}

# %a has either sign, %p is small and positive, %k is the scalar 3, %r has a value for each row and %q for each column.
ELEMENTWISE = [
    *((f"t{name} %a, %p", "f32 f16 i32 i16", compute) for name, compute in NUMERIC.items()),
    *((f"t{name}s %a, %k", "f32 i16", compute) for name, compute in NUMERIC.items()),
    *((f"t{name} %a, %p", "i8 ui8 i32", compute) for name, compute in (BITWISE | SHIFTS).items()),
    *((f"t{name}s %a, %k", "i16 ui32", compute) for name, compute in (BITWISE | SHIFTS).items()),
    *((f"trowexpand{name} %a, %r", "f32", compute) for name, compute in BROADCAST.items()),
    *((f"tcolexpand{name} %a, %q", "f32", compute) for name, compute in BROADCAST.items()),
    ("trowexpandsub %r, %a", "f16 i32", np.subtract),
    ("tcolexpanddiv %q, %p", "f32 i32", truncated),
    ("trowexpand %r", "bf16 i8", lambda r: r),
    ("tcolexpand %q", "bf16 i8", lambda q: q),
    ("tadd %a, %p", "bf16 ui8", np.add),
    ("tmul %a, %a", "f16", np.multiply),
    ("tmax %a, %p", "ui16", np.maximum),
    ("tdivs %k, %p", "f32 i32", truncated),
    ("tpow %p, %p", "f32 i32", np.power),
    ("tpows %a, %k", "f32 i16", np.power),
    ("tprelu %a, %p", "f32 f16", leaky),
    ("tlrelu %a, %k", "f32", leaky),
    ("taddrelu %a, %p", "f32 i16", lambda a, b: np.maximum(a + b, 0)),
    ("taddc %a, %p, %a", "f32 i32", lambda a, b, c: a + b + c),
    ("tsubc %a, %p, %a", "f32 i32", lambda a, b, c: a - b + c),
    ("taddsc %a, %k, %p", "f32", lambda a, k, b: a + k + b),
    ("tsubsc %a, %k, %p", "f32", lambda a, k, b: a - k + b),
    ("taxpy %a, %k", "f32 f16", lambda a, k: 7 + a * k),
    ("texpands %k", "bf16 i8", lambda k: k),
    ("tmov %a", "f16 i64", lambda a: a),
    ("tabs %a", "f32 f16", np.abs),
    ("tneg %a", "bf16 i32", np.negative),
    ("tnot %a", "i16", np.invert),
    ("trelu %a", "f32 i32", lambda a: np.maximum(a, 0)),
    ("texp %a", "f32", np.exp),
    ("tlog %p", "f32", np.log),
    ("tsqrt %p", "f32 f16", np.sqrt),
    ("trsqrt %p", "f32", lambda p: 1 / np.sqrt(p)),
    ("trecip %a", "f32 f16", np.reciprocal),
]


def tile(element: str, valid: str = "3x43") -> str:
    return f"!T<{ROWS}x{COLUMNS}x{element}, valid={valid}>"


def values(element: str, low: float, high: float, shape=(ROWS, COLUMNS)) -> np.ndarray:
    drawn = np.random.default_rng([*shape, int(high)]).uniform(low, high, shape)
    return (drawn if "f" in element else drawn.astype(np.int64)).astype(DTYPES[element])


@on_cpu_and_interp
@pytest.mark.parametrize(
    ("op", "element", "compute"),
    [pytest.param(op, t, f, id=f"{op} {t}") for op, types, f in ELEMENTWISE for t in types.split()],
)
def test_elementwise(target, op, element, compute):
    scalar = element.removeprefix("u")
    arrays = {
        "a": (values(element, -20, 20), tile(element), VALID),
        "p": (values(element, 1, 6), tile(element), VALID),
        "r": (values(element, 1, 9, (32, 1)), f"!T<32x1x{element}, valid=3x1, blayout=col_major>", np.s_[:3]),
        "q": (values(element, 1, 9, (1, COLUMNS)), f"!T<1x{COLUMNS}x{element}, valid=1x43>", np.s_[:, :43]),
    }
    used = {name: each for name, each in arrays.items() if f"%{name}" in op}
    out = np.full((ROWS, COLUMNS), 7, DTYPES[element])
    pointers = "".join(f"%{name}s: !pto.ptr<{element}>, " for name in [*used, "d"])
    body = "".join(f"%{name} = pto.alloc_tile : {each[1]}\nload %{name}, %{name}s\n" for name, each in used.items())
    body += f"%d = pto.alloc_tile : {tile(element)}\nload %d, %ds\n{op} -> %d\nstore %d, %ds"
    text = function(f"{pointers}%k: {scalar}", body, "a3" if "addrelu" in op else "a5")
    compiled(text, target)(*(each[0] for each in used.values()), out, 3)

    operands = {f"%{name}": array[valid] for name, (array, _, valid) in used.items()} | {"%k": out.dtype.type(3)}
    expected = np.full_like(out, 7)
    expected[VALID] = compute(*(operands[name] for name in op.partition(" ")[2].split(", ")))
    if element == "f32" and any(name in op for name in ("texp ", "expdif", "log", "pow", "rsqrt")):
        np.testing.assert_allclose(out, expected, rtol=5e-7)
    else:
        np.testing.assert_array_equal(out, expected)


@on_cpu_and_interp
@pytest.mark.parametrize("element", ["f32", "f16", "i16"])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("name", FOLDS)
def test_reductions(target, name, axis, element):
    result = f"!T<16x1x{element}, valid=3x1, blayout=col_major>" if axis else f"!T<1x64x{element}, valid=1x43>"
    body = f"""
      %a = pto.alloc_tile : {tile(element)}
      %d = pto.alloc_tile : {result}
      load %a, %x
      t{"row" if axis else "col"}{name} %a -> %d
      store %d, %y"""
    x = values(element, -3000, 3000) if element == "i16" else values(element, 0.8, 1.2)
    y = np.zeros(COLUMNS, x.dtype)
    compiled(function(f"%x: !pto.ptr<{element}>, %y: !pto.ptr<{element}>", body), target)(x, y)
    expected = FOLDS[name](x[VALID].astype(np.int64 if element == "i16" else np.float64), axis).astype(x.dtype)
    np.testing.assert_allclose(y[: len(expected)], expected, rtol={"f32": 2e-6, "f16": 1e-3, "i16": 0}[element])
    assert not y[len(expected) :].any()


COMPARISONS = {"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal}
COMPARISONS |= {"gt": np.greater, "ge": np.greater_equal}


@on_cpu_and_interp
@pytest.mark.parametrize("op", ["tcmp %a, %b", "tcmps %a, %k"])
@pytest.mark.parametrize("mode", COMPARISONS)
def test_comparisons_pack_bits_row_by_row(target, op, mode):
    body = f"""
      %a = pto.alloc_tile : {tile("f32")}
      %b = pto.alloc_tile : {tile("f32")}
      %m = pto.alloc_tile : !T<4x32xui8, valid=3x6>
      load %a, %x
      texpands %k -> %b
      {op} {{cmpMode = #pto<cmp {mode}>}} -> %m
      store %m, %y"""
    x, y = np.rint(values("f32", 0, 4)), np.zeros((4, 32), np.uint8)
    x[0, 5] = np.nan
    compiled(function("%x: !pto.ptr<f32>, %y: !pto.ptr<ui8>, %k: f32", body), target)(x, y, 2.0)
    np.testing.assert_array_equal(np.unpackbits(y, 1, bitorder="little")[VALID], COMPARISONS[mode](x[VALID], 2))


@on_cpu_and_interp
@pytest.mark.parametrize("op", ["tsel %m, %a, %b", "tsels %m, %a, %k"])
@pytest.mark.parametrize("word", ["ui8", "i16", "ui32"])
def test_selections_read_masks_as_little_endian_bytes(target, op, word):
    words = 32 // DTYPES[word].itemsize
    body = f"""
      %a = pto.alloc_tile : {tile("f16")}
      %b = pto.alloc_tile : {tile("f16")}
      %m = pto.alloc_tile : !T<4x{words}x{word}>
      load %a, %x
      load %m, %bits
      texpands %k -> %b
      {op} -> %a
      store %a, %x"""
    x, bits = values("f16", 0, 4), values("ui8", 0, 256, (4, 32))
    expected = np.where(np.unpackbits(bits, 1, bitorder="little")[VALID], x[VALID], -1)
    text = function(f"%x: !pto.ptr<f16>, %bits: !pto.ptr<{word}>, %k: f16", body)
    compiled(text, target)(x, bits.view(DTYPES[word]), -1)
    np.testing.assert_array_equal(x[VALID], expected)


HALVES = [-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 2.7, -2.7]


@on_cpu_and_interp
@pytest.mark.parametrize(
    ("source", "to", "mode", "saturation", "given", "expected"),
    [
        ("f32", "i32", "RINT", "OFF", HALVES, [-2, -2, 0, 0, 2, 2, 3, -3]),
        ("f32", "i32", "CAST_RINT", "OFF", HALVES, [-2, -2, 0, 0, 2, 2, 3, -3]),
        ("f32", "i32", "ROUND", "OFF", HALVES, [-3, -2, -1, 1, 2, 3, 3, -3]),
        ("f16", "i16", "FLOOR", "OFF", HALVES, [-3, -2, -1, 0, 1, 2, 2, -3]),
        ("bf16", "i32", "CEIL", "OFF", HALVES, [-2, -1, 0, 1, 2, 3, 3, -2]),
        ("f32", "i64", "TRUNC", "OFF", HALVES, [-2, -1, 0, 0, 1, 2, 2, -2]),
        ("f32", "i32", "NONE", "OFF", HALVES, [-2, -1, 0, 0, 1, 2, 2, -2]),
        ("f32", "f32", "FLOOR", "OFF", HALVES, [-3, -2, -1, 0, 1, 2, 2, -3]),
        ("f32", "f16", "ODD", "OFF", [2049, 2051, 2052], [2050, 2050, 2052]),
        ("f32", "f16", "RINT", "OFF", [2049, 2051, 1e6], [2048, 2052, np.inf]),
        ("f32", "f16", "RINT", "ON", [1e6, -1e6], [65504, -65504]),
        ("f32", "bf16", "ROUND", "OFF", [257, 259, -257], [258, 260, -258]),
        ("i32", "f32", "CEIL", "OFF", [2**24 + 1, -(2**24) - 1], [2**24 + 2, -(2**24)]),
        ("f32", "i16", "RINT", "ON", [1e6, -1e6, np.nan], [32767, -32768, 0]),
        ("f32", "i16", "RINT", "OFF", [65537, -65537], [1, -1]),
        ("i32", "ui8", "RINT", "ON", [300, -5], [255, 0]),
        ("i64", "i32", "RINT", "OFF", [2**32 + 5, 2**31], [5, -(2**31)]),
        ("ui8", "f16", "RINT", "OFF", [200], [200]),
    ],
)
def test_conversions(target, source, to, mode, saturation, given, expected):
    body = f"""
      %a = pto.alloc_tile : !T<1x32x{source}>
      %d = pto.alloc_tile : !T<1x32x{to}>
      load %a, %x
      tcvt %a {{rmode = #pto<round_mode {mode}>, satmode = #pto<saturation_mode {saturation}>}} -> %d
      store %d, %y"""
    x, y = np.resize(np.array(given, DTYPES[source]), 32), np.zeros(32, DTYPES[to])
    compiled(function(f"%x: !pto.ptr<{source}>, %y: !pto.ptr<{to}>", body), target)(x, y)
    assert y[: len(expected)].tolist() == expected


def test_every_op_that_computes_is_covered():
    tested = {op.split()[0] for op, _, _ in ELEMENTWISE} | {"tcmp", "tcmps", "tsel", "tsels", "tcvt"}
    tested |= {f"t{axis}{name}" for axis in ("row", "col") for name in FOLDS}
    computing = {op.name for op in pto.PTO.operations if issubclass(op, pto.ElementwiseOp | pto.ReductionOp)}
    # The tensor ops' tests reach tapply, and quantisation has tests of its own.
    assert computing - {f"pto.{name}" for name in tested} == {"pto.tapply", "pto.tquant"}
