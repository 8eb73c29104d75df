builtin.module attributes {pto.target_arch = "a3", pto.programs = [{name = "two_stages", parameters = [["x", memref<300x300xf32>, 1 : i64, 0 : i64], ["out", memref<300x300xf32>, 0 : i64, 1 : i64]], stages = ["two_stages_stage0", "two_stages_stage1", "two_stages_stage2"], workspaces = [[f32, 300 : i64], [f32, 1 : i64]], in_place = [], blocks = 22 : i64}], pto.scheduled} {
  func.func @two_stages_stage0(%x: !ascendc.pointer<f32>, %out: !ascendc.pointer<f32>, %workspace: !ascendc.pointer<f32>, %workspace_1: !ascendc.pointer<f32>) attributes {pto.entry, ascendc.kernel} {
    %c48 = arith.constant 48 : index
    %c5 = arith.constant 5 : index
    %c44 = arith.constant 44 : index
    %c256 = arith.constant 256 : index
    %c64 = arith.constant 64 : index
    %c4 = arith.constant 4 : index
    %c1920 = arith.constant 1920 : index
    %c32384 = arith.constant 32384 : index
    %c16 = arith.constant 16 : index
    %c1200 = arith.constant 1200 : index
    %c12 = arith.constant 12 : index
    %c3648 = arith.constant 3648 : index
    %c1 = arith.constant 1 : index
    %c0 = arith.constant 0 : index
    ascendc.init_soc_state
    %x_gm = ascendc.global_tensor %x : !ascendc.pointer<f32> -> !ascendc.global<f32>
    %workspace_gm = ascendc.global_tensor %workspace : !ascendc.pointer<f32> -> !ascendc.global<f32>
    %c32256 = arith.constant 32256 : index
    %c64_1 = arith.constant 64 : index
    %c14592 = arith.constant 14592 : index
    %c1_1 = arith.constant 1 : index
    %c3600 = arith.constant 3600 : index
    %c12_1 = arith.constant 12 : index
    %c25 = arith.constant 25 : index
    %c1_2 = arith.constant 1 : index
    %0 = ascendc.get_block_idx
    %block = arith.index_cast %0 : i64 to index
    %1 = ascendc.get_block_num
    %blocks = arith.index_cast %1 : i64 to index
    %next_block = arith.addi %block, %c1_2 : index
    %2 = arith.muli %c25, %block : index
    %first = arith.divsi %2, %blocks : index
    %3 = arith.muli %c25, %next_block : index
    %last = arith.divsi %3, %blocks : index
    ascendc.set_flag <PIPE_V> -> <PIPE_MTE2>, %c0
    ascendc.set_flag <PIPE_V> -> <PIPE_MTE2>, %c1
    ascendc.set_flag <PIPE_MTE3> -> <PIPE_V>, %c0
    ascendc.set_flag <PIPE_MTE3> -> <PIPE_V>, %c1
    scf.for %tile = %first to %last step %c1_2 {
      %slot = arith.andi %tile, %c1_1 : index
      %row = arith.muli %tile, %c12_1 : index
      %4 = arith.muli %slot, %c14592 : index
      %5 = arith.index_cast %4 : index to i64
      %x_tile = ascendc.local_tensor %5, %c3648 : i64 -> !ascendc.local<f32>
      %offset = arith.muli %tile, %c3600 : index
      ascendc.wait_flag <PIPE_V> -> <PIPE_MTE2>, %slot
      %6 = ascendc.offset %x_gm[%offset] : !ascendc.global<f32> -> !ascendc.global<f32>
      ascendc.load %x_tile, %6 rows(%c12) bytes(%c1200) gaps(%c0, %c0) : !ascendc.local<f32>, !ascendc.global<f32>
      ascendc.set_flag <PIPE_MTE2> -> <PIPE_V>, %slot
      %7 = arith.muli %slot, %c64_1 : index
      %8 = arith.addi %c32256, %7 : index
      %9 = arith.index_cast %8 : index to i64
      %workspace_tile = ascendc.local_tensor %9, %c16 : i64 -> !ascendc.local<f32>
      ascendc.wait_flag <PIPE_MTE2> -> <PIPE_V>, %slot
      ascendc.wait_flag <PIPE_MTE3> -> <PIPE_V>, %slot
      ascendc.pipe_barrier <PIPE_V>
      %workspace_2 = ascendc.local_tensor %c32384, %c1920 : index -> !ascendc.local<f32>
      scf.for %strip = %c0 to %c4 step %c1 {
        %10 = ascendc.offset %workspace_2[%strip] : !ascendc.local<f32> -> !ascendc.local<f32>
        %start = arith.muli %strip, %c64 overflow<nsw> : index
        %11 = ascendc.offset %x_tile[%start] : !ascendc.local<f32> -> !ascendc.local<f32>
        ascendc.whole_reduce_max %10, %11 mask(%c64) repeat(%c12) block_strides [1, 1] repeat_strides [8, 38] : !ascendc.local<f32>, !ascendc.local<f32>
      }
      %12 = ascendc.offset %workspace_2[%c4] : !ascendc.local<f32> -> !ascendc.local<f32>
      %13 = ascendc.offset %x_tile[%c256] : !ascendc.local<f32> -> !ascendc.local<f32>
      ascendc.whole_reduce_max %12, %13 mask(%c44) repeat(%c12) block_strides [1, 1] repeat_strides [8, 38] : !ascendc.local<f32>, !ascendc.local<f32>
      ascendc.pipe_barrier <PIPE_V>
      ascendc.whole_reduce_max %workspace_tile, %workspace_2 mask(%c5) repeat(%c12) block_strides [1, 1] repeat_strides [1, 1] : !ascendc.local<f32>, !ascendc.local<f32>
      ascendc.pipe_barrier <PIPE_V>
      ascendc.set_flag <PIPE_V> -> <PIPE_MTE3>, %slot
      ascendc.set_flag <PIPE_V> -> <PIPE_MTE2>, %slot
      ascendc.wait_flag <PIPE_V> -> <PIPE_MTE3>, %slot
      %14 = ascendc.offset %workspace_gm[%row] : !ascendc.global<f32> -> !ascendc.global<f32>
      ascendc.store %14, %workspace_tile rows(%c1) bytes(%c48) gaps(%c0, %c0) : !ascendc.global<f32>, !ascendc.local<f32>
      ascendc.set_flag <PIPE_MTE3> -> <PIPE_V>, %slot
    } {pto.independent}
    ascendc.wait_flag <PIPE_V> -> <PIPE_MTE2>, %c0
    ascendc.wait_flag <PIPE_V> -> <PIPE_MTE2>, %c1
    ascendc.wait_flag <PIPE_MTE3> -> <PIPE_V>, %c0
    ascendc.wait_flag <PIPE_MTE3> -> <PIPE_V>, %c1
    ascendc.pipe_barrier <PIPE_ALL>
    func.return
  }
  func.func @two_stages_stage1(%x: !ascendc.pointer<f32>, %out: !ascendc.pointer<f32>, %workspace: !ascendc.pointer<f32>, %workspace_1: !ascendc.pointer<f32>) attributes {pto.entry, ascendc.kernel} {
    %c5 = arith.constant 5 : index
    %c44 = arith.constant 44 : index
    %c256 = arith.constant 256 : index
    %c4 = arith.constant 4 : index
    %c1920 = arith.constant 1920 : index
    %c1504 = arith.constant 1504 : index
    %c64 = arith.constant 64 : index
    %c8 = arith.constant 8 : index
    %c0 = arith.constant 0 : index
    %c1200 = arith.constant 1200 : index
    %c1 = arith.constant 1 : index
    %c304 = arith.constant 304 : index
    ascendc.init_soc_state
    %workspace_gm = ascendc.global_tensor %workspace : !ascendc.pointer<f32> -> !ascendc.global<f32>
    %workspace_gm_1 = ascendc.global_tensor %workspace_1 : !ascendc.pointer<f32> -> !ascendc.global<f32>
    %0 = arith.constant 1472 : i64
    %1 = arith.constant 0 : i64
    %c0_1 = arith.constant 0 : index
    %2 = ascendc.get_block_idx
    %block = arith.index_cast %2 : i64 to index
    %3 = arith.cmpi eq, %block, %c0_1 : index
    scf.if %3 {
      %workspace_tile = ascendc.local_tensor %1, %c304 : i64 -> !ascendc.local<f32>
      ascendc.load %workspace_tile, %workspace_gm rows(%c1) bytes(%c1200) gaps(%c0, %c0) : !ascendc.local<f32>, !ascendc.global<f32>
      ascendc.set_flag <PIPE_MTE2> -> <PIPE_V>, %c0
      %workspace_tile_1 = ascendc.local_tensor %0, %c8 : i64 -> !ascendc.local<f32>
      ascendc.wait_flag <PIPE_MTE2> -> <PIPE_V>, %c0
      %workspace_2 = ascendc.local_tensor %c1504, %c1920 : index -> !ascendc.local<f32>
      ascendc.whole_reduce_min %workspace_2, %workspace_tile mask(%c64) repeat(%c4) block_strides [1, 1] repeat_strides [1, 8] : !ascendc.local<f32>, !ascendc.local<f32>
      %4 = ascendc.offset %workspace_2[%c4] : !ascendc.local<f32> -> !ascendc.local<f32>
      %5 = ascendc.offset %workspace_tile[%c256] : !ascendc.local<f32> -> !ascendc.local<f32>
      ascendc.whole_reduce_min %4, %5 mask(%c44) repeat(%c1) block_strides [1, 1] repeat_strides [8, 38] : !ascendc.local<f32>, !ascendc.local<f32>
      ascendc.pipe_barrier <PIPE_V>
      ascendc.whole_reduce_min %workspace_tile_1, %workspace_2 mask(%c5) repeat(%c1) block_strides [1, 1] repeat_strides [8, 1] : !ascendc.local<f32>, !ascendc.local<f32>
      ascendc.pipe_barrier <PIPE_V>
      ascendc.set_flag <PIPE_V> -> <PIPE_MTE3>, %c0
      ascendc.wait_flag <PIPE_V> -> <PIPE_MTE3>, %c0
      ascendc.store %workspace_gm_1, %workspace_tile_1 rows(%c1) bytes(%c4) gaps(%c0, %c0) : !ascendc.global<f32>, !ascendc.local<f32>
    }
    ascendc.pipe_barrier <PIPE_ALL>
    func.return
  }
  func.func @two_stages_stage2(%x: !ascendc.pointer<f32>, %out: !ascendc.pointer<f32>, %workspace: !ascendc.pointer<f32>, %workspace_1: !ascendc.pointer<f32>) attributes {pto.entry, ascendc.kernel} {
    %c64 = arith.constant 64 : index
    %c1920 = arith.constant 1920 : index
    %c65568 = arith.constant 65568 : index
    %c4096 = arith.constant 4096 : index
    %c0 = arith.constant 0 : index
    %c4 = arith.constant 4 : index
    %c1 = arith.constant 1 : index
    %c8 = arith.constant 8 : index
    ascendc.init_soc_state
    %x_gm = ascendc.global_tensor %x : !ascendc.pointer<f32> -> !ascendc.global<f32>
    %out_gm = ascendc.global_tensor %out : !ascendc.pointer<f32> -> !ascendc.global<f32>
    %workspace_gm = ascendc.global_tensor %workspace_1 : !ascendc.pointer<f32> -> !ascendc.global<f32>
    %c32768 = arith.constant 32768 : index
    %c16384 = arith.constant 16384 : index
    %c1_1 = arith.constant 1 : index
    %0 = arith.constant 65536 : i64
    %c90000 = arith.constant 90000 : index
    %c4096_1 = arith.constant 4096 : index
    %c22 = arith.constant 22 : index
    %c1_2 = arith.constant 1 : index
    %1 = ascendc.get_block_idx
    %block = arith.index_cast %1 : i64 to index
    %2 = ascendc.get_block_num
    %blocks = arith.index_cast %2 : i64 to index
    %next_block = arith.addi %block, %c1_2 : index
    %3 = arith.muli %c22, %block : index
    %first = arith.divsi %3, %blocks : index
    %4 = arith.muli %c22, %next_block : index
    %last = arith.divsi %4, %blocks : index
    %5 = arith.cmpi slt, %first, %last : index
    scf.if %5 {
      %workspace_tile = ascendc.local_tensor %0, %c8 : i64 -> !ascendc.local<f32>
      ascendc.load %workspace_tile, %workspace_gm rows(%c1) bytes(%c4) gaps(%c0, %c0) : !ascendc.local<f32>, !ascendc.global<f32>
      ascendc.set_flag <PIPE_V> -> <PIPE_MTE2>, %c0
      ascendc.set_flag <PIPE_V> -> <PIPE_MTE2>, %c1
      ascendc.set_flag <PIPE_MTE3> -> <PIPE_V>, %c0
      ascendc.set_flag <PIPE_MTE3> -> <PIPE_V>, %c1
      scf.for %tile = %first to %last step %c1_2 {
        %slot = arith.andi %tile, %c1_1 : index
        %column = arith.muli %tile, %c4096_1 : index
        %6 = arith.subi %c90000, %column : index
        %columns = arith.minsi %6, %c4096_1 : index
        %7 = arith.muli %slot, %c16384 : index
        %8 = arith.index_cast %7 : index to i64
        %x_tile = ascendc.local_tensor %8, %c4096 : i64 -> !ascendc.local<f32>
        %valid_columns = arith.maxsi %columns, %c0 : index
        ascendc.wait_flag <PIPE_V> -> <PIPE_MTE2>, %slot
        %9 = ascendc.offset %x_gm[%column] : !ascendc.global<f32> -> !ascendc.global<f32>
        %row_bytes = arith.muli %valid_columns, %c4 overflow<nsw> : index
        ascendc.load %x_tile, %9 rows(%c1) bytes(%row_bytes) gaps(%c0, %c0) : !ascendc.local<f32>, !ascendc.global<f32>
        ascendc.set_flag <PIPE_MTE2> -> <PIPE_V>, %slot
        %10 = arith.muli %slot, %c16384 : index
        %11 = arith.addi %c32768, %10 : index
        %12 = arith.index_cast %11 : index to i64
        %out_tile = ascendc.local_tensor %12, %c4096 : i64 -> !ascendc.local<f32>
        ascendc.wait_flag <PIPE_MTE2> -> <PIPE_V>, %slot
        ascendc.wait_flag <PIPE_MTE3> -> <PIPE_V>, %slot
        %workspace_2 = ascendc.local_tensor %c65568, %c1920 : index -> !ascendc.local<f32>
        ascendc.brcb %workspace_2, %workspace_tile repeat(%c1) : !ascendc.local<f32>, !ascendc.local<f32>
        ascendc.pipe_barrier <PIPE_V>
        %13 = arith.divsi %valid_columns, %c64 : index
        %14 = arith.remsi %valid_columns, %c64 : index
        ascendc.sub %out_tile, %x_tile, %workspace_2 mask(%c64) repeat(%13) block_strides [1, 1, 0] repeat_strides [8, 8, 0] : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<f32>
        %15 = arith.cmpi sgt, %14, %c0 : index
        scf.if %15 {
          %start = arith.muli %13, %c64 overflow<nsw> : index
          %16 = ascendc.offset %out_tile[%start] : !ascendc.local<f32> -> !ascendc.local<f32>
          %17 = ascendc.offset %x_tile[%start] : !ascendc.local<f32> -> !ascendc.local<f32>
          ascendc.sub %16, %17, %workspace_2 mask(%14) repeat(%c1) block_strides [1, 1, 0] repeat_strides [8, 8, 0] : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<f32>
        }
        ascendc.pipe_barrier <PIPE_V>
        ascendc.set_flag <PIPE_V> -> <PIPE_MTE3>, %slot
        ascendc.set_flag <PIPE_V> -> <PIPE_MTE2>, %slot
        ascendc.wait_flag <PIPE_V> -> <PIPE_MTE3>, %slot
        %18 = ascendc.offset %out_gm[%column] : !ascendc.global<f32> -> !ascendc.global<f32>
        ascendc.store %18, %out_tile rows(%c1) bytes(%row_bytes) gaps(%c0, %c0) : !ascendc.global<f32>, !ascendc.local<f32>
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
