builtin.module attributes {pto.target_arch = "a3", pto.programs = [{name = "two_stages", parameters = [["x", memref<300x300xf32>, 1 : i64, 0 : i64], ["out", memref<300x300xf32>, 0 : i64, 1 : i64]], stages = ["two_stages_stage0", "two_stages_stage1", "two_stages_stage2"], workspaces = [[f32, 300 : i64], [f32, 1 : i64]], in_place = [], blocks = 22 : i64}], pto.portable} {
  func.func @two_stages_stage0(%x: !pto.ptr<f32>, %out: !pto.ptr<f32>, %workspace: !pto.ptr<f32>, %workspace_1: !pto.ptr<f32>) attributes {pto.entry} {
    %c0 = arith.constant 0 : index
    %c300 = arith.constant 300 : index
    %c3600 = arith.constant 3600 : index
    %c12 = arith.constant 12 : index
    %c25 = arith.constant 25 : index
    %c1 = arith.constant 1 : index
    %0 = pto.get_block_idx
    %block = arith.index_cast %0 : i64 to index
    %1 = pto.get_block_num
    %blocks = arith.index_cast %1 : i64 to index
    %next_block = arith.addi %block, %c1 : index
    %2 = arith.muli %c25, %block : index
    %first = arith.divsi %2, %blocks : index
    %3 = arith.muli %c25, %next_block : index
    %last = arith.divsi %3, %blocks : index
    scf.for %tile = %first to %last step %c1 {
      %row = arith.muli %tile, %c12 : index
      %x_tile = pto.alloc_tile : !pto.tile_buf<vec, 12x304xf32, valid=12x300>
      %offset = arith.muli %tile, %c3600 : index
      %4 = pto.addptr %x, %offset : !pto.ptr<f32> -> !pto.ptr<f32>
      %5 = pto.make_tensor_view %4, shape = [%c12, %c300], strides = [%c300, %c1] : !pto.tensor_view<?x?xf32>
      %6 = pto.partition_view %5, offsets = [%c0, %c0], sizes = [%c12, %c300] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<12x300xf32>
      pto.tload ins(%6 : !pto.partition_tensor_view<12x300xf32>) outs(%x_tile : !pto.tile_buf<vec, 12x304xf32, valid=12x300>)
      %workspace_tile = pto.alloc_tile : !pto.tile_buf<vec, 16x1xf32, valid=12x1, blayout=col_major>
      pto.trowmax ins(%x_tile : !pto.tile_buf<vec, 12x304xf32, valid=12x300>) outs(%workspace_tile : !pto.tile_buf<vec, 16x1xf32, valid=12x1, blayout=col_major>)
      %7 = pto.addptr %workspace, %row : !pto.ptr<f32> -> !pto.ptr<f32>
      %8 = pto.make_tensor_view %7, shape = [%c12, %c1], strides = [%c1, %c1] : !pto.tensor_view<?x?xf32>
      %9 = pto.partition_view %8, offsets = [%c0, %c0], sizes = [%c12, %c1] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<12x1xf32>
      pto.tstore ins(%workspace_tile : !pto.tile_buf<vec, 16x1xf32, valid=12x1, blayout=col_major>) outs(%9 : !pto.partition_tensor_view<12x1xf32>)
    } {pto.independent}
    func.return
  }
  func.func @two_stages_stage1(%x: !pto.ptr<f32>, %out: !pto.ptr<f32>, %workspace: !pto.ptr<f32>, %workspace_1: !pto.ptr<f32>) attributes {pto.entry} {
    %c300 = arith.constant 300 : index
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %0 = pto.get_block_idx
    %block = arith.index_cast %0 : i64 to index
    %next_block = arith.addi %block, %c1 : index
    %1 = arith.cmpi eq, %block, %c0 : index
    scf.if %1 {
      %workspace_tile = pto.alloc_tile : !pto.tile_buf<vec, 1x304xf32, valid=1x300>
      %2 = pto.make_tensor_view %workspace, shape = [%c1, %c300], strides = [%c300, %c1] : !pto.tensor_view<?x?xf32>
      %3 = pto.partition_view %2, offsets = [%c0, %c0], sizes = [%c1, %c300] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x300xf32>
      pto.tload ins(%3 : !pto.partition_tensor_view<1x300xf32>) outs(%workspace_tile : !pto.tile_buf<vec, 1x304xf32, valid=1x300>)
      %workspace_tile_1 = pto.alloc_tile : !pto.tile_buf<vec, 1x8xf32, valid=1x1>
      pto.trowmin ins(%workspace_tile : !pto.tile_buf<vec, 1x304xf32, valid=1x300>) outs(%workspace_tile_1 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>)
      %4 = pto.make_tensor_view %workspace_1, shape = [%c1, %c1], strides = [%c1, %c1] : !pto.tensor_view<?x?xf32>
      %5 = pto.partition_view %4, offsets = [%c0, %c0], sizes = [%c1, %c1] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x1xf32>
      pto.tstore ins(%workspace_tile_1 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>) outs(%5 : !pto.partition_tensor_view<1x1xf32>)
    }
    func.return
  }
  func.func @two_stages_stage2(%x: !pto.ptr<f32>, %out: !pto.ptr<f32>, %workspace: !pto.ptr<f32>, %workspace_1: !pto.ptr<f32>) attributes {pto.entry} {
    %c90000 = arith.constant 90000 : index
    %c4096 = arith.constant 4096 : index
    %c0 = arith.constant 0 : index
    %c22 = arith.constant 22 : index
    %c1 = arith.constant 1 : index
    %0 = pto.get_block_idx
    %block = arith.index_cast %0 : i64 to index
    %1 = pto.get_block_num
    %blocks = arith.index_cast %1 : i64 to index
    %next_block = arith.addi %block, %c1 : index
    %2 = arith.muli %c22, %block : index
    %first = arith.divsi %2, %blocks : index
    %3 = arith.muli %c22, %next_block : index
    %last = arith.divsi %3, %blocks : index
    %4 = arith.cmpi slt, %first, %last : index
    scf.if %4 {
      %workspace_tile = pto.alloc_tile : !pto.tile_buf<vec, 1x8xf32, valid=1x1>
      %5 = pto.make_tensor_view %workspace_1, shape = [%c1, %c1], strides = [%c1, %c1] : !pto.tensor_view<?x?xf32>
      %6 = pto.partition_view %5, offsets = [%c0, %c0], sizes = [%c1, %c1] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x1xf32>
      pto.tload ins(%6 : !pto.partition_tensor_view<1x1xf32>) outs(%workspace_tile : !pto.tile_buf<vec, 1x8xf32, valid=1x1>)
      scf.for %tile = %first to %last step %c1 {
        %column = arith.muli %tile, %c4096 : index
        %7 = arith.subi %c90000, %column : index
        %columns = arith.minsi %7, %c4096 : index
        %x_tile = pto.alloc_tile valid_col = %columns : !pto.tile_buf<vec, 1x4096xf32, valid=1x?>
        %8 = pto.addptr %x, %column : !pto.ptr<f32> -> !pto.ptr<f32>
        %9 = pto.make_tensor_view %8, shape = [%c1, %columns], strides = [%c4096, %c1] : !pto.tensor_view<?x?xf32>
        %10 = pto.partition_view %9, offsets = [%c0, %c0], sizes = [%c1, %columns] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x?xf32>
        pto.tload ins(%10 : !pto.partition_tensor_view<1x?xf32>) outs(%x_tile : !pto.tile_buf<vec, 1x4096xf32, valid=1x?>)
        %out_tile = pto.alloc_tile valid_col = %columns : !pto.tile_buf<vec, 1x4096xf32, valid=1x?>
        pto.trowexpandsub ins(%x_tile, %workspace_tile : !pto.tile_buf<vec, 1x4096xf32, valid=1x?>, !pto.tile_buf<vec, 1x8xf32, valid=1x1>) outs(%out_tile : !pto.tile_buf<vec, 1x4096xf32, valid=1x?>)
        %11 = pto.addptr %out, %column : !pto.ptr<f32> -> !pto.ptr<f32>
        %12 = pto.make_tensor_view %11, shape = [%c1, %columns], strides = [%c4096, %c1] : !pto.tensor_view<?x?xf32>
        %13 = pto.partition_view %12, offsets = [%c0, %c0], sizes = [%c1, %columns] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x?xf32>
        pto.tstore ins(%out_tile : !pto.tile_buf<vec, 1x4096xf32, valid=1x?>) outs(%13 : !pto.partition_tensor_view<1x?xf32>)
      } {pto.independent}
    }
    func.return
  }
}
