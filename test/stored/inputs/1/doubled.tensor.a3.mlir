builtin.module attributes {pto.target_arch = "a3"} {
  func.func @doubled(%x: memref<40xbf16>, %out: memref<10xbf16>) {
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %c0 = arith.constant 0 : index
    %0 = arith.constant 2.000000e+00 : f32
    %1 = pto_tensor.load %x[0] sizes [40] : memref<40xbf16> -> tensor<40xbf16>
    %2 = pto_tensor.add %1, %1 : tensor<40xbf16>
    %3 = pto_tensor.slice %2[1] sizes [20] steps [2] : tensor<40xbf16> -> tensor<20xbf16>
    %4 = pto_tensor.reshape %3 to [10, 2] : tensor<20xbf16> -> tensor<10x2xbf16>
    %5 = pto_tensor.carry %4 : tensor<10x2xbf16> -> tensor<10x2xf32>
    %6 = pto_tensor.reduce add %5 axis 1 : tensor<10x2xf32> -> tensor<10xf32>
    %7 = pto_tensor.full %0 [] : tensor<f32>
    %8 = pto_tensor.div %6, %7 : tensor<10xf32>, tensor<f32>
    %total = pto_tensor.carry %8 : tensor<10xf32> -> tensor<10xbf16>
    %9 = pto_tensor.alloc [10] : memref<10xbf16>
    pto_tensor.store %total, %9[0] sizes [10] : tensor<10xbf16>, memref<10xbf16>
    scf.for %10 = %c0 to %c3 step %c1 {
      %11 = pto_tensor.load %9[0] sizes [10] : memref<10xbf16> -> tensor<10xbf16>
      %12 = pto_tensor.load %9[0] sizes [10] : memref<10xbf16> -> tensor<10xbf16>
      %total_1 = pto_tensor.add %11, %12 : tensor<10xbf16>
      pto_tensor.store %total_1, %9[0] sizes [10] : tensor<10xbf16>, memref<10xbf16>
    }
    %13 = pto_tensor.load %9[0] sizes [10] : memref<10xbf16> -> tensor<10xbf16>
    pto_tensor.store %13, %out[0] sizes [10] : tensor<10xbf16>, memref<10xbf16>
    func.return
  }
}
