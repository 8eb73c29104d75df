"""The inline exp, log, sin, cos and pow, against NumPy in f64."""

import numpy as np
import pytest

from support.native import BASELINE, HOST, WITHOUT_AVX512, assert_same, mapped, on_host_and_baseline

SPECIAL = np.array([0, 1e-45, 1e-38, 0.5, 1, 2, 3, 2.5, 88.7, 89, 104, 2**20, 2**24 + 2, 3e38, np.inf, np.nan], "f4")
SPECIAL = np.concatenate([SPECIAL, -SPECIAL])
EVERY_MAGNITUDE = np.arange(0, 1 << 32, 4099, dtype=np.uint32).view(np.float32)


def ulps(actual, exact):
    rounded = exact.astype(np.float32)
    is_ordinary = np.isfinite(rounded) & (exact != 0)
    assert_same(actual[~is_ordinary], rounded[~is_ordinary])
    spacing = np.maximum(np.ldexp(1.0, np.frexp(exact[is_ordinary])[1] - 24), 2.0**-149)
    return np.max(np.abs(actual[is_ordinary] - exact[is_ordinary]) / spacing)


@on_host_and_baseline
@pytest.mark.parametrize("name", ["exp", "log", "sin", "cos"])
@np.errstate(all="ignore")
def test_within_one_ulp(name, machine):
    near_zeros = (np.arange(1, 50_000) * 37 * (np.pi / 2)).astype(np.float32)
    x = np.concatenate([SPECIAL, EVERY_MAGNITUDE, near_zeros, np.linspace(-105, 90, 100_001, dtype=np.float32)])
    actual = mapped(f"%r = math.{name} %a : f32", ("f32",), "f32", machine, x)
    assert ulps(actual, getattr(np, name)(x.astype(np.float64))) <= 1


@pytest.mark.parametrize("machine", [HOST, WITHOUT_AVX512, BASELINE], ids=["host", "without-avx512", "baseline"])
@pytest.mark.parametrize(
    ("ops", "argument"),
    [
        ("%x = arith.negf %size", lambda a: -abs(a)),
        ("%x = arith.subf %c64, %size", lambda a: 64 - abs(a)),
        ("%x = arith.subf %c88, %size", lambda a: 88 - abs(a)),
        ("%x = arith.subf %c64, %a", lambda a: 64 - a),
        ("%x = arith.minimumf %a, %c64", lambda a: np.minimum(a, 64)),
        ("%x = arith.minimumf %c88, %a", lambda a: np.minimum(a, 88)),
        ("%x = arith.select %is_less, %c64, %a", lambda a: np.where(a < 64, 64, a)),
    ],
)
@np.errstate(all="ignore")
def test_exp_of_what_may_have_a_ceiling(ops, argument, machine):
    body = f"""%c64 = arith.constant 64.0 : f32
        %c88 = arith.constant 88.0 : f32
        %size = math.absf %a : f32
        %is_less = arith.cmpf olt, %a, %c64 : f32
        {ops} : f32
        %r = math.exp %x : f32"""
    a = np.concatenate([SPECIAL, EVERY_MAGNITUDE[::16], np.linspace(-200, 200, 100_001, dtype=np.float32)])
    assert ulps(mapped(body, ("f32",), "f32", machine, a), np.exp(argument(a).astype(np.float64))) <= 1


def power(machine, x, y):
    return mapped("%r = math.powf %a, %b : f32", ("f32", "f32"), "f32", machine, x, y)


@on_host_and_baseline
@np.errstate(all="ignore")
def test_pow_is_within_one_ulp_over_the_range_of_results(machine):
    random = np.random.default_rng(0)
    x = np.concatenate([np.abs(EVERY_MAGNITUDE[::8]), random.uniform(0.99, 1.01, 50_000).astype(np.float32)])
    y = (random.uniform(-152, 127.9, len(x)) / np.log2(x.astype(np.float64))).astype(np.float32)
    x, y = np.append(x, np.repeat(SPECIAL, len(SPECIAL))), np.append(y, np.tile(SPECIAL, len(SPECIAL)))
    assert ulps(power(machine, x, y), np.power(x.astype(np.float64), y.astype(np.float64))) <= 1


@on_host_and_baseline
def test_small_integer_powers_are_exact(machine):
    x, y = (grid.ravel() for grid in np.meshgrid(np.arange(-15, 16), np.arange(7)))
    assert_same(power(machine, x.astype(np.float32), y.astype(np.float32)), (x**y).astype(np.float32))


@on_host_and_baseline
@pytest.mark.parametrize("type", ["f32", "f64"])
@pytest.mark.parametrize("name", ["floor", "ceil", "trunc", "roundeven", "round"])
@np.errstate(all="ignore")
def test_rounding(name, type, machine):
    x = np.concatenate([SPECIAL, EVERY_MAGNITUDE[::64], np.arange(-20, 20) / 4]).astype(f"float{type[1:]}")
    away = np.copysign(np.where(np.abs(x) % 1 >= 0.5, np.ceil(np.abs(x)), np.floor(np.abs(x))), x)
    expected = away if name == "round" else getattr(np, "rint" if name == "roundeven" else name)(x)
    assert_same(mapped(f"%r = math.{name} %a : {type}", (type,), type, machine, x), expected)


@on_host_and_baseline
@pytest.mark.parametrize(("name", "type"), [("tanh", "f32"), ("exp", "f64")])
def test_other_functions_come_from_libm(name, type, machine):
    x = np.linspace(-3, 3, 37, dtype=f"float{type[1:]}")
    actual = mapped(f"%r = math.{name} %a : {type}", (type,), type, machine, x)
    np.testing.assert_array_max_ulp(actual, getattr(np, name)(x), 4)
