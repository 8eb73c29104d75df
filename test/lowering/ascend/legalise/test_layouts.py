"""Operands that the vector pipe cannot take as they are: unaligned, column-major, or scalars of another type."""

import numpy as np

from support.chips import on_both_archs, on_both_models, portable
from support.tile_text import function

PARAMETERS = "%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %n: index"
SQUARE = "!T<16x16xf32>"
X = np.arange(256, dtype=np.float32).reshape(16, 16)


def results(arch, body, *scalars, parameters=PARAMETERS):
    text = portable(function(parameters, f"%t = pto.alloc_tile addr = %a0 : {SQUARE}\nload %t, %x\n{body}"))
    for kernel in on_both_models([text], arch)[0]:
        for scalar in scalars:
            y = np.zeros_like(X)
            kernel(X, y, scalar)
            yield scalar, y


@on_both_archs
def test_windows_at_any_column(arch):
    part = "!T<3x5xf32>"
    body = f"""
      %a = pto.subview %t[%c1, %n] sizes [3, 5] : {SQUARE} -> {part}
      %b = pto.subview %t[%c2, %c3] sizes [3, 5] : {SQUARE} -> {part}
      tmul %a, %b -> %a
      store %t, %y"""
    for column, y in results(arch, body, 0, 2, 8, 11):
        expected = X.copy()
        expected[1:4, column : column + 5] *= X[2:5, 3:8]
        np.testing.assert_array_equal(y, expected)


@on_both_archs
def test_a_move_between_layouts_in_one_place_transposes(arch):
    body = "%d = pto.alloc_tile addr = %a0 : !T<16x16xf32, blayout=col_major>\ntmov %t -> %d\nstore %t, %y"
    for _, y in results(arch, body, 0):
        np.testing.assert_array_equal(y, X.T)


@on_both_archs
def test_a_move_copies_only_where_both_tiles_are_valid(arch):
    body = f"""
      %s = pto.alloc_tile addr = %a0 valid_row = %n valid_col = %n : !T<16x16xf32, valid=?x?>
      %d = pto.alloc_tile addr = %a1024 : {SQUARE}
      tneg %t -> %d
      tmov %s -> %d
      store %d, %y"""
    for size, y in results(arch, body, 0, 3, 16):
        expected = -X
        expected[:size, :size] = X[:size, :size]
        np.testing.assert_array_equal(y, expected)


@on_both_archs
def test_extracting_onto_the_source(arch):
    body = "%d = pto.alloc_tile addr = %a64 : !T<4x8xf32>\ntextract %t, %c1, %n -> %d\nstore %d, %y"
    for column, y in results(arch, body, 0, 3, 8):
        np.testing.assert_array_equal(y.flat[:32], X[1:5, column : column + 8].flat)


@on_both_archs
def test_padding_in_place_and_into_another_tile(arch):
    for address in 0, 1024:
        body = f"""
          %s = pto.alloc_tile addr = %a0 valid_row = %n valid_col = %n : !T<16x16xf32, valid=?x?>
          %d = pto.alloc_tile addr = %a{address} : !T<16x16xf32, pad=3>
          tfillpad %s -> %d
          store %d, %y"""
        for size, y in results(arch, body, 0, 3, 8, 13, 16):
            expected = np.full_like(X, -np.inf)
            expected[:size, :size] = X[:size, :size]
            np.testing.assert_array_equal(y, expected)


@on_both_archs
def test_scalars_are_converted_to_the_element_type(arch):
    for type, value in ("index", -3), ("ui8", 200), ("si16", -7), ("f16", 0.5):
        parameters = PARAMETERS.replace("index", type)
        for _, y in results(arch, "tmuls %t, %n -> %t\nstore %t, %y", value, parameters=parameters):
            np.testing.assert_array_equal(y, X * value)
