// RUN: pto-opt %s --split-input-file --verify-diagnostics | filecheck %s

// What the vendor's documentation rules out, and a C++ compiler would let through.

func.func @a_type_that_the_chip_lacks(%t: !ascendc.local<bf16>, %n: index) {
  // CHECK: a3 has no Add for bf16
  ascendc.add %t, %t, %t count(%n) : !ascendc.local<bf16>, !ascendc.local<bf16>, !ascendc.local<bf16>
  return
}

// -----

func.func @a_scalar_of_another_type(%t: !ascendc.local<f32>, %n: index, %k: f16) {
  // CHECK: expected a scalar of type f32, found f16
  ascendc.adds %t, %t, %k count(%n) : !ascendc.local<f32>, !ascendc.local<f32>, f16
  return
}

// -----

func.func @too_many_repeats(%t: !ascendc.local<f32>, %n: index) {
  %c256 = arith.constant 256 : index
  // CHECK: a repeat count {{.*}}255{{.*}}256
  ascendc.exp %t, %t mask(%n) repeat(%c256) block_strides [1, 1] repeat_strides [8, 8] : !ascendc.local<f32>, !ascendc.local<f32>
  return
}

// -----

func.func @too_many_lanes(%t: !ascendc.local<f32>, %n: index) {
  %c65 = arith.constant 65 : index
  // CHECK: a mask {{.*}}64{{.*}}65
  ascendc.exp %t, %t mask(%c65) repeat(%n) block_strides [1, 1] repeat_strides [8, 8] : !ascendc.local<f32>, !ascendc.local<f32>
  return
}

// -----

func.func @too_long_a_stride(%t: !ascendc.local<f32>, %n: index) {
  // CHECK: a repeat stride {{.*}}255{{.*}}256
  ascendc.exp %t, %t mask(%n) repeat(%n) block_strides [1, 1] repeat_strides [8, 256] : !ascendc.local<f32>, !ascendc.local<f32>
  return
}

// -----

module attributes {pto.target_arch = "a5"} {
func.func @an_empty_call(%t: !ascendc.local<f32>, %n: index) {
  %c0 = arith.constant 0 : index
  // CHECK: a count {{.*}}found 0
  ascendc.abs %t, %t count(%c0) : !ascendc.local<f32>, !ascendc.local<f32>
  return
}
}

// -----

func.func @a_rounding_mode_that_would_do_nothing(%t: !ascendc.local<f32>, %h: !ascendc.local<bf16>, %n: index) {
  // CHECK: for these types on a3, found CAST_ODD
  ascendc.cast %h, %t CAST_ODD count(%n) : !ascendc.local<bf16>, !ascendc.local<f32>
  return
}

// -----

func.func @ordered_integers(%m: !ascendc.local<ui8>, %t: !ascendc.local<i32>, %n: index) {
  // CHECK: expected EQ for these types on a3, found LT
  ascendc.compare %m, %t, %t LT count(%n) : !ascendc.local<ui8>, !ascendc.local<i32>, !ascendc.local<i32>
  return
}

// -----

func.func @a_comparison_that_would_drop_lanes(%m: !ascendc.local<ui8>, %t: !ascendc.local<f32>) {
  %c100 = arith.constant 100 : index
  // CHECK: expected a count that fills repeats of 256 bytes, found 100
  ascendc.compare %m, %t, %t LT count(%c100) : !ascendc.local<ui8>, !ascendc.local<f32>, !ascendc.local<f32>
  return
}

// -----

func.func @too_many_rows(%t: !ascendc.local<f32>, %n: index, %g: !ascendc.global<f32>) {
  %c4096 = arith.constant 4096 : index
  // CHECK: a row count {{.*}}4095{{.*}}4096
  ascendc.load %t, %g rows(%c4096) bytes(%n) gaps(%n, %n) : !ascendc.local<f32>, !ascendc.global<f32>
  return
}

// -----

func.func @an_address_off_a_block() {
  %c8 = arith.constant 8 : index
  %c16 = arith.constant 16 : index
  // CHECK: expected whole blocks of 32 bytes
  %t = ascendc.local_tensor %c16, %c8 : index -> !ascendc.local<f32>
  return
}

// -----

func.func @a_maximum_at_an_odd_element(%t: !ascendc.local<f32>, %n: index) {
  %c3 = arith.constant 3 : index
  // CHECK: expected an operand that starts on a group of 8 bytes, found one 4 bytes into it
  %u = ascendc.offset %t[%c3] : !ascendc.local<f32> -> !ascendc.local<f32>
  ascendc.whole_reduce_max %u, %t ORDER_ONLY_VALUE mask(%n) repeat(%n) block_strides [1, 1] repeat_strides [1, 8] : !ascendc.local<f32>, !ascendc.local<f32>
  return
}

// -----

func.func @an_operand_off_a_block(%t: !ascendc.local<f32>, %n: index) {
  %c3 = arith.constant 3 : index
  // CHECK: expected an operand that starts on a block, found one 12 bytes into it
  %u = ascendc.offset %t[%c3] : !ascendc.local<f32> -> !ascendc.local<f32>
  ascendc.abs %t, %u count(%n) : !ascendc.local<f32>, !ascendc.local<f32>
  return
}

// -----

func.func @an_id_of_the_library() {
  %c6 = arith.constant 6 : index
  // CHECK: an event id {{.*}}found 6
  ascendc.set_flag <PIPE_V> -> <PIPE_MTE3>, %c6
  return
}

// -----

func.func @a_barrier_for_the_scalar_pipe() {
  // CHECK: this core has no barrier for PIPE_S
  ascendc.pipe_barrier <PIPE_S>
  return
}
