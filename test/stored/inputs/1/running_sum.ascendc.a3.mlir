builtin.module attributes {pto.target_arch = "a3", pto.programs = [{name = "running_sum", parameters = [["x", memref<?x8xf32>, 1 : i64, 0 : i64], ["out", memref<?x8xf32>, 0 : i64, 1 : i64]], stages = ["running_sum"], workspaces = [[f32, 8 : i64], [f32, 8 : i64]], in_place = [], blocks = 1 : i64}], pto.scheduled} {
  func.func @running_sum(%x: !ascendc.pointer<f32>, %out: !ascendc.pointer<f32>, %x_size_i: index, %out_size_i: index, %workspace: !ascendc.pointer<f32>, %workspace_1: !ascendc.pointer<f32>) attributes {pto.entry, ascendc.kernel} {
    %c0 = arith.constant 0 : index
    %c32 = arith.constant 32 : index
    %c1 = arith.constant 1 : index
    %c8 = arith.constant 8 : index
    ascendc.init_soc_state
    %x_gm = ascendc.global_tensor %x : !ascendc.pointer<f32> -> !ascendc.global<f32>
    %out_gm = ascendc.global_tensor %out : !ascendc.pointer<f32> -> !ascendc.global<f32>
    %workspace_gm = ascendc.global_tensor %workspace : !ascendc.pointer<f32> -> !ascendc.global<f32>
    %workspace_gm_1 = ascendc.global_tensor %workspace_1 : !ascendc.pointer<f32> -> !ascendc.global<f32>
    %c256 = arith.constant 256 : index
    %c192 = arith.constant 192 : index
    %c128 = arith.constant 128 : index
    %c64 = arith.constant 64 : index
    %c32_1 = arith.constant 32 : index
    %c1_1 = arith.constant 1 : index
    %0 = arith.constant 320 : i64
    %c4 = arith.constant 4 : index
    %c8_1 = arith.constant 8 : index
    %1 = arith.constant 0.000000e+00 : f32
    %c0_1 = arith.constant 0 : index
    %c1_2 = arith.constant 1 : index
    %2 = ascendc.get_block_idx
    %block = arith.index_cast %2 : i64 to index
    %3 = arith.cmpi eq, %block, %c0_1 : index
    scf.if %3 {
      %total = ascendc.local_tensor %0, %c8 : i64 -> !ascendc.local<f32>
      ascendc.duplicate %total, %1 count(%c8) : !ascendc.local<f32>, f32
      ascendc.set_flag <PIPE_V> -> <PIPE_MTE3>, %c1
      ascendc.wait_flag <PIPE_V> -> <PIPE_MTE3>, %c1
      ascendc.store %workspace_gm, %total rows(%c1) bytes(%c32) gaps(%c0, %c0) : !ascendc.global<f32>, !ascendc.local<f32>
      ascendc.set_flag <PIPE_MTE3> -> <PIPE_MTE2>, %c1
      scf.for %iteration = %c0_1 to %x_size_i step %c1_2 {
        %slot = arith.andi %iteration, %c1_1 : index
        %4 = arith.remsi %iteration, %c4 : index
        %5 = arith.cmpi eq, %4, %c0_1 : index
        scf.if %5 {
          %6 = arith.muli %slot, %c32_1 : index
          %7 = arith.index_cast %6 : index to i64
          %x_tile = ascendc.local_tensor %7, %c8 : i64 -> !ascendc.local<f32>
          %offset = arith.muli %iteration, %c8_1 : index
          %8 = ascendc.offset %x_gm[%offset] : !ascendc.global<f32> -> !ascendc.global<f32>
          ascendc.load %x_tile, %8 rows(%c1) bytes(%c32) gaps(%c0, %c0) : !ascendc.local<f32>, !ascendc.global<f32>
          ascendc.set_flag <PIPE_MTE2> -> <PIPE_MTE3>, %c0
          ascendc.wait_flag <PIPE_MTE2> -> <PIPE_MTE3>, %c0
          ascendc.store %workspace_gm_1, %x_tile rows(%c1) bytes(%c32) gaps(%c0, %c0) : !ascendc.global<f32>, !ascendc.local<f32>
          ascendc.wait_flag <PIPE_MTE3> -> <PIPE_MTE2>, %c1
          ascendc.set_flag <PIPE_MTE2> -> <PIPE_V>, %c0
          ascendc.wait_flag <PIPE_MTE2> -> <PIPE_V>, %c0
          ascendc.set_flag <PIPE_V> -> <PIPE_MTE3>, %c0
          ascendc.wait_flag <PIPE_V> -> <PIPE_MTE3>, %c0
          ascendc.pipe_barrier <PIPE_MTE3>
          ascendc.set_flag <PIPE_MTE3> -> <PIPE_MTE2>, %c0
        } else {
          ascendc.set_flag <PIPE_MTE2> -> <PIPE_MTE3>, %c0
          ascendc.wait_flag <PIPE_MTE2> -> <PIPE_MTE3>, %c0
          %9 = arith.muli %slot, %c32_1 : index
          %10 = arith.addi %c64, %9 : index
          %11 = arith.index_cast %10 : index to i64
          %workspace_tile = ascendc.local_tensor %11, %c8 : i64 -> !ascendc.local<f32>
          ascendc.wait_flag <PIPE_MTE3> -> <PIPE_MTE2>, %c1
          ascendc.load %workspace_tile, %workspace_gm rows(%c1) bytes(%c32) gaps(%c0, %c0) : !ascendc.local<f32>, !ascendc.global<f32>
          %12 = arith.muli %slot, %c32_1 : index
          %13 = arith.addi %c128, %12 : index
          %14 = arith.index_cast %13 : index to i64
          %x_tile_1 = ascendc.local_tensor %14, %c8 : i64 -> !ascendc.local<f32>
          %offset_1 = arith.muli %iteration, %c8_1 : index
          %15 = ascendc.offset %x_gm[%offset_1] : !ascendc.global<f32> -> !ascendc.global<f32>
          ascendc.load %x_tile_1, %15 rows(%c1) bytes(%c32) gaps(%c0, %c0) : !ascendc.local<f32>, !ascendc.global<f32>
          ascendc.set_flag <PIPE_MTE2> -> <PIPE_V>, %c0
          %16 = arith.muli %slot, %c32_1 : index
          %17 = arith.addi %c192, %16 : index
          %18 = arith.index_cast %17 : index to i64
          %workspace_tile_1 = ascendc.local_tensor %18, %c8 : i64 -> !ascendc.local<f32>
          ascendc.wait_flag <PIPE_MTE2> -> <PIPE_V>, %c0
          ascendc.add %workspace_tile_1, %workspace_tile, %x_tile_1 count(%c8) : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<f32>
          ascendc.set_flag <PIPE_V> -> <PIPE_MTE3>, %c0
          ascendc.wait_flag <PIPE_V> -> <PIPE_MTE3>, %c0
          ascendc.pipe_barrier <PIPE_MTE3>
          ascendc.store %workspace_gm_1, %workspace_tile_1 rows(%c1) bytes(%c32) gaps(%c0, %c0) : !ascendc.global<f32>, !ascendc.local<f32>
          ascendc.set_flag <PIPE_MTE3> -> <PIPE_MTE2>, %c0
        }
        %19 = arith.muli %slot, %c32_1 : index
        %20 = arith.addi %c256, %19 : index
        %21 = arith.index_cast %20 : index to i64
        %workspace_tile_2 = ascendc.local_tensor %21, %c8 : i64 -> !ascendc.local<f32>
        ascendc.wait_flag <PIPE_MTE3> -> <PIPE_MTE2>, %c0
        ascendc.load %workspace_tile_2, %workspace_gm_1 rows(%c1) bytes(%c32) gaps(%c0, %c0) : !ascendc.local<f32>, !ascendc.global<f32>
        ascendc.set_flag <PIPE_MTE2> -> <PIPE_MTE3>, %c1
        %offset_2 = arith.muli %iteration, %c8_1 : index
        ascendc.wait_flag <PIPE_MTE2> -> <PIPE_MTE3>, %c1
        %22 = ascendc.offset %out_gm[%offset_2] : !ascendc.global<f32> -> !ascendc.global<f32>
        ascendc.store %22, %workspace_tile_2 rows(%c1) bytes(%c32) gaps(%c0, %c0) : !ascendc.global<f32>, !ascendc.local<f32>
        ascendc.store %workspace_gm, %workspace_tile_2 rows(%c1) bytes(%c32) gaps(%c0, %c0) : !ascendc.global<f32>, !ascendc.local<f32>
        ascendc.set_flag <PIPE_MTE3> -> <PIPE_MTE2>, %c1
      }
      ascendc.wait_flag <PIPE_MTE3> -> <PIPE_MTE2>, %c1
    }
    ascendc.pipe_barrier <PIPE_ALL>
    func.return
  }
}
