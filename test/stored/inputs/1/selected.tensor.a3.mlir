builtin.module attributes {pto.target_arch = "a3"} {
  func.func @selected(%x: memref<3x40xbf16>, %y: memref<40xbf16>, %out: memref<3x40xi16>) {
    %0 = arith.constant 5.000000e-01 : bf16
    %1 = pto_tensor.load %x[0, 0] sizes [3, 40] : memref<3x40xbf16> -> tensor<3x40xbf16>
    %2 = pto_tensor.load %y[0] sizes [40] : memref<40xbf16> -> tensor<40xbf16>
    %3 = pto_tensor.gt %1, %2 : tensor<3x40xbf16>, tensor<40xbf16> -> tensor<3x40xi1>
    %4 = pto_tensor.mul %1, %2 : tensor<3x40xbf16>, tensor<40xbf16>
    %5 = pto_tensor.abs %2 : tensor<40xbf16>
    %6 = pto_tensor.where %3, %4, %5 : tensor<3x40xi1>, tensor<3x40xbf16>, tensor<40xbf16> -> tensor<3x40xbf16>
    %7 = pto_tensor.full %0 [] : tensor<bf16>
    %8 = pto_tensor.add %6, %7 : tensor<3x40xbf16>, tensor<bf16>
    %9 = pto_tensor.cast %8 to i16 FLOOR : tensor<3x40xbf16> -> tensor<3x40xi16>
    pto_tensor.store %9, %out[0, 0] sizes [3, 40] : tensor<3x40xi16>, memref<3x40xi16>
    func.return
  }
}
