// RUN: PTO_ROUNDTRIP

// CHECK: @every_op
func.func @every_op(%p: !ascendc.pointer<f32>, %n: index, %shift: i16) {
  // CHECK-NEXT: %g = ascendc.global_tensor %p : !ascendc.pointer<f32> -> !ascendc.global<f32>
  %g = ascendc.global_tensor %p : !ascendc.pointer<f32> -> !ascendc.global<f32>
  // CHECK-NEXT: ascendc.bypass_l2 %g : !ascendc.global<f32>
  ascendc.bypass_l2 %g : !ascendc.global<f32>
  // CHECK-NEXT: ascendc.printf "row %d" (%n) : index
  ascendc.printf "row %d" (%n) : index
  // CHECK-NEXT: ascendc.dump %g[%n] [%n] aligned : !ascendc.global<f32>
  ascendc.dump %g[%n] [%n] aligned : !ascendc.global<f32>
  // CHECK-NEXT: %t = ascendc.local_tensor %n, %n : index -> !ascendc.local<f32>
  %t = ascendc.local_tensor %n, %n : index -> !ascendc.local<f32>
  // CHECK-NEXT: %rest = ascendc.offset %t[%n] : !ascendc.local<f32> -> !ascendc.local<f32>
  %rest = ascendc.offset %t[%n] : !ascendc.local<f32> -> !ascendc.local<f32>
  // CHECK-NEXT: %words = ascendc.reinterpret_cast %t : !ascendc.local<f32> -> !ascendc.local<ui16>
  %words = ascendc.reinterpret_cast %t : !ascendc.local<f32> -> !ascendc.local<ui16>
  // CHECK-NEXT: %bits = ascendc.reinterpret_cast %t : !ascendc.local<f32> -> !ascendc.local<ui8>
  %bits = ascendc.reinterpret_cast %t : !ascendc.local<f32> -> !ascendc.local<ui8>
  // CHECK-NEXT: %ints = ascendc.global_cast %g : !ascendc.global<f32> -> !ascendc.global<i32>
  %ints = ascendc.global_cast %g : !ascendc.global<f32> -> !ascendc.global<i32>
  // CHECK-NEXT: %indices = ascendc.reinterpret_cast %t : !ascendc.local<f32> -> !ascendc.local<ui32>
  %indices = ascendc.reinterpret_cast %t : !ascendc.local<f32> -> !ascendc.local<ui32>
  // CHECK-NEXT: ascendc.sort32 %rest, %t, %indices repeat(%n) : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<ui32>
  ascendc.sort32 %rest, %t, %indices repeat(%n) : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<ui32>
  // CHECK-NEXT: ascendc.mrg_sort %rest, %t, %t lengths(%n, %n) repeat(%n) : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<f32>
  ascendc.mrg_sort %rest, %t, %t lengths(%n, %n) repeat(%n) : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<f32>
  // CHECK-NEXT: ascendc.store atomic as "Max" %g, %t rows(%n) bytes(%n) gaps(%n, %n) : !ascendc.global<f32>, !ascendc.local<f32>
  ascendc.store atomic as "Max" %g, %t rows(%n) bytes(%n) gaps(%n, %n) : !ascendc.global<f32>, !ascendc.local<f32>
  // CHECK-NEXT: ascendc.init_soc_state
  ascendc.init_soc_state
  // CHECK-NEXT: ascendc.disable_saturation
  ascendc.disable_saturation
  // CHECK-NEXT: ascendc.trap
  ascendc.trap
  // CHECK-NEXT: %block = ascendc.get_block_idx
  %block = ascendc.get_block_idx
  // CHECK-NEXT: %blocks = ascendc.get_block_num
  %blocks = ascendc.get_block_num
  // CHECK-NEXT: %core = ascendc.get_sub_block_idx
  %core = ascendc.get_sub_block_idx
  // CHECK-NEXT: ascendc.cross_core_set_flag <PIPE_MTE3>, %n mode 2
  ascendc.cross_core_set_flag <PIPE_MTE3>, %n mode 2
  // CHECK-NEXT: ascendc.cross_core_wait_flag <PIPE_MTE2>, %n mode 2
  ascendc.cross_core_wait_flag <PIPE_MTE2>, %n mode 2
  // CHECK-NEXT: ascendc.set_flag <PIPE_MTE2> -> <PIPE_V>, %n
  ascendc.set_flag <PIPE_MTE2> -> <PIPE_V>, %n
  // CHECK-NEXT: ascendc.wait_flag <PIPE_MTE2> -> <PIPE_V>, %n
  ascendc.wait_flag <PIPE_MTE2> -> <PIPE_V>, %n
  // CHECK-NEXT: ascendc.pipe_barrier <PIPE_ALL>
  ascendc.pipe_barrier <PIPE_ALL>
  // CHECK-NEXT: ascendc.load %t, %g rows(%n) bytes(%n) gaps(%n, %n) : !ascendc.local<f32>, !ascendc.global<f32>
  ascendc.load %t, %g rows(%n) bytes(%n) gaps(%n, %n) : !ascendc.local<f32>, !ascendc.global<f32>
  // CHECK-NEXT: ascendc.store %g, %t rows(%n) bytes(%n) gaps(%n, %n) : !ascendc.global<f32>, !ascendc.local<f32>
  ascendc.store %g, %t rows(%n) bytes(%n) gaps(%n, %n) : !ascendc.global<f32>, !ascendc.local<f32>
  // CHECK-NEXT: ascendc.store atomic %g, %t rows(%n) bytes(%n) gaps(%n, %n) : !ascendc.global<f32>, !ascendc.local<f32>
  ascendc.store atomic %g, %t rows(%n) bytes(%n) gaps(%n, %n) : !ascendc.global<f32>, !ascendc.local<f32>
  // CHECK-NEXT: %k = ascendc.get_value %t[%n] : !ascendc.local<f32> -> f32
  %k = ascendc.get_value %t[%n] : !ascendc.local<f32> -> f32
  // CHECK-NEXT: ascendc.set_value %t[%n], %k : !ascendc.local<f32>, f32
  ascendc.set_value %t[%n], %k : !ascendc.local<f32>, f32
  // CHECK-NEXT: ascendc.invalidate_cache %g : !ascendc.global<f32>
  ascendc.invalidate_cache %g : !ascendc.global<f32>
  // CHECK-NEXT: %rows = ascendc.variable
  %rows = ascendc.variable
  // CHECK-NEXT: ascendc.assign %rows, %n
  ascendc.assign %rows, %n
  // CHECK-NEXT: %now = ascendc.read %rows
  %now = ascendc.read %rows
  // CHECK-NEXT: ascendc.add %t, %t, %rest count(%n) : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<f32>
  ascendc.add %t, %t, %rest count(%n) : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<f32>
  // CHECK-NEXT: ascendc.sub %t, %t, %rest count(%n) : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<f32>
  ascendc.sub %t, %t, %rest count(%n) : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<f32>
  // CHECK-NEXT: ascendc.mul %t, %t, %rest count(%n) : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<f32>
  ascendc.mul %t, %t, %rest count(%n) : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<f32>
  // CHECK-NEXT: ascendc.div %t, %t, %rest count(%n) : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<f32>
  ascendc.div %t, %t, %rest count(%n) : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<f32>
  // CHECK-NEXT: ascendc.max %t, %t, %rest count(%n) : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<f32>
  ascendc.max %t, %t, %rest count(%n) : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<f32>
  // CHECK-NEXT: ascendc.min %t, %t, %rest count(%n) : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<f32>
  ascendc.min %t, %t, %rest count(%n) : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<f32>
  // CHECK-NEXT: ascendc.add %t, %t, %rest mask(%n) repeat(%n) block_strides [1, 1, 0] repeat_strides [8, 8, 1] : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<f32>
  ascendc.add %t, %t, %rest mask(%n) repeat(%n) block_strides [1, 1, 0] repeat_strides [8, 8, 1] : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<f32>
  // CHECK-NEXT: ascendc.and %words, %words, %words count(%n) : !ascendc.local<ui16>, !ascendc.local<ui16>, !ascendc.local<ui16>
  ascendc.and %words, %words, %words count(%n) : !ascendc.local<ui16>, !ascendc.local<ui16>, !ascendc.local<ui16>
  // CHECK-NEXT: ascendc.or %words, %words, %words count(%n) : !ascendc.local<ui16>, !ascendc.local<ui16>, !ascendc.local<ui16>
  ascendc.or %words, %words, %words count(%n) : !ascendc.local<ui16>, !ascendc.local<ui16>, !ascendc.local<ui16>
  // CHECK-NEXT: ascendc.not %words, %words count(%n) : !ascendc.local<ui16>, !ascendc.local<ui16>
  ascendc.not %words, %words count(%n) : !ascendc.local<ui16>, !ascendc.local<ui16>
  // CHECK-NEXT: ascendc.shift_left %words, %words, %shift count(%n) : !ascendc.local<ui16>, !ascendc.local<ui16>, i16
  ascendc.shift_left %words, %words, %shift count(%n) : !ascendc.local<ui16>, !ascendc.local<ui16>, i16
  // CHECK-NEXT: ascendc.shift_right %words, %words, %shift count(%n) : !ascendc.local<ui16>, !ascendc.local<ui16>, i16
  ascendc.shift_right %words, %words, %shift count(%n) : !ascendc.local<ui16>, !ascendc.local<ui16>, i16
  // CHECK-NEXT: ascendc.adds %t, %t, %k count(%n) : !ascendc.local<f32>, !ascendc.local<f32>, f32
  ascendc.adds %t, %t, %k count(%n) : !ascendc.local<f32>, !ascendc.local<f32>, f32
  // CHECK-NEXT: ascendc.muls %t, %t, %k count(%n) : !ascendc.local<f32>, !ascendc.local<f32>, f32
  ascendc.muls %t, %t, %k count(%n) : !ascendc.local<f32>, !ascendc.local<f32>, f32
  // CHECK-NEXT: ascendc.maxs %t, %t, %k count(%n) : !ascendc.local<f32>, !ascendc.local<f32>, f32
  ascendc.maxs %t, %t, %k count(%n) : !ascendc.local<f32>, !ascendc.local<f32>, f32
  // CHECK-NEXT: ascendc.mins %t, %t, %k count(%n) : !ascendc.local<f32>, !ascendc.local<f32>, f32
  ascendc.mins %t, %t, %k count(%n) : !ascendc.local<f32>, !ascendc.local<f32>, f32
  // CHECK-NEXT: ascendc.exp %t, %t count(%n) : !ascendc.local<f32>, !ascendc.local<f32>
  ascendc.exp %t, %t count(%n) : !ascendc.local<f32>, !ascendc.local<f32>
  // CHECK-NEXT: ascendc.ln %t, %t count(%n) : !ascendc.local<f32>, !ascendc.local<f32>
  ascendc.ln %t, %t count(%n) : !ascendc.local<f32>, !ascendc.local<f32>
  // CHECK-NEXT: ascendc.sqrt %t, %t count(%n) : !ascendc.local<f32>, !ascendc.local<f32>
  ascendc.sqrt %t, %t count(%n) : !ascendc.local<f32>, !ascendc.local<f32>
  // CHECK-NEXT: ascendc.abs %t, %t count(%n) : !ascendc.local<f32>, !ascendc.local<f32>
  ascendc.abs %t, %t count(%n) : !ascendc.local<f32>, !ascendc.local<f32>
  // CHECK-NEXT: ascendc.relu %t, %t count(%n) : !ascendc.local<f32>, !ascendc.local<f32>
  ascendc.relu %t, %t count(%n) : !ascendc.local<f32>, !ascendc.local<f32>
  // CHECK-NEXT: ascendc.duplicate %t, %k count(%n) : !ascendc.local<f32>, f32
  ascendc.duplicate %t, %k count(%n) : !ascendc.local<f32>, f32
  // CHECK-NEXT: ascendc.cast %t, %rest CAST_FLOOR count(%n) : !ascendc.local<f32>, !ascendc.local<f32>
  ascendc.cast %t, %rest CAST_FLOOR count(%n) : !ascendc.local<f32>, !ascendc.local<f32>
  // CHECK-NEXT: ascendc.compare %bits, %t, %rest LT count(%n) : !ascendc.local<ui8>, !ascendc.local<f32>, !ascendc.local<f32>
  ascendc.compare %bits, %t, %rest LT count(%n) : !ascendc.local<ui8>, !ascendc.local<f32>, !ascendc.local<f32>
  // CHECK-NEXT: ascendc.compare_scalar %bits, %t, %k EQ count(%n) : !ascendc.local<ui8>, !ascendc.local<f32>, f32
  ascendc.compare_scalar %bits, %t, %k EQ count(%n) : !ascendc.local<ui8>, !ascendc.local<f32>, f32
  // CHECK-NEXT: ascendc.select %t, %bits, %t, %rest count(%n) : !ascendc.local<f32>, !ascendc.local<ui8>, !ascendc.local<f32>, !ascendc.local<f32>
  ascendc.select %t, %bits, %t, %rest count(%n) : !ascendc.local<f32>, !ascendc.local<ui8>, !ascendc.local<f32>, !ascendc.local<f32>
  // CHECK-NEXT: ascendc.select_scalar %t, %bits, %t, %k count(%n) : !ascendc.local<f32>, !ascendc.local<ui8>, !ascendc.local<f32>, f32
  ascendc.select_scalar %t, %bits, %t, %k count(%n) : !ascendc.local<f32>, !ascendc.local<ui8>, !ascendc.local<f32>, f32
  // CHECK-NEXT: ascendc.brcb %t, %rest repeat(%n) : !ascendc.local<f32>, !ascendc.local<f32>
  ascendc.brcb %t, %rest repeat(%n) : !ascendc.local<f32>, !ascendc.local<f32>
  // CHECK-NEXT: ascendc.copy %t, %rest mask(%n) repeat(%n) block_strides [1, 1] repeat_strides [1, 8] : !ascendc.local<f32>, !ascendc.local<f32>
  ascendc.copy %t, %rest mask(%n) repeat(%n) block_strides [1, 1] repeat_strides [1, 8] : !ascendc.local<f32>, !ascendc.local<f32>
  // CHECK-NEXT: ascendc.whole_reduce_sum %t, %rest mask(%n) repeat(%n) block_strides [1, 1] repeat_strides [1, 8] : !ascendc.local<f32>, !ascendc.local<f32>
  ascendc.whole_reduce_sum %t, %rest mask(%n) repeat(%n) block_strides [1, 1] repeat_strides [1, 8] : !ascendc.local<f32>, !ascendc.local<f32>
  // CHECK-NEXT: ascendc.whole_reduce_max %t, %rest mask(%n) repeat(%n) block_strides [1, 1] repeat_strides [1, 8] : !ascendc.local<f32>, !ascendc.local<f32>
  ascendc.whole_reduce_max %t, %rest mask(%n) repeat(%n) block_strides [1, 1] repeat_strides [1, 8] : !ascendc.local<f32>, !ascendc.local<f32>
  // CHECK-NEXT: ascendc.whole_reduce_min %t, %rest mask(%n) repeat(%n) block_strides [1, 1] repeat_strides [1, 8] : !ascendc.local<f32>, !ascendc.local<f32>
  ascendc.whole_reduce_min %t, %rest mask(%n) repeat(%n) block_strides [1, 1] repeat_strides [1, 8] : !ascendc.local<f32>, !ascendc.local<f32>
  return
}

