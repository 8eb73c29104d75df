builtin.module attributes {pto.target_arch = "a3"} {
  func.func @rearranged(%x: memref<4x16xi32, strided<[32, 2]>>, %out: memref<16x4xi32>) {
    %0 = arith.constant 2 : i32
    %1 = pto_tensor.load %x[0, 8] sizes [4, 8] : memref<4x16xi32, strided<[32, 2]>> -> tensor<4x8xi32>
    %2 = pto_tensor.load %x[0, 0] sizes [4, 8] : memref<4x16xi32, strided<[32, 2]>> -> tensor<4x8xi32>
    %3 = pto_tensor.full %0 [] : tensor<i32>
    %4 = pto_tensor.mul %2, %3 : tensor<4x8xi32>, tensor<i32>
    %halves = pto_tensor.concat %1, %4 axis 1 : tensor<4x8xi32> -> tensor<4x16xi32>
    %5 = pto_tensor.arange [16] : tensor<16xi32>
    %6 = pto_tensor.reshape %5 to [16, 1] : tensor<16xi32> -> tensor<16x1xi32>
    %ramp = pto_tensor.broadcast %6 to [16, 4] : tensor<16x1xi32> -> tensor<16x4xi32>
    %7 = pto_tensor.transpose %halves [1, 0] : tensor<4x16xi32> -> tensor<16x4xi32>
    %8 = pto_tensor.add %7, %ramp : tensor<16x4xi32>
    pto_tensor.store %8, %out[0, 0] sizes [16, 4] : tensor<16x4xi32>, memref<16x4xi32>
    func.return
  }
}
