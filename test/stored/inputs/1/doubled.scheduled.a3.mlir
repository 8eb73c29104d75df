builtin.module attributes {pto.target_arch = "a3", pto.programs = [{name = "doubled", parameters = [["x", memref<40xbf16>, 1 : i64, 0 : i64], ["out", memref<20xbf16>, 0 : i64, 1 : i64]], stages = ["doubled"], workspaces = [[bf16, 20 : i64]], in_place = [], blocks = 1 : i64}], pto.scheduled} {
  func.func @doubled(%x: !pto.ptr<bf16>, %out: !pto.ptr<bf16>, %workspace: !pto.ptr<bf16>) attributes {pto.entry} {
    %0 = arith.constant 1920 : i64
    %c1408 = arith.constant 1408 : index
    %1 = arith.constant 1536 : i64
    %c1280 = arith.constant 1280 : index
    %c64 = arith.constant 64 : index
    %c1 = arith.constant 1 : index
    %2 = arith.constant 640 : i64
    %3 = arith.constant 1280 : i64
    %4 = arith.constant 0 : i64
    %c0 = arith.constant 0 : index
    %c3 = arith.constant 3 : index
    %c2 = arith.constant 2 : index
    %c20 = arith.constant 20 : index
    %c0_1 = arith.constant 0 : index
    %c1_1 = arith.constant 1 : index
    %5 = pto.get_block_idx
    %block = arith.index_cast %5 : i64 to index
    %6 = arith.cmpi eq, %block, %c0_1 : index
    scf.if %6 {
      %x_tile = pto.alloc_tile addr = %4 : !pto.tile_buf<vec, 20x16xbf16, valid=20x1>
      %7 = pto.addptr %x, %c1_1 : !pto.ptr<bf16> -> !pto.ptr<bf16>
      %8 = pto.make_tensor_view %7, shape = [%c20, %c1_1], strides = [%c2, %c1_1] : !pto.tensor_view<?x?xbf16>
      %9 = pto.partition_view %8, offsets = [%c0_1, %c0_1], sizes = [%c20, %c1_1] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<20x1xbf16>
      pto.tload ins(%9 : !pto.partition_tensor_view<20x1xbf16>) outs(%x_tile : !pto.tile_buf<vec, 20x16xbf16, valid=20x1>)
      pto.set_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID1>]
      %as_f32 = pto.alloc_tile addr = %3 : !pto.tile_buf<vec, 20x8xf32, valid=20x1>
      %x_tile_part = pto.subview %x_tile[%c0, %c0] sizes [20, 8] : !pto.tile_buf<vec, 20x16xbf16, valid=20x1> -> !pto.tile_buf<vec, 20x8xbf16, valid=20x1>
      pto.wait_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID1>]
      pto.tcvt ins(%x_tile_part {rmode = #pto<round_mode NONE>} : !pto.tile_buf<vec, 20x8xbf16, valid=20x1>) outs(%as_f32 : !pto.tile_buf<vec, 20x8xf32, valid=20x1>)
      %sum = pto.alloc_tile addr = %3 : !pto.tile_buf<vec, 20x8xf32, valid=20x1>
      pto.barrier <PIPE_V>
      pto.tadd ins(%as_f32, %as_f32 : !pto.tile_buf<vec, 20x8xf32, valid=20x1>, !pto.tile_buf<vec, 20x8xf32, valid=20x1>) outs(%sum : !pto.tile_buf<vec, 20x8xf32, valid=20x1>)
      %workspace_tile = pto.alloc_tile addr = %2 : !pto.tile_buf<vec, 20x16xbf16, valid=20x1>
      %workspace_tile_part = pto.subview %workspace_tile[%c0, %c0] sizes [20, 8] : !pto.tile_buf<vec, 20x16xbf16, valid=20x1> -> !pto.tile_buf<vec, 20x8xbf16, valid=20x1>
      pto.barrier <PIPE_V>
      pto.tcvt ins(%sum {rmode = #pto<round_mode RINT>} : !pto.tile_buf<vec, 20x8xf32, valid=20x1>) outs(%workspace_tile_part : !pto.tile_buf<vec, 20x8xbf16, valid=20x1>)
      pto.set_flag[<PIPE_V>, <PIPE_MTE3>, <EVENT_ID1>]
      %10 = pto.make_tensor_view %workspace, shape = [%c20, %c1_1], strides = [%c1_1, %c1_1] : !pto.tensor_view<?x?xbf16>
      %11 = pto.partition_view %10, offsets = [%c0_1, %c0_1], sizes = [%c20, %c1_1] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<20x1xbf16>
      pto.wait_flag[<PIPE_V>, <PIPE_MTE3>, <EVENT_ID1>]
      pto.tstore ins(%workspace_tile : !pto.tile_buf<vec, 20x16xbf16, valid=20x1>) outs(%11 : !pto.partition_tensor_view<20x1xbf16>)
      pto.set_flag[<PIPE_MTE3>, <PIPE_MTE2>, <EVENT_ID1>]
      pto.set_flag[<PIPE_MTE3>, <PIPE_MTE2>, <EVENT_ID0>]
      scf.for %iteration = %c0_1 to %c3 step %c1_1 {
        %slot = arith.andi %iteration, %c1 : index
        %12 = arith.muli %slot, %c64 : index
        %13 = arith.addi %c1280, %12 : index
        %14 = arith.index_cast %13 : index to i64
        %workspace_tile_1 = pto.alloc_tile addr = %14 : !pto.tile_buf<vec, 1x32xbf16, valid=1x20>
        %15 = pto.make_tensor_view %workspace, shape = [%c1_1, %c20], strides = [%c20, %c1_1] : !pto.tensor_view<?x?xbf16>
        %16 = pto.partition_view %15, offsets = [%c0_1, %c0_1], sizes = [%c1_1, %c20] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<1x20xbf16>
        pto.wait_flag[<PIPE_MTE3>, <PIPE_MTE2>, <EVENT_ID0>]
        pto.tload ins(%16 : !pto.partition_tensor_view<1x20xbf16>) outs(%workspace_tile_1 : !pto.tile_buf<vec, 1x32xbf16, valid=1x20>)
        pto.set_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID0>]
        %as_f32_1 = pto.alloc_tile addr = %1 : !pto.tile_buf<vec, 1x32xf32, valid=1x20>
        pto.wait_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID0>]
        pto.tcvt ins(%workspace_tile_1 {rmode = #pto<round_mode NONE>} : !pto.tile_buf<vec, 1x32xbf16, valid=1x20>) outs(%as_f32_1 : !pto.tile_buf<vec, 1x32xf32, valid=1x20>)
        %sum_1 = pto.alloc_tile addr = %1 : !pto.tile_buf<vec, 1x32xf32, valid=1x20>
        pto.barrier <PIPE_V>
        pto.tadd ins(%as_f32_1, %as_f32_1 : !pto.tile_buf<vec, 1x32xf32, valid=1x20>, !pto.tile_buf<vec, 1x32xf32, valid=1x20>) outs(%sum_1 : !pto.tile_buf<vec, 1x32xf32, valid=1x20>)
        %17 = arith.muli %slot, %c64 : index
        %18 = arith.addi %c1408, %17 : index
        %19 = arith.index_cast %18 : index to i64
        %total = pto.alloc_tile addr = %19 : !pto.tile_buf<vec, 1x32xbf16, valid=1x20>
        pto.barrier <PIPE_V>
        pto.tcvt ins(%sum_1 {rmode = #pto<round_mode RINT>} : !pto.tile_buf<vec, 1x32xf32, valid=1x20>) outs(%total : !pto.tile_buf<vec, 1x32xbf16, valid=1x20>)
        pto.set_flag[<PIPE_V>, <PIPE_MTE3>, <EVENT_ID0>]
        %20 = pto.make_tensor_view %workspace, shape = [%c1_1, %c20], strides = [%c20, %c1_1] : !pto.tensor_view<?x?xbf16>
        %21 = pto.partition_view %20, offsets = [%c0_1, %c0_1], sizes = [%c1_1, %c20] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<1x20xbf16>
        pto.wait_flag[<PIPE_V>, <PIPE_MTE3>, <EVENT_ID0>]
        pto.tstore ins(%total : !pto.tile_buf<vec, 1x32xbf16, valid=1x20>) outs(%21 : !pto.partition_tensor_view<1x20xbf16>)
        pto.set_flag[<PIPE_MTE3>, <PIPE_MTE2>, <EVENT_ID0>]
      }
      pto.wait_flag[<PIPE_MTE3>, <PIPE_MTE2>, <EVENT_ID0>]
      %workspace_tile_2 = pto.alloc_tile addr = %0 : !pto.tile_buf<vec, 1x32xbf16, valid=1x20>
      %22 = pto.make_tensor_view %workspace, shape = [%c1_1, %c20], strides = [%c20, %c1_1] : !pto.tensor_view<?x?xbf16>
      %23 = pto.partition_view %22, offsets = [%c0_1, %c0_1], sizes = [%c1_1, %c20] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<1x20xbf16>
      pto.wait_flag[<PIPE_MTE3>, <PIPE_MTE2>, <EVENT_ID1>]
      pto.tload ins(%23 : !pto.partition_tensor_view<1x20xbf16>) outs(%workspace_tile_2 : !pto.tile_buf<vec, 1x32xbf16, valid=1x20>)
      pto.set_flag[<PIPE_MTE2>, <PIPE_MTE3>, <EVENT_ID0>]
      %24 = pto.make_tensor_view %out, shape = [%c1_1, %c20], strides = [%c20, %c1_1] : !pto.tensor_view<?x?xbf16>
      %25 = pto.partition_view %24, offsets = [%c0_1, %c0_1], sizes = [%c1_1, %c20] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<1x20xbf16>
      pto.wait_flag[<PIPE_MTE2>, <PIPE_MTE3>, <EVENT_ID0>]
      pto.tstore ins(%workspace_tile_2 : !pto.tile_buf<vec, 1x32xbf16, valid=1x20>) outs(%25 : !pto.partition_tensor_view<1x20xbf16>)
    }
    func.return
  }
}
