builtin.module attributes {pto.target_arch = "a3", pto.programs = [{name = "selected", parameters = [["x", memref<3x40xbf16>, 1 : i64, 0 : i64], ["y", memref<40xbf16>, 1 : i64, 0 : i64], ["out", memref<3x40xi16>, 0 : i64, 1 : i64]], stages = ["selected"], workspaces = [], in_place = [[2 : i64, 0 : i64]], blocks = 1 : i64}], pto.portable} {
  func.func @selected(%x: !pto.ptr<bf16>, %y: !pto.ptr<bf16>, %out: !pto.ptr<i16>) attributes {pto.entry} {
    %0 = arith.constant 5.000000e-01 : f32
    %c40 = arith.constant 40 : index
    %c3 = arith.constant 3 : index
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %1 = pto.get_block_idx
    %block = arith.index_cast %1 : i64 to index
    %next_block = arith.addi %block, %c1 : index
    %2 = arith.cmpi eq, %block, %c0 : index
    scf.if %2 {
      %x_tile = pto.alloc_tile : !pto.tile_buf<vec, 3x48xbf16, valid=3x40>
      %3 = pto.make_tensor_view %x, shape = [%c3, %c40], strides = [%c40, %c1] : !pto.tensor_view<?x?xbf16>
      %4 = pto.partition_view %3, offsets = [%c0, %c0], sizes = [%c3, %c40] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<3x40xbf16>
      pto.tload ins(%4 : !pto.partition_tensor_view<3x40xbf16>) outs(%x_tile : !pto.tile_buf<vec, 3x48xbf16, valid=3x40>)
      %y_tile = pto.alloc_tile : !pto.tile_buf<vec, 1x48xbf16, valid=1x40>
      %5 = pto.make_tensor_view %y, shape = [%c1, %c40], strides = [%c40, %c1] : !pto.tensor_view<?x?xbf16>
      %6 = pto.partition_view %5, offsets = [%c0, %c0], sizes = [%c1, %c40] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<1x40xbf16>
      pto.tload ins(%6 : !pto.partition_tensor_view<1x40xbf16>) outs(%y_tile : !pto.tile_buf<vec, 1x48xbf16, valid=1x40>)
      %as_f32 = pto.alloc_tile : !pto.tile_buf<vec, 3x48xf32, valid=3x40>
      pto.tcvt ins(%x_tile {rmode = #pto<round_mode NONE>} : !pto.tile_buf<vec, 3x48xbf16, valid=3x40>) outs(%as_f32 : !pto.tile_buf<vec, 3x48xf32, valid=3x40>)
      %as_f32_1 = pto.alloc_tile : !pto.tile_buf<vec, 1x48xf32, valid=1x40>
      pto.tcvt ins(%y_tile {rmode = #pto<round_mode NONE>} : !pto.tile_buf<vec, 1x48xbf16, valid=1x40>) outs(%as_f32_1 : !pto.tile_buf<vec, 1x48xf32, valid=1x40>)
      %mask = pto.alloc_tile : !pto.tile_buf<vec, 3x32xui8, valid=3x5>
      pto.tapply gt ins(%as_f32, %as_f32_1 : !pto.tile_buf<vec, 3x48xf32, valid=3x40>, !pto.tile_buf<vec, 1x48xf32, valid=1x40>) outs(%mask : !pto.tile_buf<vec, 3x32xui8, valid=3x5>)
      %product = pto.alloc_tile : !pto.tile_buf<vec, 3x48xf32, valid=3x40>
      pto.tcolexpandmul ins(%as_f32, %as_f32_1 : !pto.tile_buf<vec, 3x48xf32, valid=3x40>, !pto.tile_buf<vec, 1x48xf32, valid=1x40>) outs(%product : !pto.tile_buf<vec, 3x48xf32, valid=3x40>)
      %abs_tile = pto.alloc_tile : !pto.tile_buf<vec, 1x48xf32, valid=1x40>
      pto.tabs ins(%as_f32_1 : !pto.tile_buf<vec, 1x48xf32, valid=1x40>) outs(%abs_tile : !pto.tile_buf<vec, 1x48xf32, valid=1x40>)
      %where_tile = pto.alloc_tile : !pto.tile_buf<vec, 3x48xf32, valid=3x40>
      pto.tapply where ins(%mask, %product, %abs_tile : !pto.tile_buf<vec, 3x32xui8, valid=3x5>, !pto.tile_buf<vec, 3x48xf32, valid=3x40>, !pto.tile_buf<vec, 1x48xf32, valid=1x40>) outs(%where_tile : !pto.tile_buf<vec, 3x48xf32, valid=3x40>)
      %sum = pto.alloc_tile : !pto.tile_buf<vec, 3x48xf32, valid=3x40>
      pto.tadds ins(%where_tile, %0 : !pto.tile_buf<vec, 3x48xf32, valid=3x40>, f32) outs(%sum : !pto.tile_buf<vec, 3x48xf32, valid=3x40>)
      %as_bf16 = pto.alloc_tile : !pto.tile_buf<vec, 3x48xbf16, valid=3x40>
      pto.tcvt ins(%sum {rmode = #pto<round_mode NONE>} : !pto.tile_buf<vec, 3x48xf32, valid=3x40>) outs(%as_bf16 : !pto.tile_buf<vec, 3x48xbf16, valid=3x40>)
      %out_tile = pto.alloc_tile : !pto.tile_buf<vec, 3x48xi16, valid=3x40>
      pto.tcvt ins(%as_bf16 {rmode = #pto<round_mode FLOOR>} : !pto.tile_buf<vec, 3x48xbf16, valid=3x40>) outs(%out_tile : !pto.tile_buf<vec, 3x48xi16, valid=3x40>)
      %7 = pto.make_tensor_view %out, shape = [%c3, %c40], strides = [%c40, %c1] : !pto.tensor_view<?x?xi16>
      %8 = pto.partition_view %7, offsets = [%c0, %c0], sizes = [%c3, %c40] : !pto.tensor_view<?x?xi16> -> !pto.partition_tensor_view<3x40xi16>
      pto.tstore ins(%out_tile : !pto.tile_buf<vec, 3x48xi16, valid=3x40>) outs(%8 : !pto.partition_tensor_view<3x40xi16>)
    }
    func.return
  }
}
