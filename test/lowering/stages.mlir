// RUN: pto-opt %s -p pto-lower-to-tiles | filecheck %s --check-prefix TILES
// RUN: pto-opt %s -p pto-lower-to-loops | filecheck %s --check-prefix LOOPS
// RUN: pto-opt %s -p pto-schedule | filecheck %s --check-prefix SCHEDULED
// RUN: pto-opt %s -p pto-lower-to-ascend | filecheck %s --check-prefix ASCENDC

// TILES:     pto.texp
// TILES-NOT: pto.set_flag

// LOOPS:     scf.parallel
// LOOPS:     math.exp

// SCHEDULED: pto.wait_flag
// SCHEDULED: pto.texp

// ASCENDC:   ascendc.wait_flag
// ASCENDC:   ascendc.exp
func.func @exponentials(%x: memref<64xf32>, %out: memref<64xf32>) {
  %a = pto_tensor.load %x[0] sizes [64] : memref<64xf32>
  %b = pto_tensor.exp %a : tensor<64xf32>
  pto_tensor.store %b, %out[0] sizes [64] : tensor<64xf32>, memref<64xf32>
  return
}