// CHECK: @cube_calls
func.func @cube_calls(%g: !ascendc.global<f16>, %bytes: !ascendc.global<i8>, %l: !ascendc.local<f16>, %r: !ascendc.local<f16>, %n: index, %k: f16, %word: i64) attributes {pto.kernel_kind = #pto.kernel_kind<cube>} {
  // CHECK-NEXT: %m = ascendc.local_tensor %n, %n in "mat" : index -> !ascendc.local<f16>
  %m = ascendc.local_tensor %n, %n in "mat" : index -> !ascendc.local<f16>
  // CHECK-NEXT: %c = ascendc.local_tensor %n, %n in "acc" : index -> !ascendc.local<f32>
  %c = ascendc.local_tensor %n, %n in "acc" : index -> !ascendc.local<f32>
  // CHECK-NEXT: %s = ascendc.local_tensor %n, %n in "scaling" : index -> !ascendc.local<ui64>
  %s = ascendc.local_tensor %n, %n in "scaling" : index -> !ascendc.local<ui64>
  // CHECK-NEXT: ascendc.nd_to_nz %m, %g rows(%n) columns(%n) stride(%n) block_step(%n) row_step(%n) {by_columns} : !ascendc.local<f16>, !ascendc.global<f16>
  ascendc.nd_to_nz %m, %g rows(%n) columns(%n) stride(%n) block_step(%n) row_step(%n) {by_columns} : !ascendc.local<f16>, !ascendc.global<f16>
  // CHECK-NEXT: ascendc.data_copy %g, %m count(%n) length(%n) source_gap(%n) dst_gap(%n) : !ascendc.global<f16>, !ascendc.local<f16>
  ascendc.data_copy %g, %m count(%n) length(%n) source_gap(%n) dst_gap(%n) : !ascendc.global<f16>, !ascendc.local<f16>
  // CHECK-NEXT: ascendc.fill %m, %k count(%n) blocks(%n) gap(%n) : !ascendc.local<f16>, f16
  ascendc.fill %m, %k count(%n) blocks(%n) gap(%n) : !ascendc.local<f16>, f16
  // CHECK-NEXT: ascendc.load_data %l, %m boxes(%n) source_stride(%n) dst_gap(%n) {transposed} : !ascendc.local<f16>, !ascendc.local<f16>
  ascendc.load_data %l, %m boxes(%n) source_stride(%n) dst_gap(%n) {transposed} : !ascendc.local<f16>, !ascendc.local<f16>
  // CHECK-NEXT: ascendc.load_data_with_transpose %l, %m squares(%n) source_stride(%n) dst_gap(%n) inner_gap(%n) : !ascendc.local<f16>, !ascendc.local<f16>
  ascendc.load_data_with_transpose %l, %m squares(%n) source_stride(%n) dst_gap(%n) inner_gap(%n) : !ascendc.local<f16>, !ascendc.local<f16>
  // CHECK-NEXT: ascendc.load_data_3d %l, %m pitch(%n) rows(%n) columns(%n) : !ascendc.local<f16>, !ascendc.local<f16>
  ascendc.load_data_3d %l, %m pitch(%n) rows(%n) columns(%n) : !ascendc.local<f16>, !ascendc.local<f16>
  // CHECK-NEXT: ascendc.load_data_v2 %l, %m down(%n) across(%n) source_stride(%n) dst_stride(%n) : !ascendc.local<f16>, !ascendc.local<f16>
  ascendc.load_data_v2 %l, %m down(%n) across(%n) source_stride(%n) dst_stride(%n) : !ascendc.local<f16>, !ascendc.local<f16>
  // CHECK-NEXT: ascendc.mmad %c, %l, %r m(%n) n(%n) k(%n) unit_flag(%n) {accumulates} : !ascendc.local<f32>, !ascendc.local<f16>, !ascendc.local<f16>
  ascendc.mmad %c, %l, %r m(%n) n(%n) k(%n) unit_flag(%n) {accumulates} : !ascendc.local<f32>, !ascendc.local<f16>, !ascendc.local<f16>
  // CHECK-NEXT: ascendc.fixpipe %g, %c n(%n) m(%n) source_stride(%n) dst_stride(%n) unit_flag(%n) {relu} : !ascendc.global<f16>, !ascendc.local<f32>
  ascendc.fixpipe %g, %c n(%n) m(%n) source_stride(%n) dst_stride(%n) unit_flag(%n) {relu} : !ascendc.global<f16>, !ascendc.local<f32>
  // CHECK-NEXT: ascendc.fixpipe_v2 %m, %c, %word n(%n) m(%n) source_stride(%n) dst_stride(%n) unit_flag(%n) {boxed} : !ascendc.local<f16>, !ascendc.local<f32>, i64
  ascendc.fixpipe_v2 %m, %c, %word n(%n) m(%n) source_stride(%n) dst_stride(%n) unit_flag(%n) {boxed} : !ascendc.local<f16>, !ascendc.local<f32>, i64
  // CHECK-NEXT: ascendc.scaled_copy %bytes, %c, %s n(%n) m(%n) source_stride(%n) dst_stride(%n) unit_flag(%n) : !ascendc.global<i8>, !ascendc.local<f32>, !ascendc.local<ui64>
  ascendc.scaled_copy %bytes, %c, %s n(%n) m(%n) source_stride(%n) dst_stride(%n) unit_flag(%n) : !ascendc.global<i8>, !ascendc.local<f32>, !ascendc.local<ui64>
  return
}

