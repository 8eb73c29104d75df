builtin.module attributes {pto.target_arch = "a3", pto.programs = [{name = "rearranged", parameters = [["x", memref<4x16xi32, strided<[?, 1]>>, 1 : i64, 0 : i64], ["out", memref<16x4xi32>, 0 : i64, 1 : i64]], stages = ["rearranged"], workspaces = [], in_place = [], blocks = 1 : i64}], pto.portable} {
  func.func @rearranged(%x: !pto.ptr<i32>, %out: !pto.ptr<i32>, %x_stride_i: index) attributes {pto.entry} {
    %c32 = arith.constant 32 : index
    %0 = arith.constant 2 : i32
    %c3 = arith.constant 3 : index
    %c4 = arith.constant 4 : index
    %1 = arith.constant 8 : i32
    %2 = arith.constant 0 : i32
    %c8 = arith.constant 8 : index
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %3 = pto.get_block_idx
    %block = arith.index_cast %3 : i64 to index
    %next_block = arith.addi %block, %c1 : index
    %4 = arith.cmpi eq, %block, %c0 : index
    scf.if %4 {
      %5 = pto.alloc_tile : !pto.tile_buf<vec, 8x8xi32, valid=8x1>
      scf.for %6 = %c0 to %c8 step %c1 {
        %7 = arith.muli %6, %c8 : index
        %8 = arith.index_cast %6 : index to i32
        pto.tsetval ins(%7, %8 : index, i32) outs(%5 : !pto.tile_buf<vec, 8x8xi32, valid=8x1>)
      }
      %positions = pto.alloc_tile : !pto.tile_buf<vec, 8x8xi32, valid=8x1>
      pto.tadds ins(%5, %2 : !pto.tile_buf<vec, 8x8xi32, valid=8x1>, i32) outs(%positions : !pto.tile_buf<vec, 8x8xi32, valid=8x1>)
      %positions_1 = pto.alloc_tile : !pto.tile_buf<vec, 8x8xi32, valid=8x1>
      pto.tadds ins(%5, %1 : !pto.tile_buf<vec, 8x8xi32, valid=8x1>, i32) outs(%positions_1 : !pto.tile_buf<vec, 8x8xi32, valid=8x1>)
      scf.for %tile = %c0 to %c4 step %c1 {
        %x_tile = pto.alloc_tile : !pto.tile_buf<vec, 8x8xi32, valid=8x1>
        %9 = arith.subi %c0, %x_stride_i : index
        %10 = arith.maxsi %c0, %9 : index
        %11 = arith.muli %10, %c3 : index
        %12 = arith.muli %tile, %x_stride_i : index
        %13 = arith.addi %11, %12 : index
        %offset = arith.addi %13, %c8 : index
        %14 = pto.addptr %x, %offset : !pto.ptr<i32> -> !pto.ptr<i32>
        %15 = pto.make_tensor_view %14, shape = [%c8, %c1], strides = [%c1, %c1] : !pto.tensor_view<?x?xi32>
        %16 = pto.partition_view %15, offsets = [%c0, %c0], sizes = [%c8, %c1] : !pto.tensor_view<?x?xi32> -> !pto.partition_tensor_view<8x1xi32>
        pto.tload ins(%16 : !pto.partition_tensor_view<8x1xi32>) outs(%x_tile : !pto.tile_buf<vec, 8x8xi32, valid=8x1>)
        %x_tile_1 = pto.alloc_tile : !pto.tile_buf<vec, 8x8xi32, valid=8x1>
        %offset_1 = arith.addi %11, %12 : index
        %17 = pto.addptr %x, %offset_1 : !pto.ptr<i32> -> !pto.ptr<i32>
        %18 = pto.make_tensor_view %17, shape = [%c8, %c1], strides = [%c1, %c1] : !pto.tensor_view<?x?xi32>
        %19 = pto.partition_view %18, offsets = [%c0, %c0], sizes = [%c8, %c1] : !pto.tensor_view<?x?xi32> -> !pto.partition_tensor_view<8x1xi32>
        pto.tload ins(%19 : !pto.partition_tensor_view<8x1xi32>) outs(%x_tile_1 : !pto.tile_buf<vec, 8x8xi32, valid=8x1>)
        %out_tile = pto.alloc_tile : !pto.tile_buf<vec, 8x8xi32, valid=8x1>
        pto.tadd ins(%x_tile, %positions : !pto.tile_buf<vec, 8x8xi32, valid=8x1>, !pto.tile_buf<vec, 8x8xi32, valid=8x1>) outs(%out_tile : !pto.tile_buf<vec, 8x8xi32, valid=8x1>)
        %product = pto.alloc_tile : !pto.tile_buf<vec, 8x8xi32, valid=8x1>
        pto.tmuls ins(%x_tile_1, %0 : !pto.tile_buf<vec, 8x8xi32, valid=8x1>, i32) outs(%product : !pto.tile_buf<vec, 8x8xi32, valid=8x1>)
        %out_tile_1 = pto.alloc_tile : !pto.tile_buf<vec, 8x8xi32, valid=8x1>
        pto.tadd ins(%product, %positions_1 : !pto.tile_buf<vec, 8x8xi32, valid=8x1>, !pto.tile_buf<vec, 8x8xi32, valid=8x1>) outs(%out_tile_1 : !pto.tile_buf<vec, 8x8xi32, valid=8x1>)
        %20 = pto.addptr %out, %tile : !pto.ptr<i32> -> !pto.ptr<i32>
        %21 = pto.make_tensor_view %20, shape = [%c8, %c1], strides = [%c4, %c1] : !pto.tensor_view<?x?xi32>
        %22 = pto.partition_view %21, offsets = [%c0, %c0], sizes = [%c8, %c1] : !pto.tensor_view<?x?xi32> -> !pto.partition_tensor_view<8x1xi32>
        pto.tstore ins(%out_tile : !pto.tile_buf<vec, 8x8xi32, valid=8x1>) outs(%22 : !pto.partition_tensor_view<8x1xi32>)
        %offset_2 = arith.addi %tile, %c32 : index
        %23 = pto.addptr %out, %offset_2 : !pto.ptr<i32> -> !pto.ptr<i32>
        %24 = pto.make_tensor_view %23, shape = [%c8, %c1], strides = [%c4, %c1] : !pto.tensor_view<?x?xi32>
        %25 = pto.partition_view %24, offsets = [%c0, %c0], sizes = [%c8, %c1] : !pto.tensor_view<?x?xi32> -> !pto.partition_tensor_view<8x1xi32>
        pto.tstore ins(%out_tile_1 : !pto.tile_buf<vec, 8x8xi32, valid=8x1>) outs(%25 : !pto.partition_tensor_view<8x1xi32>)
      } {pto.independent}
    }
    func.return
  }
}
