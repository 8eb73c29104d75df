// RUN: pto-opt %s -p pto-tidy-ascendc | filecheck %s

!t = !ascendc.local<f32>

// CHECK-LABEL: @unused_values
// CHECK-NEXT:    ascendc.exp %t, %t count(%n)
// CHECK-NEXT:    func.return
func.func @unused_values(%t: !t, %n: index) {
  %twice = arith.addi %n, %n : index
  %rest = ascendc.offset %t[%twice] : !t -> !t
  %block = ascendc.get_block_idx
  ascendc.exp %t, %t count(%n) : !t, !t
  return
}

// CHECK-LABEL: @repeated_barriers
// CHECK-NEXT:    ascendc.pipe_barrier <PIPE_V>
// CHECK-NEXT:    ascendc.pipe_barrier <PIPE_MTE3>
// CHECK-NEXT:    ascendc.exp
// CHECK-NEXT:    ascendc.pipe_barrier <PIPE_MTE3>
// CHECK-NEXT:    func.return
func.func @repeated_barriers(%t: !t, %n: index) {
  ascendc.pipe_barrier <PIPE_V>
  ascendc.pipe_barrier <PIPE_V>
  ascendc.pipe_barrier <PIPE_MTE3>
  ascendc.exp %t, %t count(%n) : !t, !t
  ascendc.pipe_barrier <PIPE_MTE3>
  return
}

// CHECK-LABEL: @branches_on_one_condition
// CHECK-NEXT:    %twice = arith.addi
// CHECK-NEXT:    scf.if %p {
// CHECK-NEXT:      ascendc.exp
// CHECK-NEXT:      ascendc.abs
// CHECK-NEXT:    }
// CHECK-NEXT:    scf.if %q {
// CHECK-NEXT:      ascendc.relu
func.func @branches_on_one_condition(%t: !t, %n: index, %p: i1, %q: i1) {
  scf.if %p {
    ascendc.exp %t, %t count(%n) : !t, !t
  }
  %twice = arith.addi %n, %n : index
  scf.if %p {
    ascendc.abs %t, %t count(%twice) : !t, !t
  }
  scf.if %q {
    ascendc.relu %t, %t count(%n) : !t, !t
  }
  return
}

// CHECK-LABEL: @a_read_keeps_branches_apart
// CHECK:         scf.if %p {
// CHECK-NEXT:      ascendc.assign
// CHECK-NEXT:    }
// CHECK-NEXT:    %count = ascendc.read
// CHECK-NEXT:    scf.if %p {
func.func @a_read_keeps_branches_apart(%t: !t, %n: index, %p: i1) {
  %extent = ascendc.variable
  scf.if %p {
    ascendc.assign %extent, %n
  }
  %count = ascendc.read %extent
  scf.if %p {
    ascendc.abs %t, %t count(%count) : !t, !t
  }
  return
}
