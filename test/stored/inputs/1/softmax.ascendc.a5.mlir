builtin.module attributes {pto.target_arch = "a5", pto.programs = [{name = "softmax", parameters = [["x", memref<?x100xf32>, 1 : i64, 0 : i64], ["out", memref<?x100xf32>, 0 : i64, 1 : i64]], stages = ["softmax"], workspaces = [], in_place = [[1 : i64, 0 : i64]], blocks = ["min", ["max", ["min", ["argument", 2 : i64], ["div", ["add", ["mul", 100 : i64, ["argument", 2 : i64]], 4095 : i64], 4096 : i64]], 1 : i64], 65535 : i64]}], pto.scheduled} {
  func.func @softmax(%x: !ascendc.pointer<f32>, %out: !ascendc.pointer<f32>, %x_size_i: index, %out_size_i: index) attributes {pto.entry, ascendc.kernel} {
    %c100 = arith.constant 100 : index
    %c7 = arith.constant 7 : index
    %c2 = arith.constant 2 : index
    %c36 = arith.constant 36 : index
    %c64 = arith.constant 64 : index
    %c1920 = arith.constant 1920 : index
    %c204288 = arith.constant 204288 : index
    %c8 = arith.constant 8 : index
    %c104 = arith.constant 104 : index
    %c400 = arith.constant 400 : index
    %c10192 = arith.constant 10192 : index
    %c1 = arith.constant 1 : index
    %c0 = arith.constant 0 : index
    ascendc.init_soc_state
    %x_gm = ascendc.global_tensor %x : !ascendc.pointer<f32> -> !ascendc.global<f32>
    %out_gm = ascendc.global_tensor %out : !ascendc.pointer<f32> -> !ascendc.global<f32>
    %c81536 = arith.constant 81536 : index
    %0 = arith.constant 163072 : i64
    %1 = arith.constant 203840 : i64
    %c40768 = arith.constant 40768 : index
    %c1_1 = arith.constant 1 : index
    %c9800 = arith.constant 9800 : index
    %c98 = arith.constant 98 : index
    %c97 = arith.constant 97 : index
    %c1_2 = arith.constant 1 : index
    %2 = ascendc.get_block_idx
    %block = arith.index_cast %2 : i64 to index
    %3 = ascendc.get_block_num
    %blocks = arith.index_cast %3 : i64 to index
    %next_block = arith.addi %block, %c1_2 : index
    %4 = arith.addi %x_size_i, %c97 : index
    %tiles = arith.divsi %4, %c98 : index
    %5 = arith.muli %tiles, %block : index
    %first = arith.divsi %5, %blocks : index
    %6 = arith.muli %tiles, %next_block : index
    %last = arith.divsi %6, %blocks : index
    ascendc.set_flag <PIPE_V> -> <PIPE_MTE2>, %c0
    ascendc.set_flag <PIPE_V> -> <PIPE_MTE2>, %c1
    ascendc.set_flag <PIPE_MTE3> -> <PIPE_V>, %c0
    ascendc.set_flag <PIPE_MTE3> -> <PIPE_V>, %c1
    scf.for %tile = %first to %last step %c1_2 {
      %slot = arith.andi %tile, %c1_1 : index
      %row = arith.muli %tile, %c98 : index
      %7 = arith.subi %x_size_i, %row : index
      %rows = arith.minsi %7, %c98 : index
      %8 = arith.muli %slot, %c40768 : index
      %9 = arith.index_cast %8 : index to i64
      %x_tile = ascendc.local_tensor %9, %c10192 : i64 -> !ascendc.local<f32>
      %valid_rows = arith.maxsi %rows, %c0 : index
      %offset = arith.muli %tile, %c9800 : index
      ascendc.wait_flag <PIPE_V> -> <PIPE_MTE2>, %slot
      %10 = ascendc.offset %x_gm[%offset] : !ascendc.global<f32> -> !ascendc.global<f32>
      ascendc.load %x_tile, %10 rows(%valid_rows) bytes(%c400) gaps(%c0, %c0) : !ascendc.local<f32>, !ascendc.global<f32>
      ascendc.set_flag <PIPE_MTE2> -> <PIPE_V>, %slot
      %maximum_tile = ascendc.local_tensor %1, %c104 : i64 -> !ascendc.local<f32>
      ascendc.wait_flag <PIPE_MTE2> -> <PIPE_V>, %slot
      %11 = arith.cmpi sgt, %valid_rows, %c0 : index
      %difference = ascendc.local_tensor %0, %c10192 : i64 -> !ascendc.local<f32>
      %workspace = ascendc.local_tensor %c204288, %c1920 : index -> !ascendc.local<f32>
      scf.if %11 {
        %workspace_1 = ascendc.local_tensor %c204288, %c1920 : index -> !ascendc.local<f32>
        ascendc.whole_reduce_max %workspace_1, %x_tile mask(%c64) repeat(%valid_rows) block_strides [1, 1] repeat_strides [8, 13] : !ascendc.local<f32>, !ascendc.local<f32>
        %12 = ascendc.offset %workspace_1[%c1] : !ascendc.local<f32> -> !ascendc.local<f32>
        %13 = ascendc.offset %x_tile[%c64] : !ascendc.local<f32> -> !ascendc.local<f32>
        ascendc.whole_reduce_max %12, %13 mask(%c36) repeat(%valid_rows) block_strides [1, 1] repeat_strides [8, 13] : !ascendc.local<f32>, !ascendc.local<f32>
        ascendc.whole_reduce_max %maximum_tile, %workspace_1 mask(%c2) repeat(%valid_rows) block_strides [1, 1] repeat_strides [1, 1] : !ascendc.local<f32>, !ascendc.local<f32>
        %14 = arith.addi %valid_rows, %c7 overflow<nsw> : index
        %15 = arith.divsi %14, %c8 : index
        ascendc.brcb %workspace, %maximum_tile repeat(%15) : !ascendc.local<f32>, !ascendc.local<f32>
        scf.for %col = %c0 to %c100 step %c64 {
          %16 = arith.subi %c100, %col overflow<nsw> : index
          %17 = arith.minsi %16, %c64 : index
          %18 = ascendc.offset %difference[%col] : !ascendc.local<f32> -> !ascendc.local<f32>
          %19 = ascendc.offset %x_tile[%col] : !ascendc.local<f32> -> !ascendc.local<f32>
          ascendc.sub %18, %19, %workspace mask(%17) repeat(%valid_rows) block_strides [1, 1, 0] repeat_strides [13, 13, 1] : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<f32>
        }
      }
      ascendc.set_flag <PIPE_V> -> <PIPE_MTE2>, %slot
      %weights = ascendc.local_tensor %0, %c10192 : i64 -> !ascendc.local<f32>
      %sum = ascendc.local_tensor %1, %c104 : i64 -> !ascendc.local<f32>
      scf.if %11 {
        scf.for %col_1 = %c0 to %c100 step %c64 {
          %20 = arith.subi %c100, %col_1 overflow<nsw> : index
          %21 = arith.minsi %20, %c64 : index
          %22 = ascendc.offset %weights[%col_1] : !ascendc.local<f32> -> !ascendc.local<f32>
          %23 = ascendc.offset %difference[%col_1] : !ascendc.local<f32> -> !ascendc.local<f32>
          ascendc.exp %22, %23 PRECISION_1ULP_FTZ_FALSE mask(%21) repeat(%valid_rows) block_strides [1, 1] repeat_strides [13, 13] : !ascendc.local<f32>, !ascendc.local<f32>
        }
        ascendc.whole_reduce_sum %workspace, %weights mask(%c64) repeat(%valid_rows) block_strides [1, 1] repeat_strides [8, 13] : !ascendc.local<f32>, !ascendc.local<f32>
        %24 = ascendc.offset %workspace[%c1] : !ascendc.local<f32> -> !ascendc.local<f32>
        %25 = ascendc.offset %weights[%c64] : !ascendc.local<f32> -> !ascendc.local<f32>
        ascendc.whole_reduce_sum %24, %25 mask(%c36) repeat(%valid_rows) block_strides [1, 1] repeat_strides [8, 13] : !ascendc.local<f32>, !ascendc.local<f32>
        ascendc.whole_reduce_sum %sum, %workspace mask(%c2) repeat(%valid_rows) block_strides [1, 1] repeat_strides [1, 1] : !ascendc.local<f32>, !ascendc.local<f32>
      }
      %26 = arith.muli %slot, %c40768 : index
      %27 = arith.addi %c81536, %26 : index
      %28 = arith.index_cast %27 : index to i64
      %out_tile = ascendc.local_tensor %28, %c10192 : i64 -> !ascendc.local<f32>
      ascendc.wait_flag <PIPE_MTE3> -> <PIPE_V>, %slot
      scf.if %11 {
        %29 = arith.addi %valid_rows, %c7 overflow<nsw> : index
        %30 = arith.divsi %29, %c8 : index
        ascendc.brcb %workspace, %sum repeat(%30) : !ascendc.local<f32>, !ascendc.local<f32>
        scf.for %col_2 = %c0 to %c100 step %c64 {
          %31 = arith.subi %c100, %col_2 overflow<nsw> : index
          %32 = arith.minsi %31, %c64 : index
          %33 = ascendc.offset %out_tile[%col_2] : !ascendc.local<f32> -> !ascendc.local<f32>
          %34 = ascendc.offset %weights[%col_2] : !ascendc.local<f32> -> !ascendc.local<f32>
          ascendc.div %33, %34, %workspace PRECISION_0ULP_FTZ_FALSE mask(%32) repeat(%valid_rows) block_strides [1, 1, 0] repeat_strides [13, 13, 1] : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<f32>
        }
      }
      ascendc.set_flag <PIPE_V> -> <PIPE_MTE3>, %slot
      ascendc.wait_flag <PIPE_V> -> <PIPE_MTE3>, %slot
      %35 = ascendc.offset %out_gm[%offset] : !ascendc.global<f32> -> !ascendc.global<f32>
      ascendc.store %35, %out_tile rows(%valid_rows) bytes(%c400) gaps(%c0, %c0) : !ascendc.global<f32>, !ascendc.local<f32>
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
