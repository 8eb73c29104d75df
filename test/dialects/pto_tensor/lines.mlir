// RUN: PTO_ROUNDTRIP

// CHECK-LABEL: @lines
func.func @lines(%a: tensor<?x8xf16>, %k: index) {
  // CHECK-NEXT: pto_tensor.scan add %a axis 1 : tensor<?x8xf16>{{$}}
  %0 = pto_tensor.scan add %a axis 1 : tensor<?x8xf16>
  // CHECK-NEXT: pto_tensor.arg_reduce minimum %a axis 0 : tensor<?x8xf16> -> tensor<8xi32>
  %1 = pto_tensor.arg_reduce minimum %a axis 0 : tensor<?x8xf16>
  // CHECK-NEXT: %values, %positions = pto_tensor.sort %a axis 1 descending first [3] : tensor<?x8xf16>{{$}}
  %values, %positions = pto_tensor.sort %a axis 1 descending first [3] : tensor<?x8xf16>
  // CHECK-NEXT: pto_tensor.scan mul %positions axis 0 : tensor<?x3xi32>
  %2 = pto_tensor.scan mul %positions axis 0 : tensor<?x3xi32>
  // CHECK-NEXT: pto_tensor.sort %a axis 0 first [%k] : tensor<?x8xf16>{{$}}
  %3, %4 = pto_tensor.sort %a axis 0 first [%k] : tensor<?x8xf16>
  func.return
}
