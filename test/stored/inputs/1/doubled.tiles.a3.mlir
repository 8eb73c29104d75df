builtin.module attributes {pto.target_arch = "a3", pto.programs = [{name = "doubled", parameters = [["x", memref<40xbf16>, 1 : i64, 0 : i64], ["out", memref<20xbf16>, 0 : i64, 1 : i64]], stages = ["doubled"], workspaces = [[bf16, 20 : i64]], in_place = [], blocks = 1 : i64}], pto.portable} {
  func.func @doubled(%x: !pto.ptr<bf16>, %out: !pto.ptr<bf16>, %workspace: !pto.ptr<bf16>) attributes {pto.entry} {
    %c3 = arith.constant 3 : index
    %c2 = arith.constant 2 : index
    %c20 = arith.constant 20 : index
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %0 = pto.get_block_idx
    %block = arith.index_cast %0 : i64 to index
    %next_block = arith.addi %block, %c1 : index
    %1 = arith.cmpi eq, %block, %c0 : index
    scf.if %1 {
      %x_tile = pto.alloc_tile : !pto.tile_buf<vec, 20x16xbf16, valid=20x1>
      %2 = pto.addptr %x, %c1 : !pto.ptr<bf16> -> !pto.ptr<bf16>
      %3 = pto.make_tensor_view %2, shape = [%c20, %c1], strides = [%c2, %c1] : !pto.tensor_view<?x?xbf16>
      %4 = pto.partition_view %3, offsets = [%c0, %c0], sizes = [%c20, %c1] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<20x1xbf16>
      pto.tload ins(%4 : !pto.partition_tensor_view<20x1xbf16>) outs(%x_tile : !pto.tile_buf<vec, 20x16xbf16, valid=20x1>)
      %as_f32 = pto.alloc_tile : !pto.tile_buf<vec, 20x8xf32, valid=20x1>
      pto.tcvt ins(%x_tile {rmode = #pto<round_mode NONE>} : !pto.tile_buf<vec, 20x16xbf16, valid=20x1>) outs(%as_f32 : !pto.tile_buf<vec, 20x8xf32, valid=20x1>)
      %sum = pto.alloc_tile : !pto.tile_buf<vec, 20x8xf32, valid=20x1>
      pto.tadd ins(%as_f32, %as_f32 : !pto.tile_buf<vec, 20x8xf32, valid=20x1>, !pto.tile_buf<vec, 20x8xf32, valid=20x1>) outs(%sum : !pto.tile_buf<vec, 20x8xf32, valid=20x1>)
      %workspace_tile = pto.alloc_tile : !pto.tile_buf<vec, 20x16xbf16, valid=20x1>
      pto.tcvt ins(%sum {rmode = #pto<round_mode NONE>} : !pto.tile_buf<vec, 20x8xf32, valid=20x1>) outs(%workspace_tile : !pto.tile_buf<vec, 20x16xbf16, valid=20x1>)
      %5 = pto.make_tensor_view %workspace, shape = [%c20, %c1], strides = [%c1, %c1] : !pto.tensor_view<?x?xbf16>
      %6 = pto.partition_view %5, offsets = [%c0, %c0], sizes = [%c20, %c1] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<20x1xbf16>
      pto.tstore ins(%workspace_tile : !pto.tile_buf<vec, 20x16xbf16, valid=20x1>) outs(%6 : !pto.partition_tensor_view<20x1xbf16>)
      scf.for %iteration = %c0 to %c3 step %c1 {
        %workspace_tile_1 = pto.alloc_tile : !pto.tile_buf<vec, 1x32xbf16, valid=1x20>
        %7 = pto.make_tensor_view %workspace, shape = [%c1, %c20], strides = [%c20, %c1] : !pto.tensor_view<?x?xbf16>
        %8 = pto.partition_view %7, offsets = [%c0, %c0], sizes = [%c1, %c20] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<1x20xbf16>
        pto.tload ins(%8 : !pto.partition_tensor_view<1x20xbf16>) outs(%workspace_tile_1 : !pto.tile_buf<vec, 1x32xbf16, valid=1x20>)
        %as_f32_1 = pto.alloc_tile : !pto.tile_buf<vec, 1x32xf32, valid=1x20>
        pto.tcvt ins(%workspace_tile_1 {rmode = #pto<round_mode NONE>} : !pto.tile_buf<vec, 1x32xbf16, valid=1x20>) outs(%as_f32_1 : !pto.tile_buf<vec, 1x32xf32, valid=1x20>)
        %sum_1 = pto.alloc_tile : !pto.tile_buf<vec, 1x32xf32, valid=1x20>
        pto.tadd ins(%as_f32_1, %as_f32_1 : !pto.tile_buf<vec, 1x32xf32, valid=1x20>, !pto.tile_buf<vec, 1x32xf32, valid=1x20>) outs(%sum_1 : !pto.tile_buf<vec, 1x32xf32, valid=1x20>)
        %total = pto.alloc_tile : !pto.tile_buf<vec, 1x32xbf16, valid=1x20>
        pto.tcvt ins(%sum_1 {rmode = #pto<round_mode NONE>} : !pto.tile_buf<vec, 1x32xf32, valid=1x20>) outs(%total : !pto.tile_buf<vec, 1x32xbf16, valid=1x20>)
        %9 = pto.make_tensor_view %workspace, shape = [%c1, %c20], strides = [%c20, %c1] : !pto.tensor_view<?x?xbf16>
        %10 = pto.partition_view %9, offsets = [%c0, %c0], sizes = [%c1, %c20] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<1x20xbf16>
        pto.tstore ins(%total : !pto.tile_buf<vec, 1x32xbf16, valid=1x20>) outs(%10 : !pto.partition_tensor_view<1x20xbf16>)
      }
      %workspace_tile_2 = pto.alloc_tile : !pto.tile_buf<vec, 1x32xbf16, valid=1x20>
      %11 = pto.make_tensor_view %workspace, shape = [%c1, %c20], strides = [%c20, %c1] : !pto.tensor_view<?x?xbf16>
      %12 = pto.partition_view %11, offsets = [%c0, %c0], sizes = [%c1, %c20] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<1x20xbf16>
      pto.tload ins(%12 : !pto.partition_tensor_view<1x20xbf16>) outs(%workspace_tile_2 : !pto.tile_buf<vec, 1x32xbf16, valid=1x20>)
      %13 = pto.make_tensor_view %out, shape = [%c1, %c20], strides = [%c20, %c1] : !pto.tensor_view<?x?xbf16>
      %14 = pto.partition_view %13, offsets = [%c0, %c0], sizes = [%c1, %c20] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<1x20xbf16>
      pto.tstore ins(%workspace_tile_2 : !pto.tile_buf<vec, 1x32xbf16, valid=1x20>) outs(%14 : !pto.partition_tensor_view<1x20xbf16>)
    }
    func.return
  }
}
