builtin.module attributes {pto.target_arch = "a3", pto.programs = [{name = "doubled", parameters = [["x", memref<40xbf16>, 1 : i64, 0 : i64], ["out", memref<10xbf16>, 0 : i64, 1 : i64]], stages = ["doubled"], workspaces = [[bf16, 10 : i64]], in_place = [], blocks = 1 : i64}], pto.portable} {
  func.func @doubled(%x: !pto.ptr<bf16>, %out: !pto.ptr<bf16>, %workspace: !pto.ptr<bf16>) attributes {pto.entry} {
    %c3 = arith.constant 3 : index
    %0 = arith.constant 2.000000e+00 : f32
    %c2 = arith.constant 2 : index
    %c4 = arith.constant 4 : index
    %c10 = arith.constant 10 : index
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %1 = pto.get_block_idx
    %block = arith.index_cast %1 : i64 to index
    %next_block = arith.addi %block, %c1 : index
    %2 = arith.cmpi eq, %block, %c0 : index
    scf.if %2 {
      scf.for %tile = %c0 to %c10 step %c1 {
        %x_tile = pto.alloc_tile : !pto.tile_buf<vec, 2x16xbf16, valid=2x1>
        %3 = arith.muli %tile, %c4 : index
        %offset = arith.addi %3, %c1 : index
        %4 = pto.addptr %x, %offset : !pto.ptr<bf16> -> !pto.ptr<bf16>
        %5 = pto.make_tensor_view %4, shape = [%c2, %c1], strides = [%c2, %c1] : !pto.tensor_view<?x?xbf16>
        %6 = pto.partition_view %5, offsets = [%c0, %c0], sizes = [%c2, %c1] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<2x1xbf16>
        pto.tload ins(%6 : !pto.partition_tensor_view<2x1xbf16>) outs(%x_tile : !pto.tile_buf<vec, 2x16xbf16, valid=2x1>)
        %as_f32 = pto.alloc_tile : !pto.tile_buf<vec, 2x8xf32, valid=2x1>
        pto.tcvt ins(%x_tile {rmode = #pto<round_mode NONE>} : !pto.tile_buf<vec, 2x16xbf16, valid=2x1>) outs(%as_f32 : !pto.tile_buf<vec, 2x8xf32, valid=2x1>)
        %sum = pto.alloc_tile : !pto.tile_buf<vec, 2x8xf32, valid=2x1>
        pto.tadd ins(%as_f32, %as_f32 : !pto.tile_buf<vec, 2x8xf32, valid=2x1>, !pto.tile_buf<vec, 2x8xf32, valid=2x1>) outs(%sum : !pto.tile_buf<vec, 2x8xf32, valid=2x1>)
        %sum_1 = pto.alloc_tile : !pto.tile_buf<vec, 1x8xf32, valid=1x1>
        pto.tcolsum ins(%sum : !pto.tile_buf<vec, 2x8xf32, valid=2x1>) outs(%sum_1 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>)
        %quotient = pto.alloc_tile : !pto.tile_buf<vec, 1x8xf32, valid=1x1>
        pto.tdivs ins(%sum_1, %0 : !pto.tile_buf<vec, 1x8xf32, valid=1x1>, f32) outs(%quotient : !pto.tile_buf<vec, 1x8xf32, valid=1x1>)
        %workspace_tile = pto.alloc_tile : !pto.tile_buf<vec, 1x16xbf16, valid=1x1>
        pto.tcvt ins(%quotient {rmode = #pto<round_mode NONE>} : !pto.tile_buf<vec, 1x8xf32, valid=1x1>) outs(%workspace_tile : !pto.tile_buf<vec, 1x16xbf16, valid=1x1>)
        %7 = pto.addptr %workspace, %tile : !pto.ptr<bf16> -> !pto.ptr<bf16>
        %8 = pto.make_tensor_view %7, shape = [%c1, %c1], strides = [%c1, %c1] : !pto.tensor_view<?x?xbf16>
        %9 = pto.partition_view %8, offsets = [%c0, %c0], sizes = [%c1, %c1] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<1x1xbf16>
        pto.tstore ins(%workspace_tile : !pto.tile_buf<vec, 1x16xbf16, valid=1x1>) outs(%9 : !pto.partition_tensor_view<1x1xbf16>)
      } {pto.independent}
      scf.for %iteration = %c0 to %c3 step %c1 {
        %workspace_tile_1 = pto.alloc_tile : !pto.tile_buf<vec, 1x16xbf16, valid=1x10>
        %10 = pto.make_tensor_view %workspace, shape = [%c1, %c10], strides = [%c10, %c1] : !pto.tensor_view<?x?xbf16>
        %11 = pto.partition_view %10, offsets = [%c0, %c0], sizes = [%c1, %c10] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<1x10xbf16>
        pto.tload ins(%11 : !pto.partition_tensor_view<1x10xbf16>) outs(%workspace_tile_1 : !pto.tile_buf<vec, 1x16xbf16, valid=1x10>)
        %as_f32_1 = pto.alloc_tile : !pto.tile_buf<vec, 1x16xf32, valid=1x10>
        pto.tcvt ins(%workspace_tile_1 {rmode = #pto<round_mode NONE>} : !pto.tile_buf<vec, 1x16xbf16, valid=1x10>) outs(%as_f32_1 : !pto.tile_buf<vec, 1x16xf32, valid=1x10>)
        %sum_2 = pto.alloc_tile : !pto.tile_buf<vec, 1x16xf32, valid=1x10>
        pto.tadd ins(%as_f32_1, %as_f32_1 : !pto.tile_buf<vec, 1x16xf32, valid=1x10>, !pto.tile_buf<vec, 1x16xf32, valid=1x10>) outs(%sum_2 : !pto.tile_buf<vec, 1x16xf32, valid=1x10>)
        %total = pto.alloc_tile : !pto.tile_buf<vec, 1x16xbf16, valid=1x10>
        pto.tcvt ins(%sum_2 {rmode = #pto<round_mode NONE>} : !pto.tile_buf<vec, 1x16xf32, valid=1x10>) outs(%total : !pto.tile_buf<vec, 1x16xbf16, valid=1x10>)
        %12 = pto.make_tensor_view %workspace, shape = [%c1, %c10], strides = [%c10, %c1] : !pto.tensor_view<?x?xbf16>
        %13 = pto.partition_view %12, offsets = [%c0, %c0], sizes = [%c1, %c10] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<1x10xbf16>
        pto.tstore ins(%total : !pto.tile_buf<vec, 1x16xbf16, valid=1x10>) outs(%13 : !pto.partition_tensor_view<1x10xbf16>)
      }
      %workspace_tile_2 = pto.alloc_tile : !pto.tile_buf<vec, 1x16xbf16, valid=1x10>
      %14 = pto.make_tensor_view %workspace, shape = [%c1, %c10], strides = [%c10, %c1] : !pto.tensor_view<?x?xbf16>
      %15 = pto.partition_view %14, offsets = [%c0, %c0], sizes = [%c1, %c10] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<1x10xbf16>
      pto.tload ins(%15 : !pto.partition_tensor_view<1x10xbf16>) outs(%workspace_tile_2 : !pto.tile_buf<vec, 1x16xbf16, valid=1x10>)
      %16 = pto.make_tensor_view %out, shape = [%c1, %c10], strides = [%c10, %c1] : !pto.tensor_view<?x?xbf16>
      %17 = pto.partition_view %16, offsets = [%c0, %c0], sizes = [%c1, %c10] : !pto.tensor_view<?x?xbf16> -> !pto.partition_tensor_view<1x10xbf16>
      pto.tstore ins(%workspace_tile_2 : !pto.tile_buf<vec, 1x16xbf16, valid=1x10>) outs(%17 : !pto.partition_tensor_view<1x10xbf16>)
    }
    func.return
  }
}
