builtin.module attributes {pto.target_arch = "a5", pto.programs = [{name = "selected", parameters = [["x", memref<3x40xbf16>, 1 : i64, 0 : i64], ["y", memref<40xbf16>, 1 : i64, 0 : i64], ["out", memref<3x40xi16>, 0 : i64, 1 : i64]], stages = ["selected"], workspaces = [], in_place = [[2 : i64, 0 : i64]], blocks = 1 : i64}], pto.scheduled} {
  func.func @selected(%x: !pto.ptr<bf16>, %y: !pto.ptr<bf16>, %out: !pto.ptr<i16>) attributes {pto.entry} {
    %0 = arith.constant 960 : i64
    %1 = arith.constant 2112 : i64
    %2 = arith.constant 480 : i64
    %3 = arith.constant 1728 : i64
    %4 = arith.constant 2016 : i64
    %5 = arith.constant 576 : i64
    %6 = arith.constant 1344 : i64
    %7 = arith.constant 1152 : i64
    %8 = arith.constant 0 : i64
    %9 = arith.constant 2208 : i64
    %10 = arith.constant 1440 : i64
    %11 = arith.constant 16 : i32
    %12 = arith.constant -2.14748365e+09 : f32
    %13 = arith.constant 2.14748365e+09 : f32
    %14 = arith.constant 4.2949673e+09 : f32
    %15 = arith.constant 2.32830644e-10 : f32
    %16 = arith.constant 0.000000e+00 : f32
    %17 = arith.constant 3.6028797e+16 : f32
    %c0 = arith.constant 0 : index
    %18 = arith.constant 5.000000e-01 : f32
    %c40 = arith.constant 40 : index
    %c3 = arith.constant 3 : index
    %c0_1 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %19 = pto.get_block_idx
    %block = arith.index_cast %19 : i64 to index
    %20 = arith.cmpi eq, %block, %c0_1 : index
    scf.if %20 {
      %x_tile = pto.alloc_tile addr = %10 : !pto.tile_buf<vec, 3x48xbf16, valid=3x40>
      %21 = pto.make_tensor_view %x, shape = [%c3, %c40], strides = [%c40, %c1] : !pto.tensor_view<?x?xbf16>
      %22 = pto.partition_view %21, offsets = [%c0_1, %c0_1], sizes = [%c3, %c40] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<3x40xbf16>
      pto.tload ins(%22 : !pto.partition_tensor_view<3x40xbf16>) outs(%x_tile : !pto.tile_buf<vec, 3x48xbf16, valid=3x40>)
      %y_tile = pto.alloc_tile addr = %9 : !pto.tile_buf<vec, 1x48xbf16, valid=1x40>
      %23 = pto.make_tensor_view %y, shape = [%c1, %c40], strides = [%c40, %c1] : !pto.tensor_view<?x?xbf16>
      %24 = pto.partition_view %23, offsets = [%c0_1, %c0_1], sizes = [%c1, %c40] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<1x40xbf16>
      pto.tload ins(%24 : !pto.partition_tensor_view<1x40xbf16>) outs(%y_tile : !pto.tile_buf<vec, 1x48xbf16, valid=1x40>)
      pto.set_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID0>]
      %as_f32 = pto.alloc_tile addr = %8 : !pto.tile_buf<vec, 3x48xf32, valid=3x40>
      pto.wait_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID0>]
      pto.tcvt ins(%x_tile {rmode = #pto<round_mode NONE>} : !pto.tile_buf<vec, 3x48xbf16, valid=3x40>) outs(%as_f32 : !pto.tile_buf<vec, 3x48xf32, valid=3x40>)
      %as_f32_1 = pto.alloc_tile addr = %7 : !pto.tile_buf<vec, 1x48xf32, valid=1x40>
      pto.tcvt ins(%y_tile {rmode = #pto<round_mode NONE>} : !pto.tile_buf<vec, 1x48xbf16, valid=1x40>) outs(%as_f32_1 : !pto.tile_buf<vec, 1x48xf32, valid=1x40>)
      %mask = pto.alloc_tile addr = %6 : !pto.tile_buf<vec, 3x32xui8, valid=3x5>
      %tmp = pto.alloc_tile addr = %5 : !pto.tile_buf<vec, 3x40xf32>
      pto.tcolexpand ins(%as_f32_1 : !pto.tile_buf<vec, 1x48xf32, valid=1x40>) outs(%tmp : !pto.tile_buf<vec, 3x40xf32>)
      %mask_1 = pto.alloc_tile addr = %4 : !pto.tile_buf<vec, 3x64xui8, valid=3x5>
      %as_f32_part = pto.subview %as_f32[%c0, %c0] sizes [3, 40] : !pto.tile_buf<vec, 3x48xf32, valid=3x40> -> !pto.tile_buf<vec, 3x40xf32>
      %mask_part = pto.subview %mask_1[%c0, %c0] sizes [3, 40] : !pto.tile_buf<vec, 3x64xui8, valid=3x5> -> !pto.tile_buf<vec, 3x40xui8, valid=3x5>
      pto.tcmp ins(%as_f32_part, %tmp {cmpMode = #pto<cmp gt>} : !pto.tile_buf<vec, 3x40xf32>, !pto.tile_buf<vec, 3x40xf32>) outs(%mask_part : !pto.tile_buf<vec, 3x40xui8, valid=3x5>)
      %mask_as_ui16 = pto.treshape %mask_1 : !pto.tile_buf<vec, 3x64xui8, valid=3x5> -> !pto.tile_buf<vec, 3x32xui16, valid=3x3>
      %mask_as_ui16_1 = pto.treshape %mask : !pto.tile_buf<vec, 3x32xui8, valid=3x5> -> !pto.tile_buf<vec, 3x16xui16, valid=3x3>
      pto.tor ins(%mask_as_ui16, %mask_as_ui16 : !pto.tile_buf<vec, 3x32xui16, valid=3x3>, !pto.tile_buf<vec, 3x32xui16, valid=3x3>) outs(%mask_as_ui16_1 : !pto.tile_buf<vec, 3x16xui16, valid=3x3>)
      %product = pto.alloc_tile addr = %8 : !pto.tile_buf<vec, 3x48xf32, valid=3x40>
      pto.tcolexpandmul ins(%as_f32, %as_f32_1 : !pto.tile_buf<vec, 3x48xf32, valid=3x40>, !pto.tile_buf<vec, 1x48xf32, valid=1x40>) outs(%product : !pto.tile_buf<vec, 3x48xf32, valid=3x40>)
      %abs_tile = pto.alloc_tile addr = %7 : !pto.tile_buf<vec, 1x48xf32, valid=1x40>
      pto.tabs ins(%as_f32_1 : !pto.tile_buf<vec, 1x48xf32, valid=1x40>) outs(%abs_tile : !pto.tile_buf<vec, 1x48xf32, valid=1x40>)
      %where_tile = pto.alloc_tile addr = %5 : !pto.tile_buf<vec, 3x48xf32, valid=3x40>
      pto.tcolexpand ins(%abs_tile : !pto.tile_buf<vec, 1x48xf32, valid=1x40>) outs(%where_tile : !pto.tile_buf<vec, 3x48xf32, valid=3x40>)
      %tmp_1 = pto.alloc_tile addr = %7 : !pto.tile_buf<vec, 1x8xui32>
      pto.tsel ins(%mask, %product, %where_tile, %tmp_1 : !pto.tile_buf<vec, 3x32xui8, valid=3x5>, !pto.tile_buf<vec, 3x48xf32, valid=3x40>, !pto.tile_buf<vec, 3x48xf32, valid=3x40>, !pto.tile_buf<vec, 1x8xui32>) outs(%where_tile : !pto.tile_buf<vec, 3x48xf32, valid=3x40>)
      %sum = pto.alloc_tile addr = %5 : !pto.tile_buf<vec, 3x48xf32, valid=3x40>
      pto.tadds ins(%where_tile, %18 : !pto.tile_buf<vec, 3x48xf32, valid=3x40>, f32) outs(%sum : !pto.tile_buf<vec, 3x48xf32, valid=3x40>)
      %as_bf16 = pto.alloc_tile addr = %7 : !pto.tile_buf<vec, 3x48xbf16, valid=3x40>
      pto.tcvt ins(%sum {rmode = #pto<round_mode RINT>} : !pto.tile_buf<vec, 3x48xf32, valid=3x40>) outs(%as_bf16 : !pto.tile_buf<vec, 3x48xbf16, valid=3x40>)
      %out_tile = pto.alloc_tile addr = %3 : !pto.tile_buf<vec, 3x48xi16, valid=3x40>
      %tmp_2 = pto.alloc_tile addr = %8 : !pto.tile_buf<vec, 3x40xf32>
      %as_bf16_part = pto.subview %as_bf16[%c0, %c0] sizes [3, 40] : !pto.tile_buf<vec, 3x48xbf16, valid=3x40> -> !pto.tile_buf<vec, 3x40xbf16>
      pto.tcvt ins(%as_bf16_part {rmode = #pto<round_mode NONE>} : !pto.tile_buf<vec, 3x40xbf16>) outs(%tmp_2 : !pto.tile_buf<vec, 3x40xf32>)
      %tmp_3 = pto.alloc_tile addr = %2 : !pto.tile_buf<vec, 3x40xf32>
      pto.tabs ins(%tmp_2 : !pto.tile_buf<vec, 3x40xf32>) outs(%tmp_3 : !pto.tile_buf<vec, 3x40xf32>)
      %mask_2 = pto.alloc_tile addr = %4 : !pto.tile_buf<vec, 3x32xui8, valid=3x5>
      pto.tcmps ins(%tmp_3, %17 {cmpMode = #pto<cmp lt>} : !pto.tile_buf<vec, 3x40xf32>, f32) outs(%mask_2 : !pto.tile_buf<vec, 3x32xui8, valid=3x5>)
      %tmp_4 = pto.alloc_tile addr = %1 : !pto.tile_buf<vec, 1x8xf32>
      pto.tsels ins(%mask_2, %tmp_2, %tmp_4, %16 : !pto.tile_buf<vec, 3x32xui8, valid=3x5>, !pto.tile_buf<vec, 3x40xf32>, !pto.tile_buf<vec, 1x8xf32>, f32) outs(%tmp_2 : !pto.tile_buf<vec, 3x40xf32>)
      pto.tmuls ins(%tmp_2, %15 : !pto.tile_buf<vec, 3x40xf32>, f32) outs(%tmp_3 : !pto.tile_buf<vec, 3x40xf32>)
      %tmp_5 = pto.alloc_tile addr = %0 : !pto.tile_buf<vec, 3x40xi32>
      pto.tcvt ins(%tmp_3 {rmode = #pto<round_mode RINT>, satmode = #pto<saturation_mode ON>} : !pto.tile_buf<vec, 3x40xf32>) outs(%tmp_5 : !pto.tile_buf<vec, 3x40xi32>)
      pto.tcvt ins(%tmp_5 {rmode = #pto<round_mode RINT>} : !pto.tile_buf<vec, 3x40xi32>) outs(%tmp_3 : !pto.tile_buf<vec, 3x40xf32>)
      pto.tmuls ins(%tmp_3, %14 : !pto.tile_buf<vec, 3x40xf32>, f32) outs(%tmp_3 : !pto.tile_buf<vec, 3x40xf32>)
      pto.tsub ins(%tmp_2, %tmp_3 : !pto.tile_buf<vec, 3x40xf32>, !pto.tile_buf<vec, 3x40xf32>) outs(%tmp_2 : !pto.tile_buf<vec, 3x40xf32>)
      pto.tcmps ins(%tmp_2, %13 {cmpMode = #pto<cmp lt>} : !pto.tile_buf<vec, 3x40xf32>, f32) outs(%mask_2 : !pto.tile_buf<vec, 3x32xui8, valid=3x5>)
      pto.tsels ins(%mask_2, %tmp_2, %tmp_4, %12 : !pto.tile_buf<vec, 3x32xui8, valid=3x5>, !pto.tile_buf<vec, 3x40xf32>, !pto.tile_buf<vec, 1x8xf32>, f32) outs(%tmp_2 : !pto.tile_buf<vec, 3x40xf32>)
      pto.tcvt ins(%tmp_2 {rmode = #pto<round_mode FLOOR>, satmode = #pto<saturation_mode ON>} : !pto.tile_buf<vec, 3x40xf32>) outs(%tmp_5 : !pto.tile_buf<vec, 3x40xi32>)
      %tmp_as_ui32 = pto.treshape %tmp_5 : !pto.tile_buf<vec, 3x40xi32> -> !pto.tile_buf<vec, 3x40xui32>
      pto.tshls ins(%tmp_as_ui32, %11 : !pto.tile_buf<vec, 3x40xui32>, i32) outs(%tmp_as_ui32 : !pto.tile_buf<vec, 3x40xui32>)
      pto.tshrs ins(%tmp_5, %11 : !pto.tile_buf<vec, 3x40xi32>, i32) outs(%tmp_5 : !pto.tile_buf<vec, 3x40xi32>)
      %out_tile_part = pto.subview %out_tile[%c0, %c0] sizes [3, 40] : !pto.tile_buf<vec, 3x48xi16, valid=3x40> -> !pto.tile_buf<vec, 3x40xi16>
      pto.tcvt ins(%tmp_5 {rmode = #pto<round_mode NONE>, satmode = #pto<saturation_mode ON>} : !pto.tile_buf<vec, 3x40xi32>) outs(%out_tile_part : !pto.tile_buf<vec, 3x40xi16>)
      pto.set_flag[<PIPE_V>, <PIPE_MTE3>, <EVENT_ID0>]
      %25 = pto.make_tensor_view %out, shape = [%c3, %c40], strides = [%c40, %c1] : !pto.tensor_view<?x?xi16>
      %26 = pto.partition_view %25, offsets = [%c0_1, %c0_1], sizes = [%c3, %c40] : !pto.tensor_view<?x?xi16> -> !pto.partition_tensor_view<3x40xi16>
      pto.wait_flag[<PIPE_V>, <PIPE_MTE3>, <EVENT_ID0>]
      pto.tstore ins(%out_tile : !pto.tile_buf<vec, 3x48xi16, valid=3x40>) outs(%26 : !pto.partition_tensor_view<3x40xi16>)
    }
    func.return
  }
}
