builtin.module attributes {pto.target_arch = "a3", pto.programs = [{name = "doubled", parameters = [["x", memref<40xbf16>, 1 : i64, 0 : i64], ["out", memref<20xbf16>, 0 : i64, 1 : i64]], stages = ["doubled"], workspaces = [[bf16, 20 : i64]], in_place = [], blocks = 1 : i64}], pto.scheduled} {
  func.func @doubled(%x: !ascendc.pointer<bf16>, %out: !ascendc.pointer<bf16>, %workspace: !ascendc.pointer<bf16>) attributes {pto.entry, ascendc.kernel} {
    %c40 = arith.constant 40 : index
    %c32 = arith.constant 32 : index
    %c160 = arith.constant 160 : index
    %c1 = arith.constant 1 : index
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %c20 = arith.constant 20 : index
    %c320 = arith.constant 320 : index
    ascendc.init_soc_state
    ascendc.disable_saturation
    %x_gm = ascendc.global_tensor %x : !ascendc.pointer<bf16> -> !ascendc.global<bf16>
    %out_gm = ascendc.global_tensor %out : !ascendc.pointer<bf16> -> !ascendc.global<bf16>
    %workspace_gm = ascendc.global_tensor %workspace : !ascendc.pointer<bf16> -> !ascendc.global<bf16>
    %0 = arith.constant 1920 : i64
    %c1408 = arith.constant 1408 : index
    %1 = arith.constant 1536 : i64
    %c1280 = arith.constant 1280 : index
    %c64 = arith.constant 64 : index
    %c1_1 = arith.constant 1 : index
    %2 = arith.constant 640 : i64
    %3 = arith.constant 1280 : i64
    %4 = arith.constant 0 : i64
    %c3 = arith.constant 3 : index
    %c0_1 = arith.constant 0 : index
    %c1_2 = arith.constant 1 : index
    %5 = ascendc.get_block_idx
    %block = arith.index_cast %5 : i64 to index
    %6 = arith.cmpi eq, %block, %c0_1 : index
    scf.if %6 {
      %x_tile = ascendc.local_tensor %4, %c320 : i64 -> !ascendc.local<bf16>
      %7 = ascendc.offset %x_gm[%c1_2] : !ascendc.global<bf16> -> !ascendc.global<bf16>
      ascendc.load %x_tile, %7 rows(%c20) bytes(%c2) gaps(%c2, %c0) : !ascendc.local<bf16>, !ascendc.global<bf16>
      ascendc.set_flag <PIPE_MTE2> -> <PIPE_V>, %c1
      %as_f32 = ascendc.local_tensor %3, %c160 : i64 -> !ascendc.local<f32>
      ascendc.wait_flag <PIPE_MTE2> -> <PIPE_V>, %c1
      ascendc.cast %as_f32, %x_tile CAST_NONE mask(%c1) repeat(%c20) block_strides [1, 1] repeat_strides [1, 1] : !ascendc.local<f32>, !ascendc.local<bf16>
      %sum = ascendc.local_tensor %3, %c160 : i64 -> !ascendc.local<f32>
      ascendc.pipe_barrier <PIPE_V>
      ascendc.add %sum, %as_f32, %as_f32 mask(%c1) repeat(%c20) block_strides [1, 1, 1] repeat_strides [1, 1, 1] : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<f32>
      %workspace_tile = ascendc.local_tensor %2, %c320 : i64 -> !ascendc.local<bf16>
      ascendc.pipe_barrier <PIPE_V>
      ascendc.cast %workspace_tile, %sum CAST_RINT mask(%c1) repeat(%c20) block_strides [1, 1] repeat_strides [1, 1] : !ascendc.local<bf16>, !ascendc.local<f32>
      ascendc.set_flag <PIPE_V> -> <PIPE_MTE3>, %c1
      ascendc.wait_flag <PIPE_V> -> <PIPE_MTE3>, %c1
      ascendc.store %workspace_gm, %workspace_tile rows(%c20) bytes(%c2) gaps(%c0, %c0) : !ascendc.global<bf16>, !ascendc.local<bf16>
      ascendc.set_flag <PIPE_MTE3> -> <PIPE_MTE2>, %c1
      ascendc.set_flag <PIPE_MTE3> -> <PIPE_MTE2>, %c0
      scf.for %iteration = %c0_1 to %c3 step %c1_2 {
        %slot = arith.andi %iteration, %c1_1 : index
        %8 = arith.muli %slot, %c64 : index
        %9 = arith.addi %c1280, %8 : index
        %10 = arith.index_cast %9 : index to i64
        %workspace_tile_1 = ascendc.local_tensor %10, %c32 : i64 -> !ascendc.local<bf16>
        ascendc.wait_flag <PIPE_MTE3> -> <PIPE_MTE2>, %c0
        ascendc.load %workspace_tile_1, %workspace_gm rows(%c1) bytes(%c40) gaps(%c0, %c0) : !ascendc.local<bf16>, !ascendc.global<bf16>
        ascendc.set_flag <PIPE_MTE2> -> <PIPE_V>, %c0
        %as_f32_1 = ascendc.local_tensor %1, %c32 : i64 -> !ascendc.local<f32>
        ascendc.wait_flag <PIPE_MTE2> -> <PIPE_V>, %c0
        ascendc.cast %as_f32_1, %workspace_tile_1 CAST_NONE count(%c20) : !ascendc.local<f32>, !ascendc.local<bf16>
        %sum_1 = ascendc.local_tensor %1, %c32 : i64 -> !ascendc.local<f32>
        ascendc.pipe_barrier <PIPE_V>
        ascendc.add %sum_1, %as_f32_1, %as_f32_1 count(%c20) : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<f32>
        %11 = arith.muli %slot, %c64 : index
        %12 = arith.addi %c1408, %11 : index
        %13 = arith.index_cast %12 : index to i64
        %total = ascendc.local_tensor %13, %c32 : i64 -> !ascendc.local<bf16>
        ascendc.pipe_barrier <PIPE_V>
        ascendc.cast %total, %sum_1 CAST_RINT count(%c20) : !ascendc.local<bf16>, !ascendc.local<f32>
        ascendc.set_flag <PIPE_V> -> <PIPE_MTE3>, %c0
        ascendc.wait_flag <PIPE_V> -> <PIPE_MTE3>, %c0
        ascendc.store %workspace_gm, %total rows(%c1) bytes(%c40) gaps(%c0, %c0) : !ascendc.global<bf16>, !ascendc.local<bf16>
        ascendc.set_flag <PIPE_MTE3> -> <PIPE_MTE2>, %c0
      }
      ascendc.wait_flag <PIPE_MTE3> -> <PIPE_MTE2>, %c0
      %workspace_tile_2 = ascendc.local_tensor %0, %c32 : i64 -> !ascendc.local<bf16>
      ascendc.wait_flag <PIPE_MTE3> -> <PIPE_MTE2>, %c1
      ascendc.load %workspace_tile_2, %workspace_gm rows(%c1) bytes(%c40) gaps(%c0, %c0) : !ascendc.local<bf16>, !ascendc.global<bf16>
      ascendc.set_flag <PIPE_MTE2> -> <PIPE_MTE3>, %c0
      ascendc.wait_flag <PIPE_MTE2> -> <PIPE_MTE3>, %c0
      ascendc.store %out_gm, %workspace_tile_2 rows(%c1) bytes(%c40) gaps(%c0, %c0) : !ascendc.global<bf16>, !ascendc.local<bf16>
    }
    ascendc.pipe_barrier <PIPE_ALL>
    func.return
  }
}
