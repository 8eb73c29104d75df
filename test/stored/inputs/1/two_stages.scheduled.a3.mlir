builtin.module attributes {pto.target_arch = "a3", pto.programs = [{name = "two_stages", parameters = [["x", memref<300x300xf32>, 1 : i64, 0 : i64], ["out", memref<300x300xf32>, 0 : i64, 1 : i64]], stages = ["two_stages_stage0", "two_stages_stage1", "two_stages_stage2"], workspaces = [[f32, 300 : i64], [f32, 1 : i64]], in_place = [], blocks = 22 : i64}], pto.scheduled} {
  func.func @two_stages_stage0(%x: !pto.ptr<f32>, %out: !pto.ptr<f32>, %workspace: !pto.ptr<f32>, %workspace_1: !pto.ptr<f32>) attributes {pto.entry} {
    %0 = arith.constant 29184 : i64
    %c32256 = arith.constant 32256 : index
    %c64 = arith.constant 64 : index
    %c14592 = arith.constant 14592 : index
    %c1 = arith.constant 1 : index
    %c0 = arith.constant 0 : index
    %c300 = arith.constant 300 : index
    %c3600 = arith.constant 3600 : index
    %c12 = arith.constant 12 : index
    %c25 = arith.constant 25 : index
    %c1_1 = arith.constant 1 : index
    %1 = pto.get_block_idx
    %block = arith.index_cast %1 : i64 to index
    %2 = pto.get_block_num
    %blocks = arith.index_cast %2 : i64 to index
    %next_block = arith.addi %block, %c1_1 : index
    %3 = arith.muli %c25, %block : index
    %first = arith.divsi %3, %blocks : index
    %4 = arith.muli %c25, %next_block : index
    %last = arith.divsi %4, %blocks : index
    pto.set_flag[<PIPE_V>, <PIPE_MTE2>, <EVENT_ID0>]
    pto.set_flag[<PIPE_V>, <PIPE_MTE2>, <EVENT_ID1>]
    pto.set_flag[<PIPE_MTE3>, <PIPE_V>, <EVENT_ID0>]
    pto.set_flag[<PIPE_MTE3>, <PIPE_V>, <EVENT_ID1>]
    scf.for %tile = %first to %last step %c1_1 {
      %slot = arith.andi %tile, %c1 : index
      %row = arith.muli %tile, %c12 : index
      %5 = arith.muli %slot, %c14592 : index
      %6 = arith.index_cast %5 : index to i64
      %x_tile = pto.alloc_tile addr = %6 : !pto.tile_buf<vec, 12x304xf32, valid=12x300>
      %offset = arith.muli %tile, %c3600 : index
      %7 = pto.addptr %x, %offset : !pto.ptr<f32> -> !pto.ptr<f32>
      %8 = pto.make_tensor_view %7, shape = [%c12, %c300], strides = [%c300, %c1_1] : !pto.tensor_view<?x?xf32>
      %9 = pto.partition_view %8, offsets = [%c0, %c0], sizes = [%c12, %c300] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<12x300xf32>
      pto.wait_flag_dyn[<PIPE_V>, <PIPE_MTE2>, %slot]
      pto.tload ins(%9 : !pto.partition_tensor_view<12x300xf32>) outs(%x_tile : !pto.tile_buf<vec, 12x304xf32, valid=12x300>)
      pto.set_flag_dyn[<PIPE_MTE2>, <PIPE_V>, %slot]
      %10 = arith.muli %slot, %c64 : index
      %11 = arith.addi %c32256, %10 : index
      %12 = arith.index_cast %11 : index to i64
      %workspace_tile = pto.alloc_tile addr = %12 : !pto.tile_buf<vec, 16x1xf32, valid=12x1, blayout=col_major>
      %tmp = pto.alloc_tile addr = %0 : !pto.tile_buf<vec, 12x64xf32>
      pto.wait_flag_dyn[<PIPE_MTE2>, <PIPE_V>, %slot]
      pto.wait_flag_dyn[<PIPE_MTE3>, <PIPE_V>, %slot]
      pto.barrier <PIPE_V>
      pto.trowmax ins(%x_tile, %tmp : !pto.tile_buf<vec, 12x304xf32, valid=12x300>, !pto.tile_buf<vec, 12x64xf32>) outs(%workspace_tile : !pto.tile_buf<vec, 16x1xf32, valid=12x1, blayout=col_major>)
      pto.set_flag_dyn[<PIPE_V>, <PIPE_MTE3>, %slot]
      pto.set_flag_dyn[<PIPE_V>, <PIPE_MTE2>, %slot]
      %13 = pto.addptr %workspace, %row : !pto.ptr<f32> -> !pto.ptr<f32>
      %14 = pto.make_tensor_view %13, shape = [%c12, %c1_1], strides = [%c1_1, %c1_1] : !pto.tensor_view<?x?xf32>
      %15 = pto.partition_view %14, offsets = [%c0, %c0], sizes = [%c12, %c1_1] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<12x1xf32>
      pto.wait_flag_dyn[<PIPE_V>, <PIPE_MTE3>, %slot]
      pto.tstore ins(%workspace_tile : !pto.tile_buf<vec, 16x1xf32, valid=12x1, blayout=col_major>) outs(%15 : !pto.partition_tensor_view<12x1xf32>)
      pto.set_flag_dyn[<PIPE_MTE3>, <PIPE_V>, %slot]
    } {pto.independent}
    pto.wait_flag[<PIPE_V>, <PIPE_MTE2>, <EVENT_ID0>]
    pto.wait_flag[<PIPE_V>, <PIPE_MTE2>, <EVENT_ID1>]
    pto.wait_flag[<PIPE_MTE3>, <PIPE_V>, <EVENT_ID0>]
    pto.wait_flag[<PIPE_MTE3>, <PIPE_V>, <EVENT_ID1>]
    func.return
  }
  func.func @two_stages_stage1(%x: !pto.ptr<f32>, %out: !pto.ptr<f32>, %workspace: !pto.ptr<f32>, %workspace_1: !pto.ptr<f32>) attributes {pto.entry} {
    %0 = arith.constant 1216 : i64
    %1 = arith.constant 1472 : i64
    %2 = arith.constant 0 : i64
    %c300 = arith.constant 300 : index
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %3 = pto.get_block_idx
    %block = arith.index_cast %3 : i64 to index
    %4 = arith.cmpi eq, %block, %c0 : index
    scf.if %4 {
      %workspace_tile = pto.alloc_tile addr = %2 : !pto.tile_buf<vec, 1x304xf32, valid=1x300>
      %5 = pto.make_tensor_view %workspace, shape = [%c1, %c300], strides = [%c300, %c1] : !pto.tensor_view<?x?xf32>
      %6 = pto.partition_view %5, offsets = [%c0, %c0], sizes = [%c1, %c300] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x300xf32>
      pto.tload ins(%6 : !pto.partition_tensor_view<1x300xf32>) outs(%workspace_tile : !pto.tile_buf<vec, 1x304xf32, valid=1x300>)
      pto.set_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID0>]
      %workspace_tile_1 = pto.alloc_tile addr = %1 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>
      %tmp = pto.alloc_tile addr = %0 : !pto.tile_buf<vec, 1x64xf32>
      pto.wait_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID0>]
      pto.trowmin ins(%workspace_tile, %tmp : !pto.tile_buf<vec, 1x304xf32, valid=1x300>, !pto.tile_buf<vec, 1x64xf32>) outs(%workspace_tile_1 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>)
      pto.set_flag[<PIPE_V>, <PIPE_MTE3>, <EVENT_ID0>]
      %7 = pto.make_tensor_view %workspace_1, shape = [%c1, %c1], strides = [%c1, %c1] : !pto.tensor_view<?x?xf32>
      %8 = pto.partition_view %7, offsets = [%c0, %c0], sizes = [%c1, %c1] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x1xf32>
      pto.wait_flag[<PIPE_V>, <PIPE_MTE3>, <EVENT_ID0>]
      pto.tstore ins(%workspace_tile_1 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>) outs(%8 : !pto.partition_tensor_view<1x1xf32>)
    }
    func.return
  }
  func.func @two_stages_stage2(%x: !pto.ptr<f32>, %out: !pto.ptr<f32>, %workspace: !pto.ptr<f32>, %workspace_1: !pto.ptr<f32>) attributes {pto.entry} {
    %c32768 = arith.constant 32768 : index
    %c16384 = arith.constant 16384 : index
    %c1 = arith.constant 1 : index
    %0 = arith.constant 65536 : i64
    %c90000 = arith.constant 90000 : index
    %c4096 = arith.constant 4096 : index
    %c0 = arith.constant 0 : index
    %c22 = arith.constant 22 : index
    %c1_1 = arith.constant 1 : index
    %1 = pto.get_block_idx
    %block = arith.index_cast %1 : i64 to index
    %2 = pto.get_block_num
    %blocks = arith.index_cast %2 : i64 to index
    %next_block = arith.addi %block, %c1_1 : index
    %3 = arith.muli %c22, %block : index
    %first = arith.divsi %3, %blocks : index
    %4 = arith.muli %c22, %next_block : index
    %last = arith.divsi %4, %blocks : index
    %5 = arith.cmpi slt, %first, %last : index
    scf.if %5 {
      %workspace_tile = pto.alloc_tile addr = %0 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>
      %6 = pto.make_tensor_view %workspace_1, shape = [%c1_1, %c1_1], strides = [%c1_1, %c1_1] : !pto.tensor_view<?x?xf32>
      %7 = pto.partition_view %6, offsets = [%c0, %c0], sizes = [%c1_1, %c1_1] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x1xf32>
      pto.tload ins(%7 : !pto.partition_tensor_view<1x1xf32>) outs(%workspace_tile : !pto.tile_buf<vec, 1x8xf32, valid=1x1>)
      pto.set_flag[<PIPE_V>, <PIPE_MTE2>, <EVENT_ID0>]
      pto.set_flag[<PIPE_V>, <PIPE_MTE2>, <EVENT_ID1>]
      pto.set_flag[<PIPE_MTE3>, <PIPE_V>, <EVENT_ID0>]
      pto.set_flag[<PIPE_MTE3>, <PIPE_V>, <EVENT_ID1>]
      scf.for %tile = %first to %last step %c1_1 {
        %slot = arith.andi %tile, %c1 : index
        %column = arith.muli %tile, %c4096 : index
        %8 = arith.subi %c90000, %column : index
        %columns = arith.minsi %8, %c4096 : index
        %9 = arith.muli %slot, %c16384 : index
        %10 = arith.index_cast %9 : index to i64
        %x_tile = pto.alloc_tile addr = %10 valid_col = %columns : !pto.tile_buf<vec, 1x4096xf32, valid=1x?>
        %11 = pto.addptr %x, %column : !pto.ptr<f32> -> !pto.ptr<f32>
        %12 = pto.make_tensor_view %11, shape = [%c1_1, %columns], strides = [%c4096, %c1_1] : !pto.tensor_view<?x?xf32>
        %13 = pto.partition_view %12, offsets = [%c0, %c0], sizes = [%c1_1, %columns] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x?xf32>
        pto.wait_flag_dyn[<PIPE_V>, <PIPE_MTE2>, %slot]
        pto.tload ins(%13 : !pto.partition_tensor_view<1x?xf32>) outs(%x_tile : !pto.tile_buf<vec, 1x4096xf32, valid=1x?>)
        pto.set_flag_dyn[<PIPE_MTE2>, <PIPE_V>, %slot]
        %14 = arith.muli %slot, %c16384 : index
        %15 = arith.addi %c32768, %14 : index
        %16 = arith.index_cast %15 : index to i64
        %out_tile = pto.alloc_tile addr = %16 valid_col = %columns : !pto.tile_buf<vec, 1x4096xf32, valid=1x?>
        %workspace_tile_part = pto.treshape %workspace_tile : !pto.tile_buf<vec, 1x8xf32, valid=1x1> -> !pto.tile_buf<vec, 8x1xf32, valid=1x1, blayout=col_major>
        pto.wait_flag_dyn[<PIPE_MTE2>, <PIPE_V>, %slot]
        pto.wait_flag_dyn[<PIPE_MTE3>, <PIPE_V>, %slot]
        pto.trowexpandsub ins(%x_tile, %workspace_tile_part : !pto.tile_buf<vec, 1x4096xf32, valid=1x?>, !pto.tile_buf<vec, 8x1xf32, valid=1x1, blayout=col_major>) outs(%out_tile : !pto.tile_buf<vec, 1x4096xf32, valid=1x?>)
        pto.set_flag_dyn[<PIPE_V>, <PIPE_MTE3>, %slot]
        pto.set_flag_dyn[<PIPE_V>, <PIPE_MTE2>, %slot]
        %17 = pto.addptr %out, %column : !pto.ptr<f32> -> !pto.ptr<f32>
        %18 = pto.make_tensor_view %17, shape = [%c1_1, %columns], strides = [%c4096, %c1_1] : !pto.tensor_view<?x?xf32>
        %19 = pto.partition_view %18, offsets = [%c0, %c0], sizes = [%c1_1, %columns] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x?xf32>
        pto.wait_flag_dyn[<PIPE_V>, <PIPE_MTE3>, %slot]
        pto.tstore ins(%out_tile : !pto.tile_buf<vec, 1x4096xf32, valid=1x?>) outs(%19 : !pto.partition_tensor_view<1x?xf32>)
        pto.set_flag_dyn[<PIPE_MTE3>, <PIPE_V>, %slot]
      } {pto.independent}
      pto.wait_flag[<PIPE_V>, <PIPE_MTE2>, <EVENT_ID0>]
      pto.wait_flag[<PIPE_V>, <PIPE_MTE2>, <EVENT_ID1>]
      pto.wait_flag[<PIPE_MTE3>, <PIPE_V>, <EVENT_ID0>]
      pto.wait_flag[<PIPE_MTE3>, <PIPE_V>, <EVENT_ID1>]
    }
    func.return
  }
}
