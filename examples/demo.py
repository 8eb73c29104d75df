"""Runs a kernel on the CPU and on the simulator, and writes its Ascend C: `python demo.py [OUTPUT]`."""

import sys
from pathlib import Path

import numpy as np

import ptoc


@ptoc.jit
def swiglu(gate, up, out):
    out[:] = gate * ptoc.sigmoid(gate) * up


def main(output="swiglu.asc"):
    gate, up = np.random.default_rng(0).standard_normal((2, 1024, 1024), np.float32)
    expected = gate / (1 + np.exp(-gate.astype(np.float64))) * up
    for target in ("cpu", "sim"):
        swiglu.on(target)(gate, up, out := np.empty_like(gate))
        np.testing.assert_allclose(out, expected, rtol=1e-5)
        print(f"{target}: agrees with NumPy, to a relative error of {np.max(np.abs(out / expected - 1)):.1e}")
    print(swiglu.on("sim").profile(gate, up, out))

    path = Path(output)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(swiglu.emit(gate, up, out, to="ascendc"))
    print(f"Ascend C for A2 and A3 is in {path}")


if __name__ == "__main__":
    main(*sys.argv[1:])
