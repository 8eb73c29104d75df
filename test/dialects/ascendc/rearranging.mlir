// RUN: PTO_ROUNDTRIP

!t = !ascendc.local<i32>
module attributes {pto.target_arch = "a5"} {
  // CHECK: @every_op
  func.func @every_op(%d: !t, %a: !t, %at: !ascendc.local<ui32>, %first: i32, %n: index) {
    // CHECK-NEXT: ascendc.create_vec_index %d, %first count(%n) : !ascendc.local<i32>, i32
    ascendc.create_vec_index %d, %first count(%n) : !t, i32
    // CHECK-NEXT: ascendc.gather %d, %a, %at count(%n) : !ascendc.local<i32>, !ascendc.local<i32>, !ascendc.local<ui32>
    ascendc.gather %d, %a, %at count(%n) : !t, !t, !ascendc.local<ui32>
    // CHECK-NEXT: ascendc.gather_mask %d, %a pattern(%n) count(%n) repeat(%n) stride(%n) :
    ascendc.gather_mask %d, %a pattern(%n) count(%n) repeat(%n) stride(%n) : !t, !t
    // CHECK-NEXT: ascendc.transpose %d, %a pitches(%n, %n) repeat(%n) :
    ascendc.transpose %d, %a pitches(%n, %n) repeat(%n) : !t, !t
    // CHECK-NEXT: ascendc.invalidate_whole_cache
    ascendc.invalidate_whole_cache
    // CHECK-NEXT: ascendc.data_sync_barrier
    ascendc.data_sync_barrier
    return
  }
}
