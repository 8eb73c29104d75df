// RUN: PTO_ROUNDTRIP

// CHECK-LABEL: @memory
func.func @memory(%x: memref<?x8xf32, strided<[?, 1]>>, %i: index) {
  // CHECK-NEXT: %n = pto_tensor.dim %x axis 0 : memref<?x8xf32, strided<[?, 1]>> -> index
  %n = pto_tensor.dim %x axis 0 : memref<?x8xf32, strided<[?, 1]>>
  // CHECK-NEXT: pto_tensor.require_equal %n, %i
  pto_tensor.require_equal %n, %i
  // CHECK-NEXT: %local = pto_tensor.alloc [%n, 4] : memref<?x4xf32>
  %local = pto_tensor.alloc [%n, 4] : memref<?x4xf32>
  // CHECK-NEXT: %odd = pto_tensor.load %x[0, 1] sizes [%n, 4] steps [1, 2] : memref<?x8xf32, strided<[?, 1]>> -> tensor<?x4xf32>
  %odd = pto_tensor.load %x[0, 1] sizes [%n, 4] steps [1, 2] : memref<?x8xf32, strided<[?, 1]>>
  // CHECK-NEXT: %row = pto_tensor.slice %odd[%i, 3] sizes [1, 4] steps [1, -1] : tensor<?x4xf32> -> tensor<1x4xf32>
  %row = pto_tensor.slice %odd[%i, 3] sizes [1, 4] steps [1, -1] : tensor<?x4xf32>
  // CHECK-NEXT: pto_tensor.store %row, %local[0, 0] sizes [%n, 4] {note} : tensor<1x4xf32>, memref<?x4xf32>
  pto_tensor.store %row, %local[0, 0] sizes [%n, 4] {note} : tensor<1x4xf32>, memref<?x4xf32>
  func.return
}

// CHECK-LABEL: @creation
func.func @creation(%byte: i8, %n: index) {
  // CHECK-NEXT: %literal = pto_tensor.full %byte [] : tensor<ui8>
  %literal = pto_tensor.full %byte [] : tensor<ui8>
  // CHECK-NEXT: %filled = pto_tensor.full %byte [2, %n] : tensor<2x?xi8>
  %filled = pto_tensor.full %byte [2, %n] : tensor<2x?xi8>
  // CHECK-NEXT: %count = pto_tensor.arange [%n] : tensor<?xi32>
  %count = pto_tensor.arange [%n] : tensor<?xi32>
  func.return
}

// CHECK-LABEL: @shapes
func.func @shapes(%a: tensor<4x8xf32>, %b: tensor<?x2xf32>, %n: index) {
  // CHECK-NEXT: pto_tensor.reshape %a to [2, 16] : tensor<4x8xf32> -> tensor<2x16xf32>
  %0 = pto_tensor.reshape %a to [2, 16] : tensor<4x8xf32>
  // CHECK-NEXT: pto_tensor.broadcast %a to [%n, 4, 8] : tensor<4x8xf32> -> tensor<?x4x8xf32>
  %1 = pto_tensor.broadcast %a to [%n, 4, 8] : tensor<4x8xf32>
  // CHECK-NEXT: pto_tensor.concat %a, %b axis 1 : tensor<4x8xf32>, tensor<?x2xf32> -> tensor<?x10xf32>
  %2 = pto_tensor.concat %a, %b axis 1 : tensor<4x8xf32>, tensor<?x2xf32>
  // CHECK-NEXT: pto_tensor.transpose %a [1, 0] : tensor<4x8xf32> -> tensor<8x4xf32>
  %3 = pto_tensor.transpose %a [1, 0] : tensor<4x8xf32>
  // CHECK-NEXT: pto_tensor.reduce maximum %a axis 1 keepdim : tensor<4x8xf32> -> tensor<4x1xf32>
  %4 = pto_tensor.reduce maximum %a axis 1 keepdim : tensor<4x8xf32>
  // CHECK-NEXT: pto_tensor.reduce add %b axis 0 : tensor<?x2xf32> -> tensor<2xf32>
  %5 = pto_tensor.reduce add %b axis 0 : tensor<?x2xf32>
  func.return
}

