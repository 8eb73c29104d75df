builtin.module attributes {pto.target_arch = "a5", pto.programs = [{name = "doubled", parameters = [["x", memref<40xbf16>, 1 : i64, 0 : i64], ["out", memref<10xbf16>, 0 : i64, 1 : i64]], stages = ["doubled"], workspaces = [[bf16, 10 : i64]], in_place = [], blocks = 1 : i64}], pto.scheduled} {
  func.func @doubled(%x: !pto.ptr<bf16>, %out: !pto.ptr<bf16>, %workspace: !pto.ptr<bf16>) attributes {pto.entry} {
    %0 = arith.constant 256 : i64
    %1 = arith.constant 128 : i64
    %c128 = arith.constant 128 : index
    %c32 = arith.constant 32 : index
    %2 = arith.constant 288 : i64
    %3 = arith.constant 192 : i64
    %c64 = arith.constant 64 : index
    %c1 = arith.constant 1 : index
    %4 = arith.constant 5.000000e-01 : f32
    %c0 = arith.constant 0 : index
    %c3 = arith.constant 3 : index
    %c2 = arith.constant 2 : index
    %c4 = arith.constant 4 : index
    %c10 = arith.constant 10 : index
    %c0_1 = arith.constant 0 : index
    %c1_1 = arith.constant 1 : index
    %5 = pto.get_block_idx
    %block = arith.index_cast %5 : i64 to index
    %6 = arith.cmpi eq, %block, %c0_1 : index
    scf.if %6 {
      pto.set_flag[<PIPE_V>, <PIPE_MTE2>, <EVENT_ID0>]
      pto.set_flag[<PIPE_V>, <PIPE_MTE2>, <EVENT_ID1>]
      pto.set_flag[<PIPE_MTE3>, <PIPE_V>, <EVENT_ID0>]
      pto.set_flag[<PIPE_MTE3>, <PIPE_V>, <EVENT_ID1>]
      scf.for %tile = %c0_1 to %c10 step %c1_1 {
        %slot = arith.andi %tile, %c1 : index
        %7 = arith.muli %slot, %c64 : index
        %8 = arith.index_cast %7 : index to i64
        %x_tile = pto.alloc_tile addr = %8 : !pto.tile_buf<vec, 2x16xbf16, valid=2x1>
        %9 = arith.muli %tile, %c4 : index
        %offset = arith.addi %9, %c1_1 : index
        %10 = pto.addptr %x, %offset : !pto.ptr<bf16> -> !pto.ptr<bf16>
        %11 = pto.make_tensor_view %10, shape = [%c2, %c1_1], strides = [%c2, %c1_1] : !pto.tensor_view<?x?xbf16>
        %12 = pto.partition_view %11, offsets = [%c0_1, %c0_1], sizes = [%c2, %c1_1] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<2x1xbf16>
        pto.wait_flag_dyn[<PIPE_V>, <PIPE_MTE2>, %slot]
        pto.tload ins(%12 : !pto.partition_tensor_view<2x1xbf16>) outs(%x_tile : !pto.tile_buf<vec, 2x16xbf16, valid=2x1>)
        pto.set_flag_dyn[<PIPE_MTE2>, <PIPE_V>, %slot]
        %as_f32 = pto.alloc_tile addr = %3 : !pto.tile_buf<vec, 2x8xf32, valid=2x1>
        %x_tile_part = pto.subview %x_tile[%c0, %c0] sizes [2, 8] : !pto.tile_buf<vec, 2x16xbf16, valid=2x1> -> !pto.tile_buf<vec, 2x8xbf16, valid=2x1>
        pto.wait_flag_dyn[<PIPE_MTE2>, <PIPE_V>, %slot]
        pto.tcvt ins(%x_tile_part {rmode = #pto<round_mode NONE>} : !pto.tile_buf<vec, 2x8xbf16, valid=2x1>) outs(%as_f32 : !pto.tile_buf<vec, 2x8xf32, valid=2x1>)
        pto.set_flag_dyn[<PIPE_V>, <PIPE_MTE2>, %slot]
        %sum = pto.alloc_tile addr = %3 : !pto.tile_buf<vec, 2x8xf32, valid=2x1>
        pto.tadd ins(%as_f32, %as_f32 : !pto.tile_buf<vec, 2x8xf32, valid=2x1>, !pto.tile_buf<vec, 2x8xf32, valid=2x1>) outs(%sum : !pto.tile_buf<vec, 2x8xf32, valid=2x1>)
        %sum_1 = pto.alloc_tile addr = %2 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>
        pto.tcolsum ins(%sum : !pto.tile_buf<vec, 2x8xf32, valid=2x1>) outs(%sum_1 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>)
        %quotient = pto.alloc_tile addr = %2 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>
        pto.tmuls ins(%sum_1, %4 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>, f32) outs(%quotient : !pto.tile_buf<vec, 1x8xf32, valid=1x1>)
        %13 = arith.muli %slot, %c32 : index
        %14 = arith.addi %c128, %13 : index
        %15 = arith.index_cast %14 : index to i64
        %workspace_tile = pto.alloc_tile addr = %15 : !pto.tile_buf<vec, 1x16xbf16, valid=1x1>
        %workspace_tile_part = pto.subview %workspace_tile[%c0, %c0] sizes [1, 8] : !pto.tile_buf<vec, 1x16xbf16, valid=1x1> -> !pto.tile_buf<vec, 1x8xbf16, valid=1x1>
        pto.wait_flag_dyn[<PIPE_MTE3>, <PIPE_V>, %slot]
        pto.tcvt ins(%quotient {rmode = #pto<round_mode RINT>} : !pto.tile_buf<vec, 1x8xf32, valid=1x1>) outs(%workspace_tile_part : !pto.tile_buf<vec, 1x8xbf16, valid=1x1>)
        pto.set_flag_dyn[<PIPE_V>, <PIPE_MTE3>, %slot]
        %16 = pto.addptr %workspace, %tile : !pto.ptr<bf16> -> !pto.ptr<bf16>
        %17 = pto.make_tensor_view %16, shape = [%c1_1, %c1_1], strides = [%c1_1, %c1_1] : !pto.tensor_view<?x?xbf16>
        %18 = pto.partition_view %17, offsets = [%c0_1, %c0_1], sizes = [%c1_1, %c1_1] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<1x1xbf16>
        pto.wait_flag_dyn[<PIPE_V>, <PIPE_MTE3>, %slot]
        pto.tstore ins(%workspace_tile : !pto.tile_buf<vec, 1x16xbf16, valid=1x1>) outs(%18 : !pto.partition_tensor_view<1x1xbf16>)
        pto.set_flag_dyn[<PIPE_MTE3>, <PIPE_V>, %slot]
      } {pto.independent}
      pto.wait_flag[<PIPE_V>, <PIPE_MTE2>, <EVENT_ID0>]
      pto.wait_flag[<PIPE_V>, <PIPE_MTE2>, <EVENT_ID1>]
      pto.wait_flag[<PIPE_MTE3>, <PIPE_V>, <EVENT_ID0>]
      pto.wait_flag[<PIPE_MTE3>, <PIPE_V>, <EVENT_ID1>]
      pto.barrier <PIPE_ALL>
      pto.set_flag[<PIPE_MTE3>, <PIPE_MTE2>, <EVENT_ID0>]
      scf.for %iteration = %c0_1 to %c3 step %c1_1 {
        %slot_1 = arith.andi %iteration, %c1 : index
        %19 = arith.muli %slot_1, %c32 : index
        %20 = arith.index_cast %19 : index to i64
        %workspace_tile_1 = pto.alloc_tile addr = %20 : !pto.tile_buf<vec, 1x16xbf16, valid=1x10>
        %21 = pto.make_tensor_view %workspace, shape = [%c1_1, %c10], strides = [%c10, %c1_1] : !pto.tensor_view<?x?xbf16>
        %22 = pto.partition_view %21, offsets = [%c0_1, %c0_1], sizes = [%c1_1, %c10] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<1x10xbf16>
        pto.wait_flag[<PIPE_MTE3>, <PIPE_MTE2>, <EVENT_ID0>]
        pto.tload ins(%22 : !pto.partition_tensor_view<1x10xbf16>) outs(%workspace_tile_1 : !pto.tile_buf<vec, 1x16xbf16, valid=1x10>)
        pto.set_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID0>]
        %as_f32_1 = pto.alloc_tile addr = %1 : !pto.tile_buf<vec, 1x16xf32, valid=1x10>
        pto.wait_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID0>]
        pto.tcvt ins(%workspace_tile_1 {rmode = #pto<round_mode NONE>} : !pto.tile_buf<vec, 1x16xbf16, valid=1x10>) outs(%as_f32_1 : !pto.tile_buf<vec, 1x16xf32, valid=1x10>)
        %sum_2 = pto.alloc_tile addr = %1 : !pto.tile_buf<vec, 1x16xf32, valid=1x10>
        pto.tadd ins(%as_f32_1, %as_f32_1 : !pto.tile_buf<vec, 1x16xf32, valid=1x10>, !pto.tile_buf<vec, 1x16xf32, valid=1x10>) outs(%sum_2 : !pto.tile_buf<vec, 1x16xf32, valid=1x10>)
        %23 = arith.muli %slot_1, %c32 : index
        %24 = arith.addi %c64, %23 : index
        %25 = arith.index_cast %24 : index to i64
        %total = pto.alloc_tile addr = %25 : !pto.tile_buf<vec, 1x16xbf16, valid=1x10>
        pto.tcvt ins(%sum_2 {rmode = #pto<round_mode RINT>} : !pto.tile_buf<vec, 1x16xf32, valid=1x10>) outs(%total : !pto.tile_buf<vec, 1x16xbf16, valid=1x10>)
        pto.set_flag[<PIPE_V>, <PIPE_MTE3>, <EVENT_ID0>]
        %26 = pto.make_tensor_view %workspace, shape = [%c1_1, %c10], strides = [%c10, %c1_1] : !pto.tensor_view<?x?xbf16>
        %27 = pto.partition_view %26, offsets = [%c0_1, %c0_1], sizes = [%c1_1, %c10] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<1x10xbf16>
        pto.wait_flag[<PIPE_V>, <PIPE_MTE3>, <EVENT_ID0>]
        pto.tstore ins(%total : !pto.tile_buf<vec, 1x16xbf16, valid=1x10>) outs(%27 : !pto.partition_tensor_view<1x10xbf16>)
        pto.set_flag[<PIPE_MTE3>, <PIPE_MTE2>, <EVENT_ID0>]
      }
      pto.wait_flag[<PIPE_MTE3>, <PIPE_MTE2>, <EVENT_ID0>]
      %workspace_tile_2 = pto.alloc_tile addr = %0 : !pto.tile_buf<vec, 1x16xbf16, valid=1x10>
      %28 = pto.make_tensor_view %workspace, shape = [%c1_1, %c10], strides = [%c10, %c1_1] : !pto.tensor_view<?x?xbf16>
      %29 = pto.partition_view %28, offsets = [%c0_1, %c0_1], sizes = [%c1_1, %c10] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<1x10xbf16>
      pto.tload ins(%29 : !pto.partition_tensor_view<1x10xbf16>) outs(%workspace_tile_2 : !pto.tile_buf<vec, 1x16xbf16, valid=1x10>)
      pto.set_flag[<PIPE_MTE2>, <PIPE_MTE3>, <EVENT_ID0>]
      %30 = pto.make_tensor_view %out, shape = [%c1_1, %c10], strides = [%c10, %c1_1] : !pto.tensor_view<?x?xbf16>
      %31 = pto.partition_view %30, offsets = [%c0_1, %c0_1], sizes = [%c1_1, %c10] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<1x10xbf16>
      pto.wait_flag[<PIPE_MTE2>, <PIPE_MTE3>, <EVENT_ID0>]
      pto.tstore ins(%workspace_tile_2 : !pto.tile_buf<vec, 1x16xbf16, valid=1x10>) outs(%31 : !pto.partition_tensor_view<1x10xbf16>)
    }
    func.return
  }
}
