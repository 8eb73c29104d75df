builtin.module attributes {pto.target_arch = "a3"} {
  func.func @running_sum(%x: memref<?x8xf32>, %out: memref<?x8xf32>) {
    %c1 = arith.constant 1 : index
    %c0 = arith.constant 0 : index
    %0 = arith.constant 0.000000e+00 : f32
    %1 = pto_tensor.dim %x axis 0 : memref<?x8xf32> -> index
    %total = pto_tensor.full %0 [8] : tensor<8xf32>
    %2 = pto_tensor.alloc [8] : memref<8xf32>
    pto_tensor.store %total, %2[0] sizes [8] : tensor<8xf32>, memref<8xf32>
    scf.for %3 = %c0 to %1 step %c1 {
      %4 = pto_tensor.alloc [8] : memref<8xf32>
      %c4 = arith.constant 4 : index
      %5 = arith.remsi %3, %c4 : index
      %c0_1 = arith.constant 0 : index
      %6 = arith.cmpi eq, %5, %c0_1 : index
      scf.if %6 {
        %7 = pto_tensor.load %x[%3, 0] sizes [1, 8] : memref<?x8xf32> -> tensor<1x8xf32>
        %8 = pto_tensor.reshape %7 to [8] : tensor<1x8xf32> -> tensor<8xf32>
        pto_tensor.store %8, %4[0] sizes [8] : tensor<8xf32>, memref<8xf32>
      } else {
        %9 = pto_tensor.load %x[%3, 0] sizes [1, 8] : memref<?x8xf32> -> tensor<1x8xf32>
        %10 = pto_tensor.reshape %9 to [8] : tensor<1x8xf32> -> tensor<8xf32>
        %11 = pto_tensor.load %2[0] sizes [8] : memref<8xf32> -> tensor<8xf32>
        %12 = pto_tensor.add %11, %10 : tensor<8xf32>
        pto_tensor.store %12, %4[0] sizes [8] : tensor<8xf32>, memref<8xf32>
      }
      %13 = pto_tensor.load %4[0] sizes [8] : memref<8xf32> -> tensor<8xf32>
      %14 = pto_tensor.reshape %13 to [1, 8] : tensor<8xf32> -> tensor<1x8xf32>
      pto_tensor.store %14, %out[%3, 0] sizes [1, 8] : tensor<1x8xf32>, memref<?x8xf32>
      pto_tensor.store %13, %2[0] sizes [8] : tensor<8xf32>, memref<8xf32>
    }
    func.return
  }
}
