// RUN: pto-opt %s --split-input-file -p pto-tile-tensors | filecheck %s

// A chain of ops is one loop over tiles. The axes merge, and the last tile is ragged.
func.func @chain(%x: memref<300x1001xf32>, %out: memref<300x1001xf32>) {
  %a = pto_tensor.load %x[0, 0] sizes [300, 1001] : memref<300x1001xf32>
  %b = pto_tensor.exp %a : tensor<300x1001xf32>
  %c = pto_tensor.mul %a, %b : tensor<300x1001xf32>
  pto_tensor.store %c, %out[0, 0] sizes [300, 1001] : tensor<300x1001xf32>, memref<300x1001xf32>
  return
}

// CHECK:      stages = ["chain"], workspaces = [], in_place = {{\[\[}}1 : i64, 0 : i64]]
// CHECK:      func.func @chain(%x: !pto.ptr<f32>, %out: !pto.ptr<f32>)
// CHECK:        pto.get_block_num
// CHECK:        scf.for
// CHECK:          arith.subi %c300300
// CHECK:          pto.tload {{.*}} valid=1x?>)
// CHECK-NOT:      pto.tload
// CHECK:          pto.texp
// CHECK:          pto.tmul
// CHECK:          pto.tstore
// CHECK-NEXT:   } {pto.independent}
// CHECK-NEXT:   func.return

// -----

// A broadcast row is loaded before the loop, and a dynamic size becomes an argument.
func.func @bias(%x: memref<?x64xf32>, %row: memref<64xf32>) {
  %n = pto_tensor.dim %x axis 0 : memref<?x64xf32>
  %a = pto_tensor.load %x[0, 0] sizes [%n, 64] : memref<?x64xf32>
  %b = pto_tensor.load %row[0] sizes [64] : memref<64xf32>
  %c = pto_tensor.add %a, %b : tensor<?x64xf32>, tensor<64xf32>
  pto_tensor.store %c, %x[0, 0] sizes [%n, 64] : tensor<?x64xf32>, memref<?x64xf32>
  return
}

// CHECK:      func.func @bias(%x: !pto.ptr<f32>, %row: !pto.ptr<f32>, %x_size_i: index)
// CHECK:        pto.tload {{.*}} 1x64xf32>)
// CHECK:        scf.for
// CHECK:          pto.tload
// CHECK-NOT:      pto.tload
// CHECK:          pto.tcolexpandadd

// -----

// Blocks cannot wait for each other, so a shift in place takes a workspace and a second launch.
func.func @shift(%x: memref<100000xi32>) {
  %a = pto_tensor.load %x[0] sizes [99999] : memref<100000xi32>
  pto_tensor.store %a, %x[1] sizes [99999] : tensor<99999xi32>, memref<100000xi32>
  return
}

// CHECK:      stages = ["shift_stage0", "shift_stage1"], workspaces = {{\[\[}}i32, 99999 : i64]]
// CHECK:      func.func @shift_stage0(%x: !pto.ptr<i32>, %workspace: !pto.ptr<i32>)
// CHECK:      func.func @shift_stage1(%x: !pto.ptr<i32>, %workspace: !pto.ptr<i32>)
