builtin.module attributes {pto.target_arch = "a3", pto.programs = [{name = "softmax", parameters = [["x", memref<?x100xf32>, 1 : i64, 0 : i64], ["out", memref<?x100xf32>, 0 : i64, 1 : i64]], stages = ["softmax"], workspaces = [], in_place = [[1 : i64, 0 : i64]], blocks = ["min", ["max", ["min", ["argument", 2 : i64], ["div", ["add", ["mul", 100 : i64, ["argument", 2 : i64]], 4095 : i64], 4096 : i64]], 1 : i64], 65535 : i64]}], pto.portable} {
  func.func @softmax(%x: !pto.ptr<f32>, %out: !pto.ptr<f32>, %x_size_i: index, %out_size_i: index) attributes {pto.entry} {
    %c0 = arith.constant 0 : index
    %c100 = arith.constant 100 : index
    %c7200 = arith.constant 7200 : index
    %c72 = arith.constant 72 : index
    %c71 = arith.constant 71 : index
    %c1 = arith.constant 1 : index
    %0 = pto.get_block_idx
    %block = arith.index_cast %0 : i64 to index
    %1 = pto.get_block_num
    %blocks = arith.index_cast %1 : i64 to index
    %next_block = arith.addi %block, %c1 : index
    %2 = arith.addi %x_size_i, %c71 : index
    %tiles = arith.divsi %2, %c72 : index
    %3 = arith.muli %tiles, %block : index
    %first = arith.divsi %3, %blocks : index
    %4 = arith.muli %tiles, %next_block : index
    %last = arith.divsi %4, %blocks : index
    scf.for %tile = %first to %last step %c1 {
      %row = arith.muli %tile, %c72 : index
      %5 = arith.subi %x_size_i, %row : index
      %rows = arith.minsi %5, %c72 : index
      %x_tile = pto.alloc_tile valid_row = %rows : !pto.tile_buf<vec, 72x104xf32, valid=?x100>
      %offset = arith.muli %tile, %c7200 : index
      %6 = pto.addptr %x, %offset : !pto.ptr<f32> -> !pto.ptr<f32>
      %7 = pto.make_tensor_view %6, shape = [%rows, %c100], strides = [%c100, %c1] : !pto.tensor_view<?x?xf32>
      %8 = pto.partition_view %7, offsets = [%c0, %c0], sizes = [%rows, %c100] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<?x100xf32>
      pto.tload ins(%8 : !pto.partition_tensor_view<?x100xf32>) outs(%x_tile : !pto.tile_buf<vec, 72x104xf32, valid=?x100>)
      %maximum_tile = pto.alloc_tile valid_row = %rows : !pto.tile_buf<vec, 72x1xf32, valid=?x1, blayout=col_major>
      pto.trowmax ins(%x_tile : !pto.tile_buf<vec, 72x104xf32, valid=?x100>) outs(%maximum_tile : !pto.tile_buf<vec, 72x1xf32, valid=?x1, blayout=col_major>)
      %difference = pto.alloc_tile valid_row = %rows : !pto.tile_buf<vec, 72x104xf32, valid=?x100>
      pto.trowexpandsub ins(%x_tile, %maximum_tile : !pto.tile_buf<vec, 72x104xf32, valid=?x100>, !pto.tile_buf<vec, 72x1xf32, valid=?x1, blayout=col_major>) outs(%difference : !pto.tile_buf<vec, 72x104xf32, valid=?x100>)
      %weights = pto.alloc_tile valid_row = %rows : !pto.tile_buf<vec, 72x104xf32, valid=?x100>
      pto.texp ins(%difference : !pto.tile_buf<vec, 72x104xf32, valid=?x100>) outs(%weights : !pto.tile_buf<vec, 72x104xf32, valid=?x100>)
      %sum = pto.alloc_tile valid_row = %rows : !pto.tile_buf<vec, 72x1xf32, valid=?x1, blayout=col_major>
      pto.trowsum ins(%weights : !pto.tile_buf<vec, 72x104xf32, valid=?x100>) outs(%sum : !pto.tile_buf<vec, 72x1xf32, valid=?x1, blayout=col_major>)
      %out_tile = pto.alloc_tile valid_row = %rows : !pto.tile_buf<vec, 72x104xf32, valid=?x100>
      pto.trowexpanddiv ins(%weights, %sum : !pto.tile_buf<vec, 72x104xf32, valid=?x100>, !pto.tile_buf<vec, 72x1xf32, valid=?x1, blayout=col_major>) outs(%out_tile : !pto.tile_buf<vec, 72x104xf32, valid=?x100>)
      %9 = pto.addptr %out, %offset : !pto.ptr<f32> -> !pto.ptr<f32>
      %10 = pto.make_tensor_view %9, shape = [%rows, %c100], strides = [%c100, %c1] : !pto.tensor_view<?x?xf32>
      %11 = pto.partition_view %10, offsets = [%c0, %c0], sizes = [%rows, %c100] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<?x100xf32>
      pto.tstore ins(%out_tile : !pto.tile_buf<vec, 72x104xf32, valid=?x100>) outs(%11 : !pto.partition_tensor_view<?x100xf32>)
    } {pto.independent}
    func.return
  }
}
