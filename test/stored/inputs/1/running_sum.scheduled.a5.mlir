builtin.module attributes {pto.target_arch = "a5", pto.programs = [{name = "running_sum", parameters = [["x", memref<?x8xf32>, 1 : i64, 0 : i64], ["out", memref<?x8xf32>, 0 : i64, 1 : i64]], stages = ["running_sum"], workspaces = [[f32, 8 : i64], [f32, 8 : i64]], in_place = [], blocks = 1 : i64}], pto.scheduled} {
  func.func @running_sum(%x: !pto.ptr<f32>, %out: !pto.ptr<f32>, %x_size_i: index, %out_size_i: index, %workspace: !pto.ptr<f32>, %workspace_1: !pto.ptr<f32>) attributes {pto.entry} {
    %c256 = arith.constant 256 : index
    %c192 = arith.constant 192 : index
    %c128 = arith.constant 128 : index
    %c64 = arith.constant 64 : index
    %c32 = arith.constant 32 : index
    %c1 = arith.constant 1 : index
    %0 = arith.constant 320 : i64
    %c4 = arith.constant 4 : index
    %c8 = arith.constant 8 : index
    %1 = arith.constant 0.000000e+00 : f32
    %c0 = arith.constant 0 : index
    %c1_1 = arith.constant 1 : index
    %2 = pto.get_block_idx
    %block = arith.index_cast %2 : i64 to index
    %3 = arith.cmpi eq, %block, %c0 : index
    scf.if %3 {
      %total = pto.alloc_tile addr = %0 : !pto.tile_buf<vec, 1x8xf32>
      pto.texpands ins(%1 : f32) outs(%total : !pto.tile_buf<vec, 1x8xf32>)
      pto.set_flag[<PIPE_V>, <PIPE_MTE3>, <EVENT_ID1>]
      %4 = pto.make_tensor_view %workspace, shape = [%c1_1, %c8], strides = [%c8, %c1_1] : !pto.tensor_view<?x?xf32>
      %5 = pto.partition_view %4, offsets = [%c0, %c0], sizes = [%c1_1, %c8] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x8xf32>
      pto.wait_flag[<PIPE_V>, <PIPE_MTE3>, <EVENT_ID1>]
      pto.tstore ins(%total : !pto.tile_buf<vec, 1x8xf32>) outs(%5 : !pto.partition_tensor_view<1x8xf32>)
      pto.set_flag[<PIPE_MTE3>, <PIPE_MTE2>, <EVENT_ID1>]
      scf.for %iteration = %c0 to %x_size_i step %c1_1 {
        %slot = arith.andi %iteration, %c1 : index
        %6 = arith.remsi %iteration, %c4 : index
        %7 = arith.cmpi eq, %6, %c0 : index
        scf.if %7 {
          %8 = arith.muli %slot, %c32 : index
          %9 = arith.index_cast %8 : index to i64
          %x_tile = pto.alloc_tile addr = %9 : !pto.tile_buf<vec, 1x8xf32>
          %offset = arith.muli %iteration, %c8 : index
          %10 = pto.addptr %x, %offset : !pto.ptr<f32> -> !pto.ptr<f32>
          %11 = pto.make_tensor_view %10, shape = [%c1_1, %c8], strides = [%c8, %c1_1] : !pto.tensor_view<?x?xf32>
          %12 = pto.partition_view %11, offsets = [%c0, %c0], sizes = [%c1_1, %c8] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x8xf32>
          pto.tload ins(%12 : !pto.partition_tensor_view<1x8xf32>) outs(%x_tile : !pto.tile_buf<vec, 1x8xf32>)
          pto.set_flag[<PIPE_MTE2>, <PIPE_MTE3>, <EVENT_ID0>]
          %13 = pto.make_tensor_view %workspace_1, shape = [%c1_1, %c8], strides = [%c8, %c1_1] : !pto.tensor_view<?x?xf32>
          %14 = pto.partition_view %13, offsets = [%c0, %c0], sizes = [%c1_1, %c8] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x8xf32>
          pto.wait_flag[<PIPE_MTE2>, <PIPE_MTE3>, <EVENT_ID0>]
          pto.tstore ins(%x_tile : !pto.tile_buf<vec, 1x8xf32>) outs(%14 : !pto.partition_tensor_view<1x8xf32>)
          pto.wait_flag[<PIPE_MTE3>, <PIPE_MTE2>, <EVENT_ID1>]
          pto.set_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID0>]
          pto.wait_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID0>]
          pto.set_flag[<PIPE_V>, <PIPE_MTE3>, <EVENT_ID0>]
          pto.wait_flag[<PIPE_V>, <PIPE_MTE3>, <EVENT_ID0>]
          pto.barrier <PIPE_MTE3>
          pto.set_flag[<PIPE_MTE3>, <PIPE_MTE2>, <EVENT_ID0>]
        } else {
          pto.set_flag[<PIPE_MTE2>, <PIPE_MTE3>, <EVENT_ID0>]
          pto.wait_flag[<PIPE_MTE2>, <PIPE_MTE3>, <EVENT_ID0>]
          %15 = arith.muli %slot, %c32 : index
          %16 = arith.addi %c64, %15 : index
          %17 = arith.index_cast %16 : index to i64
          %workspace_tile = pto.alloc_tile addr = %17 : !pto.tile_buf<vec, 1x8xf32>
          %18 = pto.make_tensor_view %workspace, shape = [%c1_1, %c8], strides = [%c8, %c1_1] : !pto.tensor_view<?x?xf32>
          %19 = pto.partition_view %18, offsets = [%c0, %c0], sizes = [%c1_1, %c8] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x8xf32>
          pto.wait_flag[<PIPE_MTE3>, <PIPE_MTE2>, <EVENT_ID1>]
          pto.tload ins(%19 : !pto.partition_tensor_view<1x8xf32>) outs(%workspace_tile : !pto.tile_buf<vec, 1x8xf32>)
          %20 = arith.muli %slot, %c32 : index
          %21 = arith.addi %c128, %20 : index
          %22 = arith.index_cast %21 : index to i64
          %x_tile_1 = pto.alloc_tile addr = %22 : !pto.tile_buf<vec, 1x8xf32>
          %offset_1 = arith.muli %iteration, %c8 : index
          %23 = pto.addptr %x, %offset_1 : !pto.ptr<f32> -> !pto.ptr<f32>
          %24 = pto.make_tensor_view %23, shape = [%c1_1, %c8], strides = [%c8, %c1_1] : !pto.tensor_view<?x?xf32>
          %25 = pto.partition_view %24, offsets = [%c0, %c0], sizes = [%c1_1, %c8] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x8xf32>
          pto.tload ins(%25 : !pto.partition_tensor_view<1x8xf32>) outs(%x_tile_1 : !pto.tile_buf<vec, 1x8xf32>)
          pto.set_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID0>]
          %26 = arith.muli %slot, %c32 : index
          %27 = arith.addi %c192, %26 : index
          %28 = arith.index_cast %27 : index to i64
          %workspace_tile_1 = pto.alloc_tile addr = %28 : !pto.tile_buf<vec, 1x8xf32>
          pto.wait_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID0>]
          pto.tadd ins(%workspace_tile, %x_tile_1 : !pto.tile_buf<vec, 1x8xf32>, !pto.tile_buf<vec, 1x8xf32>) outs(%workspace_tile_1 : !pto.tile_buf<vec, 1x8xf32>)
          pto.set_flag[<PIPE_V>, <PIPE_MTE3>, <EVENT_ID0>]
          %29 = pto.make_tensor_view %workspace_1, shape = [%c1_1, %c8], strides = [%c8, %c1_1] : !pto.tensor_view<?x?xf32>
          %30 = pto.partition_view %29, offsets = [%c0, %c0], sizes = [%c1_1, %c8] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x8xf32>
          pto.wait_flag[<PIPE_V>, <PIPE_MTE3>, <EVENT_ID0>]
          pto.barrier <PIPE_MTE3>
          pto.tstore ins(%workspace_tile_1 : !pto.tile_buf<vec, 1x8xf32>) outs(%30 : !pto.partition_tensor_view<1x8xf32>)
          pto.set_flag[<PIPE_MTE3>, <PIPE_MTE2>, <EVENT_ID0>]
        }
        %31 = arith.muli %slot, %c32 : index
        %32 = arith.addi %c256, %31 : index
        %33 = arith.index_cast %32 : index to i64
        %workspace_tile_2 = pto.alloc_tile addr = %33 : !pto.tile_buf<vec, 1x8xf32>
        %34 = pto.make_tensor_view %workspace_1, shape = [%c1_1, %c8], strides = [%c8, %c1_1] : !pto.tensor_view<?x?xf32>
        %35 = pto.partition_view %34, offsets = [%c0, %c0], sizes = [%c1_1, %c8] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x8xf32>
        pto.wait_flag[<PIPE_MTE3>, <PIPE_MTE2>, <EVENT_ID0>]
        pto.tload ins(%35 : !pto.partition_tensor_view<1x8xf32>) outs(%workspace_tile_2 : !pto.tile_buf<vec, 1x8xf32>)
        pto.set_flag[<PIPE_MTE2>, <PIPE_MTE3>, <EVENT_ID1>]
        %offset_2 = arith.muli %iteration, %c8 : index
        %36 = pto.addptr %out, %offset_2 : !pto.ptr<f32> -> !pto.ptr<f32>
        %37 = pto.make_tensor_view %36, shape = [%c1_1, %c8], strides = [%c8, %c1_1] : !pto.tensor_view<?x?xf32>
        %38 = pto.partition_view %37, offsets = [%c0, %c0], sizes = [%c1_1, %c8] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x8xf32>
        pto.wait_flag[<PIPE_MTE2>, <PIPE_MTE3>, <EVENT_ID1>]
        pto.tstore ins(%workspace_tile_2 : !pto.tile_buf<vec, 1x8xf32>) outs(%38 : !pto.partition_tensor_view<1x8xf32>)
        %39 = pto.make_tensor_view %workspace, shape = [%c1_1, %c8], strides = [%c8, %c1_1] : !pto.tensor_view<?x?xf32>
        %40 = pto.partition_view %39, offsets = [%c0, %c0], sizes = [%c1_1, %c8] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x8xf32>
        pto.tstore ins(%workspace_tile_2 : !pto.tile_buf<vec, 1x8xf32>) outs(%40 : !pto.partition_tensor_view<1x8xf32>)
        pto.set_flag[<PIPE_MTE3>, <PIPE_MTE2>, <EVENT_ID1>]
      }
      pto.wait_flag[<PIPE_MTE3>, <PIPE_MTE2>, <EVENT_ID1>]
    }
    func.return
  }
}
