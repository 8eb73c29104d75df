builtin.module attributes {pto.target_arch = "a3", pto.programs = [{name = "rearranged", parameters = [["x", memref<4x16xi32, strided<[?, 1]>>, 1 : i64, 0 : i64], ["out", memref<16x4xi32>, 0 : i64, 1 : i64]], stages = ["rearranged"], workspaces = [], in_place = [], blocks = 1 : i64}], pto.scheduled} {
  func.func @rearranged(%x: !ascendc.pointer<i32>, %out: !ascendc.pointer<i32>, %x_stride_i: index) attributes {pto.entry, ascendc.kernel} {
    %c12 = arith.constant 12 : index
    %c4 = arith.constant 4 : index
    %c8 = arith.constant 8 : index
    %c1 = arith.constant 1 : index
    %c0 = arith.constant 0 : index
    %c64 = arith.constant 64 : index
    ascendc.init_soc_state
    %x_gm = ascendc.global_tensor %x : !ascendc.pointer<i32> -> !ascendc.global<i32>
    %out_gm = ascendc.global_tensor %out : !ascendc.pointer<i32> -> !ascendc.global<i32>
    %c1536 = arith.constant 1536 : index
    %0 = arith.constant 2816 : i64
    %c1024 = arith.constant 1024 : index
    %c512 = arith.constant 512 : index
    %c256 = arith.constant 256 : index
    %c1_1 = arith.constant 1 : index
    %1 = arith.constant 2560 : i64
    %2 = arith.constant 2304 : i64
    %3 = arith.constant 2048 : i64
    %c32 = arith.constant 32 : index
    %4 = arith.constant 2 : i32
    %c3 = arith.constant 3 : index
    %c4_1 = arith.constant 4 : index
    %5 = arith.constant 8 : i32
    %6 = arith.constant 0 : i32
    %c8_1 = arith.constant 8 : index
    %c0_1 = arith.constant 0 : index
    %c1_2 = arith.constant 1 : index
    %7 = ascendc.get_block_idx
    %block = arith.index_cast %7 : i64 to index
    %8 = arith.cmpi eq, %block, %c0_1 : index
    scf.if %8 {
      %9 = ascendc.local_tensor %3, %c64 : i64 -> !ascendc.local<i32>
      scf.for %10 = %c0_1 to %c8_1 step %c1_2 {
        %11 = arith.muli %10, %c8_1 : index
        %12 = arith.index_cast %10 : index to i32
        ascendc.set_value %9[%11], %12 : !ascendc.local<i32>, i32
      }
      ascendc.set_flag <PIPE_S> -> <PIPE_V>, %c0
      %positions = ascendc.local_tensor %2, %c64 : i64 -> !ascendc.local<i32>
      ascendc.wait_flag <PIPE_S> -> <PIPE_V>, %c0
      ascendc.adds %positions, %9, %6 mask(%c1) repeat(%c8) block_strides [1, 1] repeat_strides [1, 1] : !ascendc.local<i32>, !ascendc.local<i32>, i32
      %positions_1 = ascendc.local_tensor %1, %c64 : i64 -> !ascendc.local<i32>
      ascendc.adds %positions_1, %9, %5 mask(%c1) repeat(%c8) block_strides [1, 1] repeat_strides [1, 1] : !ascendc.local<i32>, !ascendc.local<i32>, i32
      ascendc.set_flag <PIPE_V> -> <PIPE_MTE2>, %c0
      ascendc.set_flag <PIPE_V> -> <PIPE_MTE2>, %c1
      ascendc.set_flag <PIPE_MTE3> -> <PIPE_V>, %c0
      ascendc.set_flag <PIPE_MTE3> -> <PIPE_V>, %c1
      scf.for %tile = %c0_1 to %c4_1 step %c1_2 {
        %slot = arith.andi %tile, %c1_1 : index
        %13 = arith.muli %slot, %c256 : index
        %14 = arith.index_cast %13 : index to i64
        %x_tile = ascendc.local_tensor %14, %c64 : i64 -> !ascendc.local<i32>
        %15 = arith.subi %c0_1, %x_stride_i : index
        %16 = arith.maxsi %c0_1, %15 : index
        %17 = arith.muli %16, %c3 : index
        %18 = arith.muli %tile, %x_stride_i : index
        %19 = arith.addi %17, %18 : index
        %offset = arith.addi %19, %c8_1 : index
        ascendc.wait_flag <PIPE_V> -> <PIPE_MTE2>, %slot
        %20 = ascendc.offset %x_gm[%offset] : !ascendc.global<i32> -> !ascendc.global<i32>
        ascendc.load %x_tile, %20 rows(%c8) bytes(%c4) gaps(%c0, %c0) : !ascendc.local<i32>, !ascendc.global<i32>
        %21 = arith.muli %slot, %c256 : index
        %22 = arith.addi %c512, %21 : index
        %23 = arith.index_cast %22 : index to i64
        %x_tile_1 = ascendc.local_tensor %23, %c64 : i64 -> !ascendc.local<i32>
        %offset_1 = arith.addi %17, %18 : index
        %24 = ascendc.offset %x_gm[%offset_1] : !ascendc.global<i32> -> !ascendc.global<i32>
        ascendc.load %x_tile_1, %24 rows(%c8) bytes(%c4) gaps(%c0, %c0) : !ascendc.local<i32>, !ascendc.global<i32>
        ascendc.set_flag <PIPE_MTE2> -> <PIPE_V>, %slot
        %25 = arith.muli %slot, %c256 : index
        %26 = arith.addi %c1024, %25 : index
        %27 = arith.index_cast %26 : index to i64
        %out_tile = ascendc.local_tensor %27, %c64 : i64 -> !ascendc.local<i32>
        ascendc.wait_flag <PIPE_MTE2> -> <PIPE_V>, %slot
        ascendc.wait_flag <PIPE_MTE3> -> <PIPE_V>, %slot
        ascendc.add %out_tile, %x_tile, %positions mask(%c1) repeat(%c8) block_strides [1, 1, 1] repeat_strides [1, 1, 1] : !ascendc.local<i32>, !ascendc.local<i32>, !ascendc.local<i32>
        %product = ascendc.local_tensor %0, %c64 : i64 -> !ascendc.local<i32>
        ascendc.pipe_barrier <PIPE_V>
        ascendc.muls %product, %x_tile_1, %4 mask(%c1) repeat(%c8) block_strides [1, 1] repeat_strides [1, 1] : !ascendc.local<i32>, !ascendc.local<i32>, i32
        ascendc.set_flag <PIPE_V> -> <PIPE_MTE2>, %slot
        %28 = arith.muli %slot, %c256 : index
        %29 = arith.addi %c1536, %28 : index
        %30 = arith.index_cast %29 : index to i64
        %out_tile_1 = ascendc.local_tensor %30, %c64 : i64 -> !ascendc.local<i32>
        ascendc.pipe_barrier <PIPE_V>
        ascendc.add %out_tile_1, %product, %positions_1 mask(%c1) repeat(%c8) block_strides [1, 1, 1] repeat_strides [1, 1, 1] : !ascendc.local<i32>, !ascendc.local<i32>, !ascendc.local<i32>
        ascendc.set_flag <PIPE_V> -> <PIPE_MTE3>, %slot
        ascendc.wait_flag <PIPE_V> -> <PIPE_MTE3>, %slot
        %31 = ascendc.offset %out_gm[%tile] : !ascendc.global<i32> -> !ascendc.global<i32>
        ascendc.store %31, %out_tile rows(%c8) bytes(%c4) gaps(%c12, %c0) : !ascendc.global<i32>, !ascendc.local<i32>
        %offset_2 = arith.addi %tile, %c32 : index
        %32 = ascendc.offset %out_gm[%offset_2] : !ascendc.global<i32> -> !ascendc.global<i32>
        ascendc.store %32, %out_tile_1 rows(%c8) bytes(%c4) gaps(%c12, %c0) : !ascendc.global<i32>, !ascendc.local<i32>
        ascendc.set_flag <PIPE_MTE3> -> <PIPE_V>, %slot
      } {pto.independent}
      ascendc.wait_flag <PIPE_V> -> <PIPE_MTE2>, %c0
      ascendc.wait_flag <PIPE_V> -> <PIPE_MTE2>, %c1
      ascendc.wait_flag <PIPE_MTE3> -> <PIPE_V>, %c0
      ascendc.wait_flag <PIPE_MTE3> -> <PIPE_V>, %c1
    }
    ascendc.pipe_barrier <PIPE_ALL>
    func.return
  }
}
