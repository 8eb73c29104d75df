"""A tile that a loop carries is not overwritten by the one that the next iteration makes."""

import numpy as np

from support.chips import on_both_archs, on_both_models
from support.tile_text import function

ROW = "!T<1x8xi32>"
PARAMETERS = "%x: !pto.ptr<i32>, %y: !pto.ptr<i32>, %n: index"
X = np.random.default_rng(0).integers(1, 99, (8, 8), np.int32)


def results(arch, body):
    for kernel in on_both_models(
        [function(PARAMETERS, f"%first = pto.alloc_tile : {ROW}\nload %first, %x\n{body}")], arch
    )[0]:
        for count in 1, 2, 3, 8:
            kernel(X, y := np.zeros_like(X), 8 * count)
            yield count, y


@on_both_archs
def test_the_last_two_rows_stay_apart_from_the_next(arch):
    body = f"""
      // %a: {ROW}
      // %b: {ROW}
      %r:2 = scf.for %i = %c8 to %n step %c8 iter_args(%a = %first, %b = %first) -> ({ROW}, {ROW}) {{
        %new = pto.alloc_tile : {ROW}
        %sum = pto.alloc_tile : {ROW}
        load %new, %x at %i
        tadd %a, %b -> %sum
        tsub %sum, %new -> %sum
        store %sum, %y at %i
        scf.yield %b, %new : {ROW}, {ROW}
      }}"""
    for count, y in results(arch, body):
        np.testing.assert_array_equal(
            y[1:count], np.array([X[max(i - 2, 0)] + X[i - 1] - X[i] for i in range(count)])[1:]
        )


@on_both_archs
def test_a_tile_may_be_kept_for_any_number_of_iterations(arch):
    body = f"""
      // %best: {ROW}
      %best = scf.for %i = %c8 to %n step %c8 iter_args(%held = %first) -> ({ROW}) {{
        %new = pto.alloc_tile : {ROW}
        load %new, %x at %i
        %p = pto.tgetval ins(%new, %c0 : {ROW}, index) outs : i32
        %q = pto.tgetval ins(%held, %c0 : {ROW}, index) outs : i32
        %is_better = arith.cmpi sgt, %p, %q : i32
        %kept = arith.select %is_better, %new, %held : {ROW}
        scf.yield %kept : {ROW}
      }}
      store %best, %y"""
    for count, y in results(arch, body):
        np.testing.assert_array_equal(y[0], X[np.argmax(X[:count, 0])])


@on_both_archs
def test_a_window_that_moves_on_in_each_iteration(arch):
    body = f"""
      %all = pto.alloc_tile : !T<8x8xi32>
      load %all, %x
      %top = pto.subview %all[%c0, %c0] sizes [1, 8] : !T<8x8xi32> -> {ROW}
      // %row: {ROW}
      %last = scf.for %i = %c8 to %n step %c8 iter_args(%row = %top) -> ({ROW}) {{
        %next = pto.subview %row[%c1, %c0] sizes [1, 8] : {ROW} -> {ROW}
        tadd %row, %next -> %next
        scf.yield %next : {ROW}
      }}
      store %all, %y"""
    for count, y in results(arch, body):
        np.testing.assert_array_equal(y, [*X[:count].cumsum(0), *X[count:]])
