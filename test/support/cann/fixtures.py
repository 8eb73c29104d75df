"""Ask for the `npu` fixture, and the npu target works, in the test's process and in those that it starts."""

import pytest

from support.cann.install import StandIn, install

CHIPS = {"a2": "Ascend910B3", "a3": "Ascend910_9391", "a5": "Ascend950PR_9599"}


@pytest.fixture(scope="session")
def cann_root(tmp_path_factory):
    return install(tmp_path_factory.mktemp("stand in") / "cann")


@pytest.fixture
def npu(request, cann_root, monkeypatch):
    """An a3; for another, `@pytest.mark.parametrize("npu", ["a5"], indirect=True)`. A leak fails the test."""
    from ptoc.runtime.npu import shut_down

    monkeypatch.setenv("ASCEND_HOME_PATH", str(cann_root))
    monkeypatch.setenv("STAND_IN_CHIP", CHIPS[getattr(request, "param", "a3")])
    monkeypatch.delenv("TILE_FWK_DEVICE_ID", raising=False)
    stand_in = StandIn(cann_root)
    yield stand_in
    stand_in.mend()
    try:
        shut_down()
        assert stand_in.held() == {}
    finally:
        stand_in.library.stand_in_reset()
