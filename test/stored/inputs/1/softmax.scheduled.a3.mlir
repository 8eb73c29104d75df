builtin.module attributes {pto.target_arch = "a3", pto.programs = [{name = "softmax", parameters = [["x", memref<?x100xf32>, 1 : i64, 0 : i64], ["out", memref<?x100xf32>, 0 : i64, 1 : i64]], stages = ["softmax"], workspaces = [], in_place = [[1 : i64, 0 : i64]], blocks = ["min", ["max", ["min", ["argument", 2 : i64], ["div", ["add", ["mul", 100 : i64, ["argument", 2 : i64]], 4095 : i64], 4096 : i64]], 1 : i64], 65535 : i64]}], pto.scheduled} {
  func.func @softmax(%x: !pto.ptr<f32>, %out: !pto.ptr<f32>, %x_size_i: index, %out_size_i: index) attributes {pto.entry} {
    %c59904 = arith.constant 59904 : index
    %0 = arith.constant 168192 : i64
    %1 = arith.constant 119808 : i64
    %2 = arith.constant 149760 : i64
    %c29952 = arith.constant 29952 : index
    %c1 = arith.constant 1 : index
    %c0 = arith.constant 0 : index
    %c100 = arith.constant 100 : index
    %c7200 = arith.constant 7200 : index
    %c72 = arith.constant 72 : index
    %c71 = arith.constant 71 : index
    %c1_1 = arith.constant 1 : index
    %3 = pto.get_block_idx
    %block = arith.index_cast %3 : i64 to index
    %4 = pto.get_block_num
    %blocks = arith.index_cast %4 : i64 to index
    %next_block = arith.addi %block, %c1_1 : index
    %5 = arith.addi %x_size_i, %c71 : index
    %tiles = arith.divsi %5, %c72 : index
    %6 = arith.muli %tiles, %block : index
    %first = arith.divsi %6, %blocks : index
    %7 = arith.muli %tiles, %next_block : index
    %last = arith.divsi %7, %blocks : index
    pto.set_flag[<PIPE_V>, <PIPE_MTE2>, <EVENT_ID0>]
    pto.set_flag[<PIPE_V>, <PIPE_MTE2>, <EVENT_ID1>]
    pto.set_flag[<PIPE_MTE3>, <PIPE_V>, <EVENT_ID0>]
    pto.set_flag[<PIPE_MTE3>, <PIPE_V>, <EVENT_ID1>]
    scf.for %tile = %first to %last step %c1_1 {
      %slot = arith.andi %tile, %c1 : index
      %row = arith.muli %tile, %c72 : index
      %8 = arith.subi %x_size_i, %row : index
      %rows = arith.minsi %8, %c72 : index
      %9 = arith.muli %slot, %c29952 : index
      %10 = arith.index_cast %9 : index to i64
      %x_tile = pto.alloc_tile addr = %10 valid_row = %rows : !pto.tile_buf<vec, 72x104xf32, valid=?x100>
      %offset = arith.muli %tile, %c7200 : index
      %11 = pto.addptr %x, %offset : !pto.ptr<f32> -> !pto.ptr<f32>
      %12 = pto.make_tensor_view %11, shape = [%rows, %c100], strides = [%c100, %c1_1] : !pto.tensor_view<?x?xf32>
      %13 = pto.partition_view %12, offsets = [%c0, %c0], sizes = [%rows, %c100] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<?x100xf32>
      pto.wait_flag_dyn[<PIPE_V>, <PIPE_MTE2>, %slot]
      pto.tload ins(%13 : !pto.partition_tensor_view<?x100xf32>) outs(%x_tile : !pto.tile_buf<vec, 72x104xf32, valid=?x100>)
      pto.set_flag_dyn[<PIPE_MTE2>, <PIPE_V>, %slot]
      %maximum_tile = pto.alloc_tile addr = %2 valid_row = %rows : !pto.tile_buf<vec, 72x1xf32, valid=?x1, blayout=col_major>
      %tmp = pto.alloc_tile addr = %1 : !pto.tile_buf<vec, 72x64xf32>
      pto.wait_flag_dyn[<PIPE_MTE2>, <PIPE_V>, %slot]
      pto.barrier <PIPE_V>
      pto.trowmax ins(%x_tile, %tmp : !pto.tile_buf<vec, 72x104xf32, valid=?x100>, !pto.tile_buf<vec, 72x64xf32>) outs(%maximum_tile : !pto.tile_buf<vec, 72x1xf32, valid=?x1, blayout=col_major>)
      %difference = pto.alloc_tile addr = %1 valid_row = %rows : !pto.tile_buf<vec, 72x104xf32, valid=?x100>
      pto.barrier <PIPE_V>
      pto.trowexpandsub ins(%x_tile, %maximum_tile : !pto.tile_buf<vec, 72x104xf32, valid=?x100>, !pto.tile_buf<vec, 72x1xf32, valid=?x1, blayout=col_major>) outs(%difference : !pto.tile_buf<vec, 72x104xf32, valid=?x100>)
      pto.set_flag_dyn[<PIPE_V>, <PIPE_MTE2>, %slot]
      %weights = pto.alloc_tile addr = %1 valid_row = %rows : !pto.tile_buf<vec, 72x104xf32, valid=?x100>
      pto.barrier <PIPE_V>
      pto.texp ins(%difference : !pto.tile_buf<vec, 72x104xf32, valid=?x100>) outs(%weights : !pto.tile_buf<vec, 72x104xf32, valid=?x100>)
      %sum = pto.alloc_tile addr = %0 valid_row = %rows : !pto.tile_buf<vec, 72x1xf32, valid=?x1, blayout=col_major>
      %tmp_1 = pto.alloc_tile addr = %2 : !pto.tile_buf<vec, 72x64xf32>
      pto.barrier <PIPE_V>
      pto.trowsum ins(%weights, %tmp_1 : !pto.tile_buf<vec, 72x104xf32, valid=?x100>, !pto.tile_buf<vec, 72x64xf32>) outs(%sum : !pto.tile_buf<vec, 72x1xf32, valid=?x1, blayout=col_major>)
      %14 = arith.muli %slot, %c29952 : index
      %15 = arith.addi %c59904, %14 : index
      %16 = arith.index_cast %15 : index to i64
      %out_tile = pto.alloc_tile addr = %16 valid_row = %rows : !pto.tile_buf<vec, 72x104xf32, valid=?x100>
      pto.wait_flag_dyn[<PIPE_MTE3>, <PIPE_V>, %slot]
      pto.barrier <PIPE_V>
      pto.trowexpanddiv ins(%weights, %sum : !pto.tile_buf<vec, 72x104xf32, valid=?x100>, !pto.tile_buf<vec, 72x1xf32, valid=?x1, blayout=col_major>) outs(%out_tile : !pto.tile_buf<vec, 72x104xf32, valid=?x100>)
      pto.set_flag_dyn[<PIPE_V>, <PIPE_MTE3>, %slot]
      %17 = pto.addptr %out, %offset : !pto.ptr<f32> -> !pto.ptr<f32>
      %18 = pto.make_tensor_view %17, shape = [%rows, %c100], strides = [%c100, %c1_1] : !pto.tensor_view<?x?xf32>
      %19 = pto.partition_view %18, offsets = [%c0, %c0], sizes = [%rows, %c100] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<?x100xf32>
      pto.wait_flag_dyn[<PIPE_V>, <PIPE_MTE3>, %slot]
      pto.tstore ins(%out_tile : !pto.tile_buf<vec, 72x104xf32, valid=?x100>) outs(%19 : !pto.partition_tensor_view<?x100xf32>)
      pto.set_flag_dyn[<PIPE_MTE3>, <PIPE_V>, %slot]
    } {pto.independent}
    pto.wait_flag[<PIPE_V>, <PIPE_MTE2>, <EVENT_ID0>]
    pto.wait_flag[<PIPE_V>, <PIPE_MTE2>, <EVENT_ID1>]
    pto.wait_flag[<PIPE_MTE3>, <PIPE_V>, <EVENT_ID0>]
    pto.wait_flag[<PIPE_MTE3>, <PIPE_V>, <EVENT_ID1>]
    func.return
  }
}