// -----

// CHECK: @rearranging
module attributes {pto.target_arch = "a5"} {
func.func @rearranging(%n: index, %first: i32) {
  // CHECK-NEXT: %t = ascendc.local_tensor %n, %n : index -> !ascendc.local<f32>
  %t = ascendc.local_tensor %n, %n : index -> !ascendc.local<f32>
  // CHECK-NEXT: %ints = ascendc.local_tensor %n, %n : index -> !ascendc.local<i32>
  %ints = ascendc.local_tensor %n, %n : index -> !ascendc.local<i32>
  // CHECK-NEXT: %offsets = ascendc.local_tensor %n, %n : index -> !ascendc.local<ui32>
  %offsets = ascendc.local_tensor %n, %n : index -> !ascendc.local<ui32>
  // CHECK-NEXT: ascendc.create_vec_index %ints, %first count(%n) : !ascendc.local<i32>, i32
  ascendc.create_vec_index %ints, %first count(%n) : !ascendc.local<i32>, i32
  // CHECK-NEXT: ascendc.gather %t, %t, %offsets count(%n) : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<ui32>
  ascendc.gather %t, %t, %offsets count(%n) : !ascendc.local<f32>, !ascendc.local<f32>, !ascendc.local<ui32>
  // CHECK-NEXT: ascendc.gather_mask %t, %t pattern(%n) count(%n) repeat(%n) stride(%n) : !ascendc.local<f32>, !ascendc.local<f32>
  ascendc.gather_mask %t, %t pattern(%n) count(%n) repeat(%n) stride(%n) : !ascendc.local<f32>, !ascendc.local<f32>
  // CHECK-NEXT: ascendc.transpose %t, %t pitches(%n, %n) repeat(%n) : !ascendc.local<f32>, !ascendc.local<f32>
  ascendc.transpose %t, %t pitches(%n, %n) repeat(%n) : !ascendc.local<f32>, !ascendc.local<f32>
  // CHECK-NEXT: ascendc.invalidate_whole_cache
  ascendc.invalidate_whole_cache
  // CHECK-NEXT: ascendc.data_sync_barrier
  ascendc.data_sync_barrier
  return
}
}
