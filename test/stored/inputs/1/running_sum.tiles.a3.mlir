builtin.module attributes {pto.target_arch = "a3", pto.programs = [{name = "running_sum", parameters = [["x", memref<?x8xf32>, 1 : i64, 0 : i64], ["out", memref<?x8xf32>, 0 : i64, 1 : i64]], stages = ["running_sum"], workspaces = [[f32, 8 : i64], [f32, 8 : i64]], in_place = [], blocks = 1 : i64}], pto.portable} {
  func.func @running_sum(%x: !pto.ptr<f32>, %out: !pto.ptr<f32>, %x_size_i: index, %out_size_i: index, %workspace: !pto.ptr<f32>, %workspace_1: !pto.ptr<f32>) attributes {pto.entry} {
    %c4 = arith.constant 4 : index
    %c8 = arith.constant 8 : index
    %0 = arith.constant 0.000000e+00 : f32
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %1 = pto.get_block_idx
    %block = arith.index_cast %1 : i64 to index
    %next_block = arith.addi %block, %c1 : index
    %2 = arith.cmpi eq, %block, %c0 : index
    scf.if %2 {
      %total = pto.alloc_tile : !pto.tile_buf<vec, 1x8xf32>
      pto.texpands ins(%0 : f32) outs(%total : !pto.tile_buf<vec, 1x8xf32>)
      %3 = pto.make_tensor_view %workspace, shape = [%c1, %c8], strides = [%c8, %c1] : !pto.tensor_view<?x?xf32>
      %4 = pto.partition_view %3, offsets = [%c0, %c0], sizes = [%c1, %c8] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x8xf32>
      pto.tstore ins(%total : !pto.tile_buf<vec, 1x8xf32>) outs(%4 : !pto.partition_tensor_view<1x8xf32>)
      scf.for %iteration = %c0 to %x_size_i step %c1 {
        %5 = arith.remsi %iteration, %c4 : index
        %6 = arith.cmpi eq, %5, %c0 : index
        scf.if %6 {
          %x_tile = pto.alloc_tile : !pto.tile_buf<vec, 1x8xf32>
          %offset = arith.muli %iteration, %c8 : index
          %7 = pto.addptr %x, %offset : !pto.ptr<f32> -> !pto.ptr<f32>
          %8 = pto.make_tensor_view %7, shape = [%c1, %c8], strides = [%c8, %c1] : !pto.tensor_view<?x?xf32>
          %9 = pto.partition_view %8, offsets = [%c0, %c0], sizes = [%c1, %c8] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x8xf32>
          pto.tload ins(%9 : !pto.partition_tensor_view<1x8xf32>) outs(%x_tile : !pto.tile_buf<vec, 1x8xf32>)
          %10 = pto.make_tensor_view %workspace_1, shape = [%c1, %c8], strides = [%c8, %c1] : !pto.tensor_view<?x?xf32>
          %11 = pto.partition_view %10, offsets = [%c0, %c0], sizes = [%c1, %c8] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x8xf32>
          pto.tstore ins(%x_tile : !pto.tile_buf<vec, 1x8xf32>) outs(%11 : !pto.partition_tensor_view<1x8xf32>)
        } else {
          %workspace_tile = pto.alloc_tile : !pto.tile_buf<vec, 1x8xf32>
          %12 = pto.make_tensor_view %workspace, shape = [%c1, %c8], strides = [%c8, %c1] : !pto.tensor_view<?x?xf32>
          %13 = pto.partition_view %12, offsets = [%c0, %c0], sizes = [%c1, %c8] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x8xf32>
          pto.tload ins(%13 : !pto.partition_tensor_view<1x8xf32>) outs(%workspace_tile : !pto.tile_buf<vec, 1x8xf32>)
          %x_tile_1 = pto.alloc_tile : !pto.tile_buf<vec, 1x8xf32>
          %offset_1 = arith.muli %iteration, %c8 : index
          %14 = pto.addptr %x, %offset_1 : !pto.ptr<f32> -> !pto.ptr<f32>
          %15 = pto.make_tensor_view %14, shape = [%c1, %c8], strides = [%c8, %c1] : !pto.tensor_view<?x?xf32>
          %16 = pto.partition_view %15, offsets = [%c0, %c0], sizes = [%c1, %c8] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x8xf32>
          pto.tload ins(%16 : !pto.partition_tensor_view<1x8xf32>) outs(%x_tile_1 : !pto.tile_buf<vec, 1x8xf32>)
          %workspace_tile_1 = pto.alloc_tile : !pto.tile_buf<vec, 1x8xf32>
          pto.tadd ins(%workspace_tile, %x_tile_1 : !pto.tile_buf<vec, 1x8xf32>, !pto.tile_buf<vec, 1x8xf32>) outs(%workspace_tile_1 : !pto.tile_buf<vec, 1x8xf32>)
          %17 = pto.make_tensor_view %workspace_1, shape = [%c1, %c8], strides = [%c8, %c1] : !pto.tensor_view<?x?xf32>
          %18 = pto.partition_view %17, offsets = [%c0, %c0], sizes = [%c1, %c8] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x8xf32>
          pto.tstore ins(%workspace_tile_1 : !pto.tile_buf<vec, 1x8xf32>) outs(%18 : !pto.partition_tensor_view<1x8xf32>)
        }
        %workspace_tile_2 = pto.alloc_tile : !pto.tile_buf<vec, 1x8xf32>
        %19 = pto.make_tensor_view %workspace_1, shape = [%c1, %c8], strides = [%c8, %c1] : !pto.tensor_view<?x?xf32>
        %20 = pto.partition_view %19, offsets = [%c0, %c0], sizes = [%c1, %c8] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x8xf32>
        pto.tload ins(%20 : !pto.partition_tensor_view<1x8xf32>) outs(%workspace_tile_2 : !pto.tile_buf<vec, 1x8xf32>)
        %offset_2 = arith.muli %iteration, %c8 : index
        %21 = pto.addptr %out, %offset_2 : !pto.ptr<f32> -> !pto.ptr<f32>
        %22 = pto.make_tensor_view %21, shape = [%c1, %c8], strides = [%c8, %c1] : !pto.tensor_view<?x?xf32>
        %23 = pto.partition_view %22, offsets = [%c0, %c0], sizes = [%c1, %c8] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x8xf32>
        pto.tstore ins(%workspace_tile_2 : !pto.tile_buf<vec, 1x8xf32>) outs(%23 : !pto.partition_tensor_view<1x8xf32>)
        %24 = pto.make_tensor_view %workspace, shape = [%c1, %c8], strides = [%c8, %c1] : !pto.tensor_view<?x?xf32>
        %25 = pto.partition_view %24, offsets = [%c0, %c0], sizes = [%c1, %c8] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x8xf32>
        pto.tstore ins(%workspace_tile_2 : !pto.tile_buf<vec, 1x8xf32>) outs(%25 : !pto.partition_tensor_view<1x8xf32>)
      }
    }
    func.return
  }
}
