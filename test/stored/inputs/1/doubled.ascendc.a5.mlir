builtin.module attributes {pto.target_arch = "a5", pto.programs = [{name = "doubled", parameters = [["x", memref<40xbf16>, 1 : i64, 0 : i64], ["out", memref<10xbf16>, 0 : i64, 1 : i64]], stages = ["doubled"], workspaces = [[bf16, 10 : i64]], in_place = [], blocks = 1 : i64}], pto.scheduled} {
  func.func @doubled(%x: !ascendc.pointer<bf16>, %out: !ascendc.pointer<bf16>, %workspace: !ascendc.pointer<bf16>) attributes {pto.entry, ascendc.kernel} {
    %c10 = arith.constant 10 : index
    %c20 = arith.constant 20 : index
    %c8 = arith.constant 8 : index
    %c16 = arith.constant 16 : index
    %c2 = arith.constant 2 : index
    %c32 = arith.constant 32 : index
    %c1 = arith.constant 1 : index
    %c0 = arith.constant 0 : index
    ascendc.init_soc_state
    ascendc.disable_saturation
    %x_gm = ascendc.global_tensor %x : !ascendc.pointer<bf16> -> !ascendc.global<bf16>
    %out_gm = ascendc.global_tensor %out : !ascendc.pointer<bf16> -> !ascendc.global<bf16>
    %workspace_gm = ascendc.global_tensor %workspace : !ascendc.pointer<bf16> -> !ascendc.global<bf16>
    %0 = arith.constant 256 : i64
    %1 = arith.constant 128 : i64
    %c128 = arith.constant 128 : index
    %c32_1 = arith.constant 32 : index
    %2 = arith.constant 288 : i64
    %3 = arith.constant 192 : i64
    %c64 = arith.constant 64 : index
    %c1_1 = arith.constant 1 : index
    %4 = arith.constant 5.000000e-01 : f32
    %c3 = arith.constant 3 : index
    %c4 = arith.constant 4 : index
    %c10_1 = arith.constant 10 : index
    %c0_1 = arith.constant 0 : index
    %c1_2 = arith.constant 1 : index
    %5 = ascendc.get_block_idx
    %block = arith.index_cast %5 : i64 to index
    %6 = arith.cmpi eq, %block, %c0_1 : index
    scf.if %6 {
      ascendc.set_flag <PIPE_V> -> <PIPE_MTE2>, %c0
      ascendc.set_flag <PIPE_V> -> <PIPE_MTE2>, %c1
      ascendc.set_flag <PIPE_MTE3> -> <PIPE_V>, %c0
      ascendc.set_flag <PIPE_MTE3> -> <PIPE_V>, %c1
      scf.for %tile = %c0_1 to %c10_1 step %c1_2 {
        %slot = arith.andi %tile, %c1_1 : index
        %7 = arith.muli %slot, %c64 : index
        %8 = arith.index_cast %7 : index to i64
        %x_tile = ascendc.local_tensor %8, %c32 : i64 -> !ascendc.local<bf16>
        %9 = arith.muli %tile, %c4 : index
        %offset = arith.addi %9, %c1_2 : index
        ascendc.wait_flag <PIPE_V> -> <PIPE_MTE2>, %slot
        %10 = ascendc.offset %x_gm[%offset] : !ascendc.global<bf16> -> !ascendc.global<bf16>
        ascendc.load %x_tile, %10 rows(%c2) bytes(%c2) gaps(%c2, %c0) : !ascendc.local<bf16>, !ascendc.global<bf16>
        ascendc.set_flag <PIPE_MTE2> -> <PIPE_V>, %slot
        %as_f32 = ascendc.local_tensor %3, %c16 : i64 -> !ascendc.local<f32>
        ascendc.wait_flag <PIPE_MTE2> -> <PIPE_V>, %slot
        ascendc.cast %as_f32, %x_tile CAST_NONE mask(%c1) repeat(%c2) block_strides [1, 1] repeat_strides [1, 1] : !ascendc.local<f32>, !ascendc.local<bf16>
        ascendc.set_flag <PIPE_V> -> <PIPE_MTE2>, %slot
        %sum = ascendc.local_tensor %3, %c16 : i64 -> !ascendc.local<f32>
        ascendc.add %sum, %as_f32, %as_f32 mask(%c1) repeat(%c2) block_strides [1, 1, 1] repeat_strides [1, 1, 1] : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<f32>
        %sum_1 = ascendc.local_tensor %2, %c8 : i64 -> !ascendc.local<f32>
        ascendc.copy %sum_1, %sum count(%c1) : !ascendc.local<f32>, !ascendc.local<f32>
        scf.for %row = %c1 to %c2 step %c1 {
          %start = arith.muli %row, %c8 overflow<nsw> : index
          %11 = ascendc.offset %sum[%start] : !ascendc.local<f32> -> !ascendc.local<f32>
          ascendc.add %sum_1, %sum_1, %11 count(%c1) : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<f32>
        }
        %quotient = ascendc.local_tensor %2, %c8 : i64 -> !ascendc.local<f32>
        ascendc.muls %quotient, %sum_1, %4 count(%c1) : !ascendc.local<f32>, !ascendc.local<f32>, f32
        %12 = arith.muli %slot, %c32_1 : index
        %13 = arith.addi %c128, %12 : index
        %14 = arith.index_cast %13 : index to i64
        %workspace_tile = ascendc.local_tensor %14, %c16 : i64 -> !ascendc.local<bf16>
        ascendc.wait_flag <PIPE_MTE3> -> <PIPE_V>, %slot
        ascendc.cast %workspace_tile, %quotient CAST_RINT count(%c1) : !ascendc.local<bf16>, !ascendc.local<f32>
        ascendc.set_flag <PIPE_V> -> <PIPE_MTE3>, %slot
        ascendc.wait_flag <PIPE_V> -> <PIPE_MTE3>, %slot
        %15 = ascendc.offset %workspace_gm[%tile] : !ascendc.global<bf16> -> !ascendc.global<bf16>
        ascendc.store %15, %workspace_tile rows(%c1) bytes(%c2) gaps(%c0, %c0) : !ascendc.global<bf16>, !ascendc.local<bf16>
        ascendc.set_flag <PIPE_MTE3> -> <PIPE_V>, %slot
      } {pto.independent}
      ascendc.wait_flag <PIPE_V> -> <PIPE_MTE2>, %c0
      ascendc.wait_flag <PIPE_V> -> <PIPE_MTE2>, %c1
      ascendc.wait_flag <PIPE_MTE3> -> <PIPE_V>, %c0
      ascendc.wait_flag <PIPE_MTE3> -> <PIPE_V>, %c1
      ascendc.pipe_barrier <PIPE_ALL>
      ascendc.set_flag <PIPE_MTE3> -> <PIPE_MTE2>, %c0
      scf.for %iteration = %c0_1 to %c3 step %c1_2 {
        %slot_1 = arith.andi %iteration, %c1_1 : index
        %16 = arith.muli %slot_1, %c32_1 : index
        %17 = arith.index_cast %16 : index to i64
        %workspace_tile_1 = ascendc.local_tensor %17, %c16 : i64 -> !ascendc.local<bf16>
        ascendc.wait_flag <PIPE_MTE3> -> <PIPE_MTE2>, %c0
        ascendc.load %workspace_tile_1, %workspace_gm rows(%c1) bytes(%c20) gaps(%c0, %c0) : !ascendc.local<bf16>, !ascendc.global<bf16>
        ascendc.set_flag <PIPE_MTE2> -> <PIPE_V>, %c0
        %as_f32_1 = ascendc.local_tensor %1, %c16 : i64 -> !ascendc.local<f32>
        ascendc.wait_flag <PIPE_MTE2> -> <PIPE_V>, %c0
        ascendc.cast %as_f32_1, %workspace_tile_1 CAST_NONE count(%c10) : !ascendc.local<f32>, !ascendc.local<bf16>
        %sum_2 = ascendc.local_tensor %1, %c16 : i64 -> !ascendc.local<f32>
        ascendc.add %sum_2, %as_f32_1, %as_f32_1 count(%c10) : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<f32>
        %18 = arith.muli %slot_1, %c32_1 : index
        %19 = arith.addi %c64, %18 : index
        %20 = arith.index_cast %19 : index to i64
        %total = ascendc.local_tensor %20, %c16 : i64 -> !ascendc.local<bf16>
        ascendc.cast %total, %sum_2 CAST_RINT count(%c10) : !ascendc.local<bf16>, !ascendc.local<f32>
        ascendc.set_flag <PIPE_V> -> <PIPE_MTE3>, %c0
        ascendc.wait_flag <PIPE_V> -> <PIPE_MTE3>, %c0
        ascendc.store %workspace_gm, %total rows(%c1) bytes(%c20) gaps(%c0, %c0) : !ascendc.global<bf16>, !ascendc.local<bf16>
        ascendc.set_flag <PIPE_MTE3> -> <PIPE_MTE2>, %c0
      }
      ascendc.wait_flag <PIPE_MTE3> -> <PIPE_MTE2>, %c0
      %workspace_tile_2 = ascendc.local_tensor %0, %c16 : i64 -> !ascendc.local<bf16>
      ascendc.load %workspace_tile_2, %workspace_gm rows(%c1) bytes(%c20) gaps(%c0, %c0) : !ascendc.local<bf16>, !ascendc.global<bf16>
      ascendc.set_flag <PIPE_MTE2> -> <PIPE_MTE3>, %c0
      ascendc.wait_flag <PIPE_MTE2> -> <PIPE_MTE3>, %c0
      ascendc.store %out_gm, %workspace_tile_2 rows(%c1) bytes(%c20) gaps(%c0, %c0) : !ascendc.global<bf16>, !ascendc.local<bf16>
    }
    ascendc.pipe_barrier <PIPE_ALL>
    func.return
  }
}
