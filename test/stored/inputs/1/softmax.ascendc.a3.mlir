builtin.module attributes {pto.target_arch = "a3", pto.programs = [{name = "softmax", parameters = [["x", memref<?x100xf32>, 1 : i64, 0 : i64], ["out", memref<?x100xf32>, 0 : i64, 1 : i64]], stages = ["softmax"], workspaces = [], in_place = [[1 : i64, 0 : i64]], blocks = ["min", ["max", ["min", ["argument", 2 : i64], ["div", ["add", ["mul", 100 : i64, ["argument", 2 : i64]], 4095 : i64], 4096 : i64]], 1 : i64], 65535 : i64]}], pto.scheduled} {
  func.func @softmax(%x: !ascendc.pointer<f32>, %out: !ascendc.pointer<f32>, %x_size_i: index, %out_size_i: index) attributes {pto.entry, ascendc.kernel} {
    %c100 = arith.constant 100 : index
    %c8 = arith.constant 8 : index
    %c7 = arith.constant 7 : index
    %c2 = arith.constant 2 : index
    %c36 = arith.constant 36 : index
    %c64 = arith.constant 64 : index
    %c1920 = arith.constant 1920 : index
    %c168480 = arith.constant 168480 : index
    %c72 = arith.constant 72 : index
    %c400 = arith.constant 400 : index
    %c7488 = arith.constant 7488 : index
    %c1 = arith.constant 1 : index
    %c0 = arith.constant 0 : index
    ascendc.init_soc_state
    %x_gm = ascendc.global_tensor %x : !ascendc.pointer<f32> -> !ascendc.global<f32>
    %out_gm = ascendc.global_tensor %out : !ascendc.pointer<f32> -> !ascendc.global<f32>
    %c59904 = arith.constant 59904 : index
    %0 = arith.constant 168192 : i64
    %1 = arith.constant 119808 : i64
    %2 = arith.constant 149760 : i64
    %c29952 = arith.constant 29952 : index
    %c1_1 = arith.constant 1 : index
    %c7200 = arith.constant 7200 : index
    %c72_1 = arith.constant 72 : index
    %c71 = arith.constant 71 : index
    %c1_2 = arith.constant 1 : index
    %3 = ascendc.get_block_idx
    %block = arith.index_cast %3 : i64 to index
    %4 = ascendc.get_block_num
    %blocks = arith.index_cast %4 : i64 to index
    %next_block = arith.addi %block, %c1_2 : index
    %5 = arith.addi %x_size_i, %c71 : index
    %tiles = arith.divsi %5, %c72_1 : index
    %6 = arith.muli %tiles, %block : index
    %first = arith.divsi %6, %blocks : index
    %7 = arith.muli %tiles, %next_block : index
    %last = arith.divsi %7, %blocks : index
    ascendc.set_flag <PIPE_V> -> <PIPE_MTE2>, %c0
    ascendc.set_flag <PIPE_V> -> <PIPE_MTE2>, %c1
    ascendc.set_flag <PIPE_MTE3> -> <PIPE_V>, %c0
    ascendc.set_flag <PIPE_MTE3> -> <PIPE_V>, %c1
    scf.for %tile = %first to %last step %c1_2 {
      %slot = arith.andi %tile, %c1_1 : index
      %row = arith.muli %tile, %c72_1 : index
      %8 = arith.subi %x_size_i, %row : index
      %rows = arith.minsi %8, %c72_1 : index
      %9 = arith.muli %slot, %c29952 : index
      %10 = arith.index_cast %9 : index to i64
      %x_tile = ascendc.local_tensor %10, %c7488 : i64 -> !ascendc.local<f32>
      %valid_rows = arith.maxsi %rows, %c0 : index
      %offset = arith.muli %tile, %c7200 : index
      ascendc.wait_flag <PIPE_V> -> <PIPE_MTE2>, %slot
      %11 = ascendc.offset %x_gm[%offset] : !ascendc.global<f32> -> !ascendc.global<f32>
      ascendc.load %x_tile, %11 rows(%valid_rows) bytes(%c400) gaps(%c0, %c0) : !ascendc.local<f32>, !ascendc.global<f32>
      ascendc.set_flag <PIPE_MTE2> -> <PIPE_V>, %slot
      %maximum_tile = ascendc.local_tensor %2, %c72 : i64 -> !ascendc.local<f32>
      ascendc.wait_flag <PIPE_MTE2> -> <PIPE_V>, %slot
      ascendc.pipe_barrier <PIPE_V>
      %workspace = ascendc.local_tensor %c168480, %c1920 : index -> !ascendc.local<f32>
      ascendc.whole_reduce_max %workspace, %x_tile mask(%c64) repeat(%valid_rows) block_strides [1, 1] repeat_strides [8, 13] : !ascendc.local<f32>, !ascendc.local<f32>
      %12 = ascendc.offset %workspace[%c1] : !ascendc.local<f32> -> !ascendc.local<f32>
      %13 = ascendc.offset %x_tile[%c64] : !ascendc.local<f32> -> !ascendc.local<f32>
      ascendc.whole_reduce_max %12, %13 mask(%c36) repeat(%valid_rows) block_strides [1, 1] repeat_strides [8, 13] : !ascendc.local<f32>, !ascendc.local<f32>
      ascendc.pipe_barrier <PIPE_V>
      ascendc.whole_reduce_max %maximum_tile, %workspace mask(%c2) repeat(%valid_rows) block_strides [1, 1] repeat_strides [1, 1] : !ascendc.local<f32>, !ascendc.local<f32>
      ascendc.pipe_barrier <PIPE_V>
      %difference = ascendc.local_tensor %1, %c7488 : i64 -> !ascendc.local<f32>
      %14 = arith.addi %valid_rows, %c7 overflow<nsw> : index
      %15 = arith.divsi %14, %c8 : index
      ascendc.brcb %workspace, %maximum_tile repeat(%15) : !ascendc.local<f32>, !ascendc.local<f32>
      ascendc.pipe_barrier <PIPE_V>
      scf.for %col = %c0 to %c100 step %c64 {
        %16 = arith.subi %c100, %col overflow<nsw> : index
        %17 = arith.minsi %16, %c64 : index
        %18 = ascendc.offset %difference[%col] : !ascendc.local<f32> -> !ascendc.local<f32>
        %19 = ascendc.offset %x_tile[%col] : !ascendc.local<f32> -> !ascendc.local<f32>
        ascendc.sub %18, %19, %workspace mask(%17) repeat(%valid_rows) block_strides [1, 1, 0] repeat_strides [13, 13, 1] : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<f32>
      }
      ascendc.pipe_barrier <PIPE_V>
      ascendc.set_flag <PIPE_V> -> <PIPE_MTE2>, %slot
      %weights = ascendc.local_tensor %1, %c7488 : i64 -> !ascendc.local<f32>
      ascendc.pipe_barrier <PIPE_V>
      scf.for %col_1 = %c0 to %c100 step %c64 {
        %20 = arith.subi %c100, %col_1 overflow<nsw> : index
        %21 = arith.minsi %20, %c64 : index
        %22 = ascendc.offset %weights[%col_1] : !ascendc.local<f32> -> !ascendc.local<f32>
        %23 = ascendc.offset %difference[%col_1] : !ascendc.local<f32> -> !ascendc.local<f32>
        ascendc.exp %22, %23 mask(%21) repeat(%valid_rows) block_strides [1, 1] repeat_strides [13, 13] : !ascendc.local<f32>, !ascendc.local<f32>
      }
      %sum = ascendc.local_tensor %0, %c72 : i64 -> !ascendc.local<f32>
      ascendc.pipe_barrier <PIPE_V>
      ascendc.whole_reduce_sum %workspace, %weights mask(%c64) repeat(%valid_rows) block_strides [1, 1] repeat_strides [8, 13] : !ascendc.local<f32>, !ascendc.local<f32>
      %24 = ascendc.offset %workspace[%c1] : !ascendc.local<f32> -> !ascendc.local<f32>
      %25 = ascendc.offset %weights[%c64] : !ascendc.local<f32> -> !ascendc.local<f32>
      ascendc.whole_reduce_sum %24, %25 mask(%c36) repeat(%valid_rows) block_strides [1, 1] repeat_strides [8, 13] : !ascendc.local<f32>, !ascendc.local<f32>
      ascendc.pipe_barrier <PIPE_V>
      ascendc.whole_reduce_sum %sum, %workspace mask(%c2) repeat(%valid_rows) block_strides [1, 1] repeat_strides [1, 1] : !ascendc.local<f32>, !ascendc.local<f32>
      ascendc.pipe_barrier <PIPE_V>
      %26 = arith.muli %slot, %c29952 : index
      %27 = arith.addi %c59904, %26 : index
      %28 = arith.index_cast %27 : index to i64
      %out_tile = ascendc.local_tensor %28, %c7488 : i64 -> !ascendc.local<f32>
      ascendc.wait_flag <PIPE_MTE3> -> <PIPE_V>, %slot
      ascendc.pipe_barrier <PIPE_V>
      ascendc.brcb %workspace, %sum repeat(%15) : !ascendc.local<f32>, !ascendc.local<f32>
      ascendc.pipe_barrier <PIPE_V>
      scf.for %col_2 = %c0 to %c100 step %c64 {
        %29 = arith.subi %c100, %col_2 overflow<nsw> : index
        %30 = arith.minsi %29, %c64 : index
        %31 = ascendc.offset %out_tile[%col_2] : !ascendc.local<f32> -> !ascendc.local<f32>
        %32 = ascendc.offset %weights[%col_2] : !ascendc.local<f32> -> !ascendc.local<f32>
        ascendc.div %31, %32, %workspace mask(%30) repeat(%valid_rows) block_strides [1, 1, 0] repeat_strides [13, 13, 1] : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<f32>
      }
      ascendc.pipe_barrier <PIPE_V>
      ascendc.set_flag <PIPE_V> -> <PIPE_MTE3>, %slot
      ascendc.wait_flag <PIPE_V> -> <PIPE_MTE3>, %slot
      %33 = ascendc.offset %out_gm[%offset] : !ascendc.global<f32> -> !ascendc.global<f32>
      ascendc.store %33, %out_tile rows(%valid_rows) bytes(%c400) gaps(%c0, %c0) : !ascendc.global<f32>, !ascendc.local<f32>
      ascendc.set_flag <PIPE_MTE3> -> <PIPE_V>, %slot
    } {pto.independent}
    ascendc.wait_flag <PIPE_V> -> <PIPE_MTE2>, %c0
    ascendc.wait_flag <PIPE_V> -> <PIPE_MTE2>, %c1
    ascendc.wait_flag <PIPE_MTE3> -> <PIPE_V>, %c0
    ascendc.wait_flag <PIPE_MTE3> -> <PIPE_V>, %c1
    ascendc.pipe_barrier <PIPE_ALL>
    func.return
  }
}
