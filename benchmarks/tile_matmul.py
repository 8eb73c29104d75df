"""One f32 tile product on the CPU against NumPy's, on one thread. ptoc's time includes its loads, moves and store."""

import os

os.environ |= dict.fromkeys(("PTOC_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "1")

from functools import partial

import numpy as np
from timing import aligned, best_times, duration

import ptoc

_KERNEL = """
!a = !pto.tile_buf<mat, {m}x{k}xf32, blayout=col_major, slayout=row_major>
!b = !pto.tile_buf<mat, {k}x{n}xf32, blayout=col_major, slayout=row_major>
!l = !pto.tile_buf<left, {m}x{k}xf32, slayout=row_major>
!r = !pto.tile_buf<right, {k}x{n}xf32, slayout=col_major>
!c = !pto.tile_buf<acc, {m}x{n}xf32, blayout=col_major, slayout=row_major, fractal=1024>
!v = !pto.tensor_view<?x?xf32>
!w = !pto.partition_tensor_view<?x?xf32>
func.func @product(%a: !pto.ptr<f32>, %b: !pto.ptr<f32>, %c: !pto.ptr<f32>) {{
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %m = arith.constant {m} : index
  %k = arith.constant {k} : index
  %n = arith.constant {n} : index
  %va = pto.make_tensor_view %a, shape = [%m, %k], strides = [%k, %one] : !v
  %vb = pto.make_tensor_view %b, shape = [%k, %n], strides = [%n, %one] : !v
  %vc = pto.make_tensor_view %c, shape = [%m, %n], strides = [%n, %one] : !v
  %wa = pto.partition_view %va, offsets = [%zero, %zero], sizes = [%m, %k] : !v -> !w
  %wb = pto.partition_view %vb, offsets = [%zero, %zero], sizes = [%k, %n] : !v -> !w
  %wc = pto.partition_view %vc, offsets = [%zero, %zero], sizes = [%m, %n] : !v -> !w
  %ta = pto.alloc_tile : !a
  %tb = pto.alloc_tile : !b
  %left = pto.alloc_tile : !l
  %right = pto.alloc_tile : !r
  %sum = pto.alloc_tile : !c
  pto.tload ins(%wa : !w) outs(%ta : !a)
  pto.tload ins(%wb : !w) outs(%tb : !b)
  pto.tmov ins(%ta : !a) outs(%left : !l)
  pto.tmov ins(%tb : !b) outs(%right : !r)
  pto.tmatmul ins(%left, %right : !l, !r) outs(%sum : !c)
  pto.tstore ins(%sum : !c) outs(%wc : !w)
  return
}}
"""


def main() -> None:
    for m, k, n in (128, 64, 256), (128, 256, 64):
        a, b, c = (aligned(np.random.default_rng(0).random(shape, np.float32)) for shape in ((m, k), (k, n), (m, n)))
        kernel = ptoc.compile(_KERNEL.format(m=m, k=k, n=n), "cpu")
        calls = {"ptoc": partial(kernel, a, b, c, blocks=1), "NumPy": partial(np.matmul, a, b, out=c)}
        calls["ptoc"]()
        np.testing.assert_allclose(c, a.astype(np.float64) @ b, rtol=1e-5)
        times = best_times(calls, rounds=100)
        both = ", ".join(f"{name} {duration(seconds)}" for name, seconds in times.items())
        print(f"m = {m}, k = {k}, n = {n}: {both}: {times['NumPy'] / times['ptoc']:.2f}x, where the goal is 0.5x")


if __name__ == "__main__":
    main()