// CHECK-LABEL: @deduction
func.func @deduction(%i: tensor<4x1xi32>, %j: tensor<8xi32>, %h: tensor<?x8xf16>, %g: tensor<4x8xf16>, %b: tensor<0xbf16>) {
  // CHECK-NEXT: pto_tensor.add %i, %j : tensor<4x1xi32>, tensor<8xi32> -> tensor<4x8xi32>
  %0 = pto_tensor.add %i, %j : tensor<4x1xi32>, tensor<8xi32>
  // CHECK-NEXT: pto_tensor.exp %j : tensor<8xi32> -> tensor<8xf32>
  %1 = pto_tensor.exp %j : tensor<8xi32>
  // CHECK-NEXT: pto_tensor.exp %h : tensor<?x8xf16>{{$}}
  %2 = pto_tensor.exp %h : tensor<?x8xf16>
  // CHECK-NEXT: pto_tensor.div %j, %j scalar_pipe : tensor<8xi32> -> tensor<8xf32>
  %3 = pto_tensor.div %j, %j scalar_pipe : tensor<8xi32>
  // CHECK-NEXT: pto_tensor.exp %h intrinsic : tensor<?x8xf16>
  %plain = pto_tensor.exp %h intrinsic : tensor<?x8xf16>
  // A valid shape is carried through broadcasting.
  // CHECK-NEXT: %less = pto_tensor.lt %g, %h : tensor<4x8xf16>, tensor<?x8xf16> -> tensor<?x8xi1>
  %less = pto_tensor.lt %g, %h : tensor<4x8xf16>, tensor<?x8xf16>
  // CHECK-NEXT: pto_tensor.where %less, %i, %j : tensor<?x8xi1>, tensor<4x1xi32>, tensor<8xi32> -> tensor<?x8xi32>
  %4 = pto_tensor.where %less, %i, %j : tensor<?x8xi1>, tensor<4x1xi32>, tensor<8xi32>
  // CHECK-NEXT: pto_tensor.cast %h to ui8 ROUND saturate : tensor<?x8xf16> -> tensor<?x8xui8>
  %5 = pto_tensor.cast %h to ui8 ROUND saturate : tensor<?x8xf16>
  // CHECK-NEXT: pto_tensor.cast %j to bf16 : tensor<8xi32> -> tensor<8xbf16>
  %6 = pto_tensor.cast %j to bf16 NONE : tensor<8xi32>
  // CHECK-NEXT: pto_tensor.carry %b : tensor<0xbf16> -> tensor<0xf32>
  %7 = pto_tensor.carry %b : tensor<0xbf16>
  // CHECK-NEXT: pto_tensor.bitcast %h to ui16 : tensor<?x8xf16> -> tensor<?x8xui16>
  %bits = pto_tensor.bitcast %h to ui16 : tensor<?x8xf16>
  func.return
}

// CHECK-LABEL: @indexing
func.func @indexing(%t: tensor<9x8xf32>, %ids: tensor<?x1xi32>, %x: memref<9x8xf32>, %n: index) {
  // CHECK-NEXT: %rows = pto_tensor.gather %t at [%ids, axis 1] : tensor<9x8xf32>, tensor<?x1xi32> -> tensor<?x8xf32>
  %rows = pto_tensor.gather %t at [%ids, axis 1] : tensor<9x8xf32>, tensor<?x1xi32>
  // CHECK-NEXT: %ok = pto_tensor.check_indices %ids below %n {reported_as = "one_hot"} : tensor<?x1xi32>{{$}}
  %ok = pto_tensor.check_indices %ids below %n {reported_as = "one_hot"} : tensor<?x1xi32>
  // CHECK-NEXT: pto_tensor.scatter add %rows, %x[1, 0] sizes [%n, 8] at [%ok, axis 1] : tensor<?x8xf32>, memref<9x8xf32>, tensor<?x1xi32>
  pto_tensor.scatter add %rows, %x[1, 0] sizes [%n, 8] at [%ok, axis 1] : tensor<?x8xf32>, memref<9x8xf32>, tensor<?x1xi32>
  func.return
}

// CHECK-LABEL: @from_data
func.func @from_data(%a: tensor<i32>, %n: index, %holds: i1) {
  // CHECK-NEXT: %row = pto_tensor.item %a : tensor<i32>
  %row = pto_tensor.item %a : tensor<i32>
  // CHECK-NEXT: pto_tensor.check_index %row, %n, "view"
  pto_tensor.check_index %row, %n, "view"
  // CHECK-NEXT: pto_tensor.assert %holds, "the lengths differ"
  pto_tensor.assert %holds, "the lengths differ"
  return
}

// CHECK-LABEL: @products
func.func @products(%a: tensor<3x1x?x8xbf16>, %b: tensor<5x8x2xbf16>, %q: tensor<4x4xi8>) {
  // CHECK-NEXT: %c = pto_tensor.matmul %a, %b : tensor<3x1x?x8xbf16>, tensor<5x8x2xbf16> -> tensor<3x5x?x2xf32>
  %c = pto_tensor.matmul %a, %b : tensor<3x1x?x8xbf16>, tensor<5x8x2xbf16>
  // CHECK-NEXT: %s = pto_tensor.matmul %q, %q : tensor<4x4xi8> -> tensor<4x4xi32>
  %s = pto_tensor.matmul %q, %q : tensor<4x4xi8>
  return
}
