builtin.module attributes {pto.target_arch = "a3", pto.programs = [{name = "rearranged", parameters = [["x", memref<4x16xi32, strided<[?, 1]>>, 1 : i64, 0 : i64], ["out", memref<16x4xi32>, 0 : i64, 1 : i64]], stages = ["rearranged"], workspaces = [], in_place = [], blocks = 1 : i64}], pto.scheduled} {
  func.func @rearranged(%x: !pto.ptr<i32>, %out: !pto.ptr<i32>, %x_stride_i: index) attributes {pto.entry} {
    %c1536 = arith.constant 1536 : index
    %0 = arith.constant 2816 : i64
    %c1024 = arith.constant 1024 : index
    %c512 = arith.constant 512 : index
    %c256 = arith.constant 256 : index
    %c1 = arith.constant 1 : index
    %1 = arith.constant 2560 : i64
    %2 = arith.constant 2304 : i64
    %3 = arith.constant 2048 : i64
    %c32 = arith.constant 32 : index
    %4 = arith.constant 2 : i32
    %c3 = arith.constant 3 : index
    %c4 = arith.constant 4 : index
    %5 = arith.constant 8 : i32
    %6 = arith.constant 0 : i32
    %c8 = arith.constant 8 : index
    %c0 = arith.constant 0 : index
    %c1_1 = arith.constant 1 : index
    %7 = pto.get_block_idx
    %block = arith.index_cast %7 : i64 to index
    %8 = arith.cmpi eq, %block, %c0 : index
    scf.if %8 {
      %9 = pto.alloc_tile addr = %3 : !pto.tile_buf<vec, 8x8xi32, valid=8x1>
      scf.for %10 = %c0 to %c8 step %c1_1 {
        %11 = arith.muli %10, %c8 : index
        %12 = arith.index_cast %10 : index to i32
        pto.tsetval ins(%11, %12 : index, i32) outs(%9 : !pto.tile_buf<vec, 8x8xi32, valid=8x1>)
      }
      pto.set_flag[<PIPE_S>, <PIPE_V>, <EVENT_ID0>]
      %positions = pto.alloc_tile addr = %2 : !pto.tile_buf<vec, 8x8xi32, valid=8x1>
      pto.wait_flag[<PIPE_S>, <PIPE_V>, <EVENT_ID0>]
      pto.tadds ins(%9, %6 : !pto.tile_buf<vec, 8x8xi32, valid=8x1>, i32) outs(%positions : !pto.tile_buf<vec, 8x8xi32, valid=8x1>)
      %positions_1 = pto.alloc_tile addr = %1 : !pto.tile_buf<vec, 8x8xi32, valid=8x1>
      pto.tadds ins(%9, %5 : !pto.tile_buf<vec, 8x8xi32, valid=8x1>, i32) outs(%positions_1 : !pto.tile_buf<vec, 8x8xi32, valid=8x1>)
      pto.set_flag[<PIPE_V>, <PIPE_MTE2>, <EVENT_ID0>]
      pto.set_flag[<PIPE_V>, <PIPE_MTE2>, <EVENT_ID1>]
      pto.set_flag[<PIPE_MTE3>, <PIPE_V>, <EVENT_ID0>]
      pto.set_flag[<PIPE_MTE3>, <PIPE_V>, <EVENT_ID1>]
      scf.for %tile = %c0 to %c4 step %c1_1 {
        %slot = arith.andi %tile, %c1 : index
        %13 = arith.muli %slot, %c256 : index
        %14 = arith.index_cast %13 : index to i64
        %x_tile = pto.alloc_tile addr = %14 : !pto.tile_buf<vec, 8x8xi32, valid=8x1>
        %15 = arith.subi %c0, %x_stride_i : index
        %16 = arith.maxsi %c0, %15 : index
        %17 = arith.muli %16, %c3 : index
        %18 = arith.muli %tile, %x_stride_i : index
        %19 = arith.addi %17, %18 : index
        %offset = arith.addi %19, %c8 : index
        %20 = pto.addptr %x, %offset : !pto.ptr<i32> -> !pto.ptr<i32>
        %21 = pto.make_tensor_view %20, shape = [%c8, %c1_1], strides = [%c1_1, %c1_1] : !pto.tensor_view<?x?xi32>
        %22 = pto.partition_view %21, offsets = [%c0, %c0], sizes = [%c8, %c1_1] : !pto.tensor_view<?x?xi32> -> !pto.partition_tensor_view<8x1xi32>
        pto.wait_flag_dyn[<PIPE_V>, <PIPE_MTE2>, %slot]
        pto.tload ins(%22 : !pto.partition_tensor_view<8x1xi32>) outs(%x_tile : !pto.tile_buf<vec, 8x8xi32, valid=8x1>)
        %23 = arith.muli %slot, %c256 : index
        %24 = arith.addi %c512, %23 : index
        %25 = arith.index_cast %24 : index to i64
        %x_tile_1 = pto.alloc_tile addr = %25 : !pto.tile_buf<vec, 8x8xi32, valid=8x1>
        %offset_1 = arith.addi %17, %18 : index
        %26 = pto.addptr %x, %offset_1 : !pto.ptr<i32> -> !pto.ptr<i32>
        %27 = pto.make_tensor_view %26, shape = [%c8, %c1_1], strides = [%c1_1, %c1_1] : !pto.tensor_view<?x?xi32>
        %28 = pto.partition_view %27, offsets = [%c0, %c0], sizes = [%c8, %c1_1] : !pto.tensor_view<?x?xi32> -> !pto.partition_tensor_view<8x1xi32>
        pto.tload ins(%28 : !pto.partition_tensor_view<8x1xi32>) outs(%x_tile_1 : !pto.tile_buf<vec, 8x8xi32, valid=8x1>)
        pto.set_flag_dyn[<PIPE_MTE2>, <PIPE_V>, %slot]
        %29 = arith.muli %slot, %c256 : index
        %30 = arith.addi %c1024, %29 : index
        %31 = arith.index_cast %30 : index to i64
        %out_tile = pto.alloc_tile addr = %31 : !pto.tile_buf<vec, 8x8xi32, valid=8x1>
        pto.wait_flag_dyn[<PIPE_MTE2>, <PIPE_V>, %slot]
        pto.wait_flag_dyn[<PIPE_MTE3>, <PIPE_V>, %slot]
        pto.tadd ins(%x_tile, %positions : !pto.tile_buf<vec, 8x8xi32, valid=8x1>, !pto.tile_buf<vec, 8x8xi32, valid=8x1>) outs(%out_tile : !pto.tile_buf<vec, 8x8xi32, valid=8x1>)
        %product = pto.alloc_tile addr = %0 : !pto.tile_buf<vec, 8x8xi32, valid=8x1>
        pto.barrier <PIPE_V>
        pto.tmuls ins(%x_tile_1, %4 : !pto.tile_buf<vec, 8x8xi32, valid=8x1>, i32) outs(%product : !pto.tile_buf<vec, 8x8xi32, valid=8x1>)
        pto.set_flag_dyn[<PIPE_V>, <PIPE_MTE2>, %slot]
        %32 = arith.muli %slot, %c256 : index
        %33 = arith.addi %c1536, %32 : index
        %34 = arith.index_cast %33 : index to i64
        %out_tile_1 = pto.alloc_tile addr = %34 : !pto.tile_buf<vec, 8x8xi32, valid=8x1>
        pto.barrier <PIPE_V>
        pto.tadd ins(%product, %positions_1 : !pto.tile_buf<vec, 8x8xi32, valid=8x1>, !pto.tile_buf<vec, 8x8xi32, valid=8x1>) outs(%out_tile_1 : !pto.tile_buf<vec, 8x8xi32, valid=8x1>)
        pto.set_flag_dyn[<PIPE_V>, <PIPE_MTE3>, %slot]
        %35 = pto.addptr %out, %tile : !pto.ptr<i32> -> !pto.ptr<i32>
        %36 = pto.make_tensor_view %35, shape = [%c8, %c1_1], strides = [%c4, %c1_1] : !pto.tensor_view<?x?xi32>
        %37 = pto.partition_view %36, offsets = [%c0, %c0], sizes = [%c8, %c1_1] : !pto.tensor_view<?x?xi32> -> !pto.partition_tensor_view<8x1xi32>
        pto.wait_flag_dyn[<PIPE_V>, <PIPE_MTE3>, %slot]
        pto.tstore ins(%out_tile : !pto.tile_buf<vec, 8x8xi32, valid=8x1>) outs(%37 : !pto.partition_tensor_view<8x1xi32>)
        %offset_2 = arith.addi %tile, %c32 : index
        %38 = pto.addptr %out, %offset_2 : !pto.ptr<i32> -> !pto.ptr<i32>
        %39 = pto.make_tensor_view %38, shape = [%c8, %c1_1], strides = [%c4, %c1_1] : !pto.tensor_view<?x?xi32>
        %40 = pto.partition_view %39, offsets = [%c0, %c0], sizes = [%c8, %c1_1] : !pto.tensor_view<?x?xi32> -> !pto.partition_tensor_view<8x1xi32>
        pto.tstore ins(%out_tile_1 : !pto.tile_buf<vec, 8x8xi32, valid=8x1>) outs(%40 : !pto.partition_tensor_view<8x1xi32>)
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
