builtin.module attributes {pto.target_arch = "a3"} {
  func.func @doubled(%x: memref<40xbf16>, %out: memref<20xbf16>) {
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %c0 = arith.constant 0 : index
    %0 = pto_tensor.load %x[0] sizes [40] : memref<40xbf16> -> tensor<40xbf16>
    %1 = pto_tensor.add %0, %0 : tensor<40xbf16>
    %total = pto_tensor.slice %1[1] sizes [20] steps [2] : tensor<40xbf16> -> tensor<20xbf16>
    %2 = pto_tensor.alloc [20] : memref<20xbf16>
    pto_tensor.store %total, %2[0] sizes [20] : tensor<20xbf16>, memref<20xbf16>
    scf.for %3 = %c0 to %c3 step %c1 {
      %4 = pto_tensor.load %2[0] sizes [20] : memref<20xbf16> -> tensor<20xbf16>
      %5 = pto_tensor.load %2[0] sizes [20] : memref<20xbf16> -> tensor<20xbf16>
      %total_1 = pto_tensor.add %4, %5 : tensor<20xbf16>
      pto_tensor.store %total_1, %2[0] sizes [20] : tensor<20xbf16>, memref<20xbf16>
    }
    %6 = pto_tensor.load %2[0] sizes [20] : memref<20xbf16> -> tensor<20xbf16>
    pto_tensor.store %6, %out[0] sizes [20] : tensor<20xbf16>, memref<20xbf16>
    func.return
  }
}
