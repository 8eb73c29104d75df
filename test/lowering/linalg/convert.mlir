// RUN: pto-opt %s --split-input-file --verify-diagnostics -p pto-convert-linalg | filecheck %s

// Results follow the parameters, and a map that leaves out a loop becomes an axis of size 1.

func.func @scale_rows(%x: tensor<4x8xf32>, %scale: tensor<4xf32>) -> tensor<4x8xf32> {
  %r = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]} ins(%scale : tensor<4xf32>) outs(%x : tensor<4x8xf32>) {
  ^bb0(%s: f32, %v: f32):
    %product = arith.mulf %v, %s : f32
    linalg.yield %product : f32
  } -> tensor<4x8xf32>
  return %r : tensor<4x8xf32>
}

// CHECK-LABEL: func.func @scale_rows(%x: memref<4x8xf32>, %scale: memref<4xf32>, %result: memref<4x8xf32>) {
// CHECK-NEXT:    %[[X:.*]] = pto_tensor.load %x[0, 0] sizes [4, 8]
// CHECK-NEXT:    %[[SCALE:.*]] = pto_tensor.load %scale[0] sizes [4]
// CHECK-NEXT:    %[[COLUMN:.*]] = pto_tensor.reshape %[[SCALE]] to [4, 1]
// CHECK-NEXT:    %product = pto_tensor.mul %[[X]], %[[COLUMN]]
// CHECK-NEXT:    pto_tensor.store %product, %result[0, 0] sizes [4, 8]
// CHECK-NEXT:    func.return

// -----

// A host's function stays as it is, and so does what it calls.

func.func @kernel(%x: tensor<4xf32>) -> tensor<4xf32> {
  %r = math.exp %x : tensor<4xf32>
  return %r : tensor<4xf32>
}
func.func @activation(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %r = math.tanh %x : tensor<4x4xf32>
  return %r : tensor<4x4xf32>
}
func.func @layer(%a: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %p = linalg.matmul ins(%a, %a : tensor<4x4xf32>, tensor<4x4xf32>) outs(%a : tensor<4x4xf32>) -> tensor<4x4xf32>
  %r = func.call @activation(%p) : (tensor<4x4xf32>) -> tensor<4x4xf32>
  return %r : tensor<4x4xf32>
}

// CHECK-LABEL: func.func @kernel(%x: memref<4xf32>, %result: memref<4xf32>)
// CHECK-LABEL: func.func @activation(%x: tensor<4x4xf32>) -> tensor<4x4xf32>
// CHECK-NEXT:    math.tanh
// CHECK-LABEL: func.func @layer(%a: tensor<4x4xf32>) -> tensor<4x4xf32>
// CHECK-NEXT:    linalg.matmul

// -----

func.func @only(%a: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // CHECK: convert.mlir:52:3: error: linalg.matmul: only elementwise linalg ops
  %p = linalg.matmul ins(%a, %a : tensor<4x4xf32>, tensor<4x4xf32>) outs(%a : tensor<4x4xf32>) -> tensor<4x4xf32>
  return %p : tensor<4x4xf32>
}

// -----

func.func @kernel(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}
func.func @marked(%x: tensor<4xi32>) -> tensor<4xi32> attributes {pto.entry} {
  // CHECK: convert.mlir:63:3: error: math.ctpop: this op has no counterpart in pto_tensor
  %r = math.ctpop %x : tensor<4xi32>
  return %r : tensor<4xi32>
}

// -----

func.func @diagonal(%x: tensor<4x4xf32>, %init: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK: convert.mlir:71:3: error: linalg.generic: expected a map that only permutes and broadcasts
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i, i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<4x4xf32>) outs(%init : tensor<4xf32>) {
  ^bb0(%v: f32, %o: f32):
    linalg.yield %v : f32
  } -> tensor<4xf32>
  return %r : tensor<4xf32>
}

// -----

// CHECK: convert.mlir:82:1: error: f64 is not an element type
func.func @double(%x: tensor<4xf64>) -> tensor<4xf64> {
  %r = math.exp %x : tensor<4xf64>
  return %r : tensor<4xf64>
}
