"""Tile functions whose handles take every route that an emitter has to spell: each is `@k(%x, %y, %n)` on f32."""

from support.tile_text import function

ELEMENTS = 1024
_WHOLE, _OPEN, _NARROW = "!T<8x32xf32>", "!T<8x32xf32, valid=?x?>", "!T<8x16xf32>"
_VIEW, _WINDOW = "!pto.tensor_view<?x?x?xf32>", "!pto.partition_tensor_view<?x?x?xf32>"

_BODIES = {
    "operands with different pitches": f"""
      %a = pto.alloc_tile : {_WHOLE}
      %b = pto.alloc_tile : {_NARROW}
      load %a, %x
      load %b, %x at %c7
      %right = pto.subview %a[%c0, %c16] sizes [8, 16] : {_WHOLE} -> {_NARROW}
      tsub %right, %b -> %b
      store %b, %y""",
    "a copy that ends within a block": f"""
      %a = pto.alloc_tile : {_WHOLE}
      %b = pto.alloc_tile : {_WHOLE}
      load %a, %x
      load %b, %x at %c300
      %from = pto.subview %a[%c0, %c0] sizes [8, 32] valid [%n, %c11] : {_WHOLE} -> !T<8x32xf32, valid=?x11>
      %to = pto.subview %b[%c0, %c0] sizes [8, 32] valid [%n, %c11] : {_WHOLE} -> !T<8x32xf32, valid=?x11>
      tmov %from -> %to
      store %b, %y""",
    "a source that is larger than the region": f"""
      %a = pto.alloc_tile valid_row = %c8 valid_col = %c32 : {_OPEN}
      %row = pto.alloc_tile : !T<1x32xf32>
      %d = pto.alloc_tile valid_row = %n valid_col = %c32 : {_OPEN}
      load %a, %x
      load %row, %x at %c500
      tcolexpandsub %a, %row -> %d
      store %d, %y""",
    "a valid shape that changes behind another holder": f"""
      %a = pto.alloc_tile valid_row = %c8 valid_col = %c32 : {_OPEN}
      %b = pto.alloc_tile valid_row = %c8 valid_col = %c32 : {_OPEN}
      load %a, %x
      load %b, %x at %c9
      %small = arith.cmpi slt, %n, %c4 : index
      %chosen = arith.select %small, %a, %b : {_OPEN}
      pto.set_validshape %chosen, %n, %c5 : {_OPEN}
      store %a, %y
      store %b, %y at %c256""",
    "tiles that swap in a loop": f"""
      %a = pto.alloc_tile : {_WHOLE}
      %b = pto.alloc_tile : {_WHOLE}
      load %a, %x
      load %b, %x at %c256
      // %p: {_WHOLE}
      // %q: {_WHOLE}
      // %last: {_WHOLE}
      %last, %other = scf.for %i = %c0 to %n step %c1 iter_args(%p = %a, %q = %b) -> ({_WHOLE}, {_WHOLE}) {{
        tsub %p, %q -> %q
        scf.yield %q, %p : {_WHOLE}, {_WHOLE}
      }}
      store %last, %y""",
    "a view out of a branch": f"""
      %first = pto.make_tensor_view %x, shape = [%c2, %c8, %c32], strides = [%c256, %c32, %c1] : {_VIEW}
      %second = pto.make_tensor_view %x, shape = [%c2, %c8, %c40], strides = [%c400, %c48, %c1] : {_VIEW}
      %small = arith.cmpi slt, %n, %c4 : index
      %view = scf.if %small -> ({_VIEW}) {{
        scf.yield %first : {_VIEW}
      }} else {{
        scf.yield %second : {_VIEW}
      }}
      %w = pto.partition_view %view, offsets = [%c1, %c0, %c0], sizes = [%c1, %c8, %c32] : {_VIEW} -> {_WINDOW}
      %a = pto.alloc_tile : {_WHOLE}
      pto.tload ins(%w : {_WINDOW}) outs(%a : {_WHOLE})
      %width = pto.get_tensor_view_dim %view, %c2 : {_VIEW} -> index
      store %a, %y at %width""",
    "a block for each row": f"""
      %a = pto.alloc_tile : {_WHOLE}
      %blocks = pto.alloc_tile : !T<8x8xf32>
      load %a, %x
      load %blocks, %x at %c256
      trowexpandsub %a, %blocks -> %a
      store %a, %y""",
    "columns that end within a block": f"""
      %a = pto.alloc_tile : {_WHOLE}
      %b = pto.alloc_tile : {_WHOLE}
      load %a, %x
      load %b, %x at %c300
      %width = arith.addi %n, %c8 : index
      %from = pto.subview %a[%c0, %c0] sizes [8, 32] valid [%c8, %width] : {_WHOLE} -> !T<8x32xf32, valid=8x?>
      %sums = pto.subview %b[%c0, %c0] sizes [1, 32] valid [%c1, %width] : {_WHOLE} -> !T<1x32xf32, valid=1x?>
      %rest = pto.subview %b[%c2, %c0] sizes [5, 32] valid [%c5, %width] : {_WHOLE} -> !T<5x32xf32, valid=5x?>
      tcolsum %from -> %sums
      tcolexpand %sums -> %rest
      store %b, %y""",
    "a sum of no rows": f"""
      %a = pto.alloc_tile valid_row = %n valid_col = %c32 : {_OPEN}
      %sums = pto.alloc_tile : !T<1x32xf32>
      load %a, %x
      tcolsum %a -> %sums
      store %sums, %y""",
    "a store that adds": f"""
      %a = pto.alloc_tile : {_WHOLE}
      load %a, %x
      store %a, %y at %n atomic""",
}

PROGRAMS = {name: function("%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %n: index", body) for name, body in _BODIES.items()}
