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

// A matmul is one op, however its loops are ordered, and softmax has no use for the sign of a maximum that is zero.

func.func @attend(%q: tensor<4x8xf16>, %k: tensor<6x8xf16>, %out: tensor<4x6xf32>) -> tensor<4x6xf32> {
  %zero = arith.constant dense<0.0> : tensor<4x6xf32>
  %lowest = arith.constant dense<0xFF800000> : tensor<4xf32>
  %s = linalg.matmul_transpose_b ins(%q, %k : tensor<4x8xf16>, tensor<6x8xf16>) outs(%zero : tensor<4x6xf32>) -> tensor<4x6xf32>
  %m = linalg.reduce { arith.maximumf } ins(%s : tensor<4x6xf32>) outs(%lowest : tensor<4xf32>) dimensions = [1]
  %b = linalg.broadcast ins(%m : tensor<4xf32>) outs(%out : tensor<4x6xf32>) dimensions = [1]
  %d = arith.subf %s, %b : tensor<4x6xf32>
  %e = math.exp %d : tensor<4x6xf32>
  return %e : tensor<4x6xf32>
}

// CHECK-LABEL: func.func @attend
// CHECK-NOT:     pto_tensor.cast
// CHECK:         pto_tensor.matmul %{{.*}} : tensor<4x8xf16>, tensor<8x6xf16> -> tensor<4x6xf32>
// CHECK:         pto_tensor.reduce maximum
// CHECK-NOT:     pto_tensor.reduce
// CHECK:         func.return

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
  %p = host.sort %a : tensor<4x4xf32>
  %r = func.call @activation(%p) : (tensor<4x4xf32>) -> tensor<4x4xf32>
  return %r : tensor<4x4xf32>
}

// CHECK-LABEL: func.func @kernel(%x: memref<4xf32>, %result: memref<4xf32>)
// CHECK-LABEL: func.func @activation(%x: tensor<4x4xf32>) -> tensor<4x4xf32>
// CHECK-NEXT:    math.tanh
// CHECK-LABEL: func.func @layer(%a: tensor<4x4xf32>) -> tensor<4x4xf32>
// CHECK-NEXT:    host.sort

// -----

// The kernel that only a host's main calls is converted, and the main goes on calling the function that it knew.

func.func @negate(%x: tensor<4xf32>) -> tensor<4xf32> {
  %r = arith.negf %x : tensor<4xf32>
  return %r : tensor<4xf32>
}
func.func @main() {
  %x = host.read : tensor<4xf32>
  %r = call @negate(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// CHECK-LABEL: func.func @negate_host(%x: tensor<4xf32>) -> tensor<4xf32>
// CHECK-LABEL: func.func @negate(%x: memref<4xf32>, %result: memref<4xf32>)
// CHECK-LABEL: func.func @main()
// CHECK:         call @negate_host(%x)

// -----

func.func @kernel(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}
func.func @marked(%x: tensor<4xi32>) -> tensor<4xi32> attributes {pto.entry} {
  // CHECK: convert.mlir:96:3: error: math.ctpop: this op has no counterpart in pto_tensor
  %r = math.ctpop %x : tensor<4xi32>
  return %r : tensor<4xi32>
}
