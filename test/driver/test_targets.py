"""Which target a kernel runs on, and strict execution."""

import numpy as np
import pytest

import ptoc
from ptoc.driver import Target, choose_target, targets
from support.tile_text import function


@pytest.fixture
def environment(monkeypatch):
    def set_to(**settings):
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        targets._environment.cache_clear()

    yield set_to
    targets._environment.cache_clear()


def test_the_order_of_precedence(environment):
    assert choose_target(None, None, None, ()) == Target("cpu")
    assert choose_target(None, None, "SIM", ()) == Target("cpu")
    assert choose_target(None, None, "NPU", ()) == Target("npu")
    assert choose_target(None, "interp", "NPU", ()) == Target("interp")
    environment(PTOC_TARGET="SIM", PTOC_ARCH="a5")
    assert choose_target(None, "interp", "NPU", ()) == Target.named("sim", "a5")
    assert choose_target(Target.named("cpu"), "interp", "NPU", ()) == Target.named("cpu", "a5")
    assert choose_target(Target.named("sim", "a2"), None, None, ()) == Target.named("sim", "a2")


@pytest.mark.parametrize("name", ["PTOC_TARGET", "PTOC_ARCH"])
def test_a_wrong_setting_is_an_error(environment, name):
    environment(**{name: "gpu"})
    with pytest.raises(ptoc.PtoError, match=f"{name} must be one of .*, but is 'gpu'"):
        choose_target(None, None, None, ())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["gpu"], "unknown target 'gpu'"), (["sim", "a4"], "unknown arch 'a4'"), (["cpu", None, True], "no strict mode")],
)
def test_a_wrong_target_is_an_error(arguments, message):
    with pytest.raises(ptoc.PtoError, match=message):
        Target.named(*arguments)


@pytest.mark.parametrize("target", ["interp", "sim"])
@pytest.mark.parametrize("op", ["tdiv %a, %a", "trecip %a", "trsqrt %a", "tfmod %a, %a"])
def test_strict_execution_names_the_zero_divisor_and_writes_nothing(target, op):
    body = (
        f"%a = pto.alloc_tile : !T<4x8xf32>\n%d = pto.alloc_tile : !T<4x8xf32>\nload %a, %x\n{op} -> %d\nstore %d, %y"
    )
    kernel = ptoc.compile(function("%x: !pto.ptr<f32>, %y: !pto.ptr<f32>", body), target, strict=True)
    x, y = np.ones((4, 8), np.float32), np.full(32, 7, np.float32)
    x[2, 5] = -0.0
    with pytest.raises(ptoc.PtoError, match=rf"'pto.{op.split()[0]}' has a zero divisor at element \[2, 5\]") as stop:
        kernel(x, y)
    assert "element [2, 5] of 'x'" in str(stop.value)
    assert (y == 7).all()
    kernel(np.ones_like(x), y)
    assert (y == ("fmod" not in op)).all()
