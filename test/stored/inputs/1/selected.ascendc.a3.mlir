builtin.module attributes {pto.target_arch = "a3", pto.programs = [{name = "selected", parameters = [["x", memref<3x40xbf16>, 1 : i64, 0 : i64], ["y", memref<40xbf16>, 1 : i64, 0 : i64], ["out", memref<3x40xi16>, 0 : i64, 1 : i64]], stages = ["selected"], workspaces = [], in_place = [[2 : i64, 0 : i64]], blocks = 1 : i64}], pto.scheduled} {
  func.func @selected(%x: !ascendc.pointer<bf16>, %y: !ascendc.pointer<bf16>, %out: !ascendc.pointer<i16>) attributes {pto.entry, ascendc.kernel} {
    %c120 = arith.constant 120 : index
    %c32 = arith.constant 32 : index
    %c64 = arith.constant 64 : index
    %c176 = arith.constant 176 : index
    %c96 = arith.constant 96 : index
    %c40 = arith.constant 40 : index
    %c200 = arith.constant 200 : index
    %c1 = arith.constant 1 : index
    %c48 = arith.constant 48 : index
    %c0 = arith.constant 0 : index
    %c80 = arith.constant 80 : index
    %c3 = arith.constant 3 : index
    %c144 = arith.constant 144 : index
    ascendc.init_soc_state
    ascendc.disable_saturation
    %x_gm = ascendc.global_tensor %x : !ascendc.pointer<bf16> -> !ascendc.global<bf16>
    %y_gm = ascendc.global_tensor %y : !ascendc.pointer<bf16> -> !ascendc.global<bf16>
    %out_gm = ascendc.global_tensor %out : !ascendc.pointer<i16> -> !ascendc.global<i16>
    %0 = arith.constant 960 : i64
    %1 = arith.constant 2272 : i64
    %2 = arith.constant 480 : i64
    %3 = arith.constant 1728 : i64
    %4 = arith.constant 576 : i64
    %5 = arith.constant 1344 : i64
    %6 = arith.constant 1152 : i64
    %7 = arith.constant 0 : i64
    %8 = arith.constant 2176 : i64
    %9 = arith.constant 1440 : i64
    %10 = arith.constant 16 : i32
    %11 = arith.constant -2.14748365e+09 : f32
    %12 = arith.constant 2.14748365e+09 : f32
    %13 = arith.constant 4.2949673e+09 : f32
    %14 = arith.constant 2.32830644e-10 : f32
    %15 = arith.constant 0.000000e+00 : f32
    %16 = arith.constant 3.6028797e+16 : f32
    %17 = arith.constant 5.000000e-01 : f32
    %c0_1 = arith.constant 0 : index
    %18 = ascendc.get_block_idx
    %block = arith.index_cast %18 : i64 to index
    %19 = arith.cmpi eq, %block, %c0_1 : index
    scf.if %19 {
      %x_tile = ascendc.local_tensor %9, %c144 : i64 -> !ascendc.local<bf16>
      ascendc.load %x_tile, %x_gm rows(%c3) bytes(%c80) gaps(%c0, %c0) : !ascendc.local<bf16>, !ascendc.global<bf16>
      %y_tile = ascendc.local_tensor %8, %c48 : i64 -> !ascendc.local<bf16>
      ascendc.load %y_tile, %y_gm rows(%c1) bytes(%c80) gaps(%c0, %c0) : !ascendc.local<bf16>, !ascendc.global<bf16>
      ascendc.set_flag <PIPE_MTE2> -> <PIPE_V>, %c0
      %as_f32 = ascendc.local_tensor %7, %c200 : i64 -> !ascendc.local<f32>
      ascendc.wait_flag <PIPE_MTE2> -> <PIPE_V>, %c0
      ascendc.cast %as_f32, %x_tile CAST_NONE mask(%c40) repeat(%c3) block_strides [1, 1] repeat_strides [6, 3] : !ascendc.local<f32>, !ascendc.local<bf16>
      %as_f32_1 = ascendc.local_tensor %6, %c48 : i64 -> !ascendc.local<f32>
      ascendc.cast %as_f32_1, %y_tile CAST_NONE count(%c40) : !ascendc.local<f32>, !ascendc.local<bf16>
      %mask = ascendc.local_tensor %5, %c96 : i64 -> !ascendc.local<ui8>
      %tmp = ascendc.local_tensor %4, %c176 : i64 -> !ascendc.local<f32>
      ascendc.pipe_barrier <PIPE_V>
      ascendc.copy %tmp, %as_f32_1 mask(%c40) repeat(%c3) block_strides [1, 1] repeat_strides [5, 0] : !ascendc.local<f32>, !ascendc.local<f32>
      ascendc.pipe_barrier <PIPE_V>
      scf.for %row = %c0 to %c3 step %c1 {
        %start = arith.muli %row, %c32 overflow<nsw> : index
        %20 = ascendc.offset %mask[%start] : !ascendc.local<ui8> -> !ascendc.local<ui8>
        %start_1 = arith.muli %row, %c48 overflow<nsw> : index
        %21 = ascendc.offset %as_f32[%start_1] : !ascendc.local<f32> -> !ascendc.local<f32>
        %start_2 = arith.muli %row, %c40 overflow<nsw> : index
        %22 = ascendc.offset %tmp[%start_2] : !ascendc.local<f32> -> !ascendc.local<f32>
        ascendc.compare %20, %21, %22 GT count(%c64) : !ascendc.local<ui8>, !ascendc.local<f32>, !ascendc.local<f32>
      }
      %product = ascendc.local_tensor %7, %c144 : i64 -> !ascendc.local<f32>
      ascendc.pipe_barrier <PIPE_V>
      ascendc.mul %product, %as_f32, %as_f32_1 mask(%c40) repeat(%c3) block_strides [1, 1, 1] repeat_strides [6, 6, 0] : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<f32>
      %abs_tile = ascendc.local_tensor %6, %c48 : i64 -> !ascendc.local<f32>
      ascendc.pipe_barrier <PIPE_V>
      ascendc.abs %abs_tile, %as_f32_1 count(%c40) : !ascendc.local<f32>, !ascendc.local<f32>
      %where_tile = ascendc.local_tensor %4, %c144 : i64 -> !ascendc.local<f32>
      ascendc.pipe_barrier <PIPE_V>
      ascendc.copy %where_tile, %abs_tile mask(%c40) repeat(%c3) block_strides [1, 1] repeat_strides [6, 0] : !ascendc.local<f32>, !ascendc.local<f32>
      ascendc.pipe_barrier <PIPE_V>
      scf.for %row_1 = %c0 to %c3 step %c1 {
        %start_3 = arith.muli %row_1, %c48 overflow<nsw> : index
        %23 = ascendc.offset %where_tile[%start_3] : !ascendc.local<f32> -> !ascendc.local<f32>
        %start_4 = arith.muli %row_1, %c32 overflow<nsw> : index
        %24 = ascendc.offset %mask[%start_4] : !ascendc.local<ui8> -> !ascendc.local<ui8>
        %25 = ascendc.offset %product[%start_3] : !ascendc.local<f32> -> !ascendc.local<f32>
        %26 = ascendc.offset %where_tile[%start_3] : !ascendc.local<f32> -> !ascendc.local<f32>
        ascendc.select %23, %24, %25, %26 count(%c40) : !ascendc.local<f32>, !ascendc.local<ui8>, !ascendc.local<f32>, !ascendc.local<f32>
      }
      %sum = ascendc.local_tensor %4, %c144 : i64 -> !ascendc.local<f32>
      ascendc.pipe_barrier <PIPE_V>
      ascendc.adds %sum, %where_tile, %17 mask(%c40) repeat(%c3) block_strides [1, 1] repeat_strides [6, 6] : !ascendc.local<f32>, !ascendc.local<f32>, f32
      %as_bf16 = ascendc.local_tensor %6, %c144 : i64 -> !ascendc.local<bf16>
      ascendc.pipe_barrier <PIPE_V>
      ascendc.cast %as_bf16, %sum CAST_RINT mask(%c40) repeat(%c3) block_strides [1, 1] repeat_strides [3, 6] : !ascendc.local<bf16>, !ascendc.local<f32>
      %out_tile = ascendc.local_tensor %3, %c144 : i64 -> !ascendc.local<i16>
      %tmp_1 = ascendc.local_tensor %7, %c176 : i64 -> !ascendc.local<f32>
      ascendc.pipe_barrier <PIPE_V>
      ascendc.cast %tmp_1, %as_bf16 CAST_NONE mask(%c40) repeat(%c3) block_strides [1, 1] repeat_strides [5, 3] : !ascendc.local<f32>, !ascendc.local<bf16>
      %tmp_2 = ascendc.local_tensor %2, %c176 : i64 -> !ascendc.local<f32>
      ascendc.pipe_barrier <PIPE_V>
      ascendc.abs %tmp_2, %tmp_1 count(%c120) : !ascendc.local<f32>, !ascendc.local<f32>
      %mask_1 = ascendc.local_tensor %1, %c96 : i64 -> !ascendc.local<ui8>
      ascendc.pipe_barrier <PIPE_V>
      scf.for %row_2 = %c0 to %c3 step %c1 {
        %start_5 = arith.muli %row_2, %c32 overflow<nsw> : index
        %27 = ascendc.offset %mask_1[%start_5] : !ascendc.local<ui8> -> !ascendc.local<ui8>
        %start_6 = arith.muli %row_2, %c40 overflow<nsw> : index
        %28 = ascendc.offset %tmp_2[%start_6] : !ascendc.local<f32> -> !ascendc.local<f32>
        ascendc.compare_scalar %27, %28, %16 LT count(%c64) : !ascendc.local<ui8>, !ascendc.local<f32>, f32
      }
      ascendc.pipe_barrier <PIPE_V>
      scf.for %row_3 = %c0 to %c3 step %c1 {
        %start_7 = arith.muli %row_3, %c40 overflow<nsw> : index
        %29 = ascendc.offset %tmp_1[%start_7] : !ascendc.local<f32> -> !ascendc.local<f32>
        %start_8 = arith.muli %row_3, %c32 overflow<nsw> : index
        %30 = ascendc.offset %mask_1[%start_8] : !ascendc.local<ui8> -> !ascendc.local<ui8>
        %31 = ascendc.offset %tmp_1[%start_7] : !ascendc.local<f32> -> !ascendc.local<f32>
        ascendc.select_scalar %29, %30, %31, %15 count(%c40) : !ascendc.local<f32>, !ascendc.local<ui8>, !ascendc.local<f32>, f32
      }
      ascendc.pipe_barrier <PIPE_V>
      ascendc.muls %tmp_2, %tmp_1, %14 count(%c120) : !ascendc.local<f32>, !ascendc.local<f32>, f32
      %tmp_3 = ascendc.local_tensor %0, %c120 : i64 -> !ascendc.local<i32>
      ascendc.pipe_barrier <PIPE_V>
      ascendc.cast %tmp_3, %tmp_2 CAST_RINT count(%c120) : !ascendc.local<i32>, !ascendc.local<f32>
      ascendc.pipe_barrier <PIPE_V>
      ascendc.cast %tmp_2, %tmp_3 CAST_RINT count(%c120) : !ascendc.local<f32>, !ascendc.local<i32>
      ascendc.pipe_barrier <PIPE_V>
      ascendc.muls %tmp_2, %tmp_2, %13 count(%c120) : !ascendc.local<f32>, !ascendc.local<f32>, f32
      ascendc.pipe_barrier <PIPE_V>
      ascendc.sub %tmp_1, %tmp_1, %tmp_2 count(%c120) : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<f32>
      ascendc.pipe_barrier <PIPE_V>
      scf.for %row_4 = %c0 to %c3 step %c1 {
        %start_9 = arith.muli %row_4, %c32 overflow<nsw> : index
        %32 = ascendc.offset %mask_1[%start_9] : !ascendc.local<ui8> -> !ascendc.local<ui8>
        %start_10 = arith.muli %row_4, %c40 overflow<nsw> : index
        %33 = ascendc.offset %tmp_1[%start_10] : !ascendc.local<f32> -> !ascendc.local<f32>
        ascendc.compare_scalar %32, %33, %12 LT count(%c64) : !ascendc.local<ui8>, !ascendc.local<f32>, f32
      }
      ascendc.pipe_barrier <PIPE_V>
      scf.for %row_5 = %c0 to %c3 step %c1 {
        %start_11 = arith.muli %row_5, %c40 overflow<nsw> : index
        %34 = ascendc.offset %tmp_1[%start_11] : !ascendc.local<f32> -> !ascendc.local<f32>
        %start_12 = arith.muli %row_5, %c32 overflow<nsw> : index
        %35 = ascendc.offset %mask_1[%start_12] : !ascendc.local<ui8> -> !ascendc.local<ui8>
        %36 = ascendc.offset %tmp_1[%start_11] : !ascendc.local<f32> -> !ascendc.local<f32>
        ascendc.select_scalar %34, %35, %36, %11 count(%c40) : !ascendc.local<f32>, !ascendc.local<ui8>, !ascendc.local<f32>, f32
      }
      ascendc.pipe_barrier <PIPE_V>
      ascendc.cast %tmp_3, %tmp_1 CAST_FLOOR count(%c120) : !ascendc.local<i32>, !ascendc.local<f32>
      %tmp_as_ui32 = ascendc.reinterpret_cast %tmp_3 : !ascendc.local<i32> -> !ascendc.local<ui32>
      ascendc.pipe_barrier <PIPE_V>
      ascendc.shift_left %tmp_as_ui32, %tmp_as_ui32, %10 count(%c120) : !ascendc.local<ui32>, !ascendc.local<ui32>, i32
      ascendc.pipe_barrier <PIPE_V>
      ascendc.shift_right %tmp_3, %tmp_3, %10 count(%c120) : !ascendc.local<i32>, !ascendc.local<i32>, i32
      ascendc.pipe_barrier <PIPE_V>
      ascendc.cast %out_tile, %tmp_3 CAST_NONE mask(%c40) repeat(%c3) block_strides [1, 1] repeat_strides [3, 5] : !ascendc.local<i16>, !ascendc.local<i32>
      ascendc.set_flag <PIPE_V> -> <PIPE_MTE3>, %c0
      ascendc.wait_flag <PIPE_V> -> <PIPE_MTE3>, %c0
      ascendc.store %out_gm, %out_tile rows(%c3) bytes(%c80) gaps(%c0, %c0) : !ascendc.global<i16>, !ascendc.local<i16>
    }
    ascendc.pipe_barrier <PIPE_ALL>
    func.return
  }
}
