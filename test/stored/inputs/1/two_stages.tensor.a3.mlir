builtin.module attributes {pto.target_arch = "a3"} {
  func.func @two_stages(%x: memref<300x300xf32>, %out: memref<300x300xf32>) {
    %0 = pto_tensor.load %x[0, 0] sizes [300, 300] : memref<300x300xf32> -> tensor<300x300xf32>
    %1 = pto_tensor.reduce maximum %0 axis 1 keepdim : tensor<300x300xf32> -> tensor<300x1xf32>
    %2 = pto_tensor.reduce minimum %1 axis 0 keepdim : tensor<300x1xf32> -> tensor<1x1xf32>
    %3 = pto_tensor.sub %0, %2 : tensor<300x300xf32>, tensor<1x1xf32>
    pto_tensor.store %3, %out[0, 0] sizes [300, 300] : tensor<300x300xf32>, memref<300x300xf32>
    func.return
  }
}
