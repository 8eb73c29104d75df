builtin.module attributes {pto.target_arch = "a3"} {
  func.func @softmax(%x: memref<?x100xf32>, %out: memref<?x100xf32>) {
    %0 = pto_tensor.dim %x axis 0 : memref<?x100xf32> -> index
    %1 = pto_tensor.load %x[0, 0] sizes [%0, 100] : memref<?x100xf32> -> tensor<?x100xf32>
    %2 = pto_tensor.reduce maximum %1 axis 1 keepdim : tensor<?x100xf32> -> tensor<?x1xf32>
    %3 = pto_tensor.sub %1, %2 : tensor<?x100xf32>, tensor<?x1xf32>
    %weights = pto_tensor.exp %3 : tensor<?x100xf32>
    %4 = pto_tensor.reduce add %weights axis 1 keepdim : tensor<?x100xf32> -> tensor<?x1xf32>
    %5 = pto_tensor.div %weights, %4 : tensor<?x100xf32>, tensor<?x1xf32>
    pto_tensor.store %5, %out[0, 0] sizes [%0, 100] : tensor<?x100xf32>, memref<?x100xf32>
    func.return
  }
}
