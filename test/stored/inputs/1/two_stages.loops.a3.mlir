builtin.module attributes {pto.target_arch = "a3", pto.programs = [{name = "two_stages", parameters = [["x", memref<300x300xf32>, 1 : i64, 0 : i64], ["out", memref<300x300xf32>, 0 : i64, 1 : i64]], stages = ["two_stages_stage0", "two_stages_stage1", "two_stages_stage2"], workspaces = [[f32, 300 : i64], [f32, 1 : i64]], in_place = [], blocks = 6 : i64}], pto.portable, pto.checks = [["'pto.tload' reaches outside the array passed for 'x'", "<input>", 3 : i64, 5 : i64], ["'pto.tstore' reaches outside the array passed for 'workspace'", "<input>", 4 : i64, 5 : i64], ["'pto.tload' reaches outside the array passed for 'workspace'", "<input>", 4 : i64, 5 : i64], ["'pto.tstore' reaches outside the array passed for 'workspace'", "<input>", 5 : i64, 5 : i64], ["'pto.tload' needs from 0 to 15040 valid columns, the size of its tile", "<input>", 3 : i64, 5 : i64], ["'pto.tload' reaches outside the array passed for 'x'", "<input>", 3 : i64, 5 : i64], ["'pto.tload' reaches outside the array passed for 'workspace'", "<input>", 5 : i64, 5 : i64], ["'pto.tstore' reaches outside the array passed for 'out'", "<input>", 7 : i64, 5 : i64]]} {
  func.func @two_stages_stage0(%x: memref<?xf32>, %out: memref<?xf32>, %workspace: memref<?xf32>, %workspace_1: memref<?xf32>, %block_idx: index, %block_num: index) -> i32 attributes {pto.entry, pto.signature = [["x", memref<?xf32>, false], ["out", memref<?xf32>, false], ["workspace", memref<?xf32>, true], ["workspace", memref<?xf32>, false]]} {
    %0 = arith.constant 0xff800000 : f32
    %c300 = arith.constant 300 : index
    %c2 = arith.constant 2 : index
    %c5 = arith.constant 5 : index
    %c1500 = arith.constant 1500 : index
    %c299 = arith.constant 299 : index
    %c0 = arith.constant 0 : index
    %c1800 = arith.constant 1800 : index
    %c6 = arith.constant 6 : index
    %c50 = arith.constant 50 : index
    %c1 = arith.constant 1 : index
    %kept = memref.alloca() {alignment = 64 : i64} : memref<6xf32>
    %1 = arith.index_cast %block_idx : index to i64
    %block = arith.index_cast %1 : i64 to index
    %2 = arith.index_cast %block_num : index to i64
    %blocks = arith.index_cast %2 : i64 to index
    %3 = arith.addi %block, %c1 : index
    %4 = arith.muli %c50, %block : index
    %5 = arith.addi %blocks, %c1 : index
    %6 = arith.cmpi ule, %5, %c1 : index
    %7 = arith.select %6, %c1, %blocks : index
    %8 = arith.divsi %4, %7 : index
    %9 = arith.muli %4, %blocks : index
    %first = arith.select %6, %9, %8 : index
    %10 = arith.muli %c50, %3 : index
    %11 = arith.divsi %10, %7 : index
    %12 = arith.muli %10, %blocks : index
    %last = arith.select %6, %12, %11 : index
    %13, %14 = scf.while (%15 = %first, %16 = %c0) : (index, index) -> (index, index) {
      %17 = arith.cmpi slt, %15, %last : index
      %18 = arith.cmpi eq, %16, %c0 : index
      %19 = arith.andi %17, %18 : i1
      scf.condition(%19) %15, %16 : index, index
    } do {
    ^bb0(%tile: index, %20: index):
      %21 = arith.muli %tile, %c6 : index
      %22 = arith.muli %tile, %c1800 : index
      %23 = memref.dim %x, %c0 : memref<?xf32>
      %24 = arith.cmpi ult, %22, %23 : index
      %25 = arith.addi %22, %c299 : index
      %26 = arith.addi %25, %c1500 : index
      %27 = arith.cmpi ult, %26, %23 : index
      %28 = arith.andi %24, %27 : i1
      %29 = memref.dim %workspace, %c0 : memref<?xf32>
      %30 = arith.cmpi ult, %21, %29 : index
      %31 = arith.addi %21, %c5 : index
      %32 = arith.cmpi ult, %31, %29 : index
      %33 = arith.andi %30, %32 : i1
      %34 = arith.select %33, %c0, %c2 : index
      %35 = arith.select %28, %34, %c1 : index
      %36 = arith.cmpi eq, %35, %c0 : index
      scf.if %36 {
        "scf.parallel"(%c0, %c6, %c1) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}> ({
        ^bb0(%37: index):
          %38 = "scf.parallel"(%c0, %c300, %c1, %0) <{operandSegmentSizes = array<i32: 1, 1, 1, 1>}> ({
          ^bb0(%39: index):
            %40 = arith.muli %37, %c300 : index
            %41 = arith.addi %22, %40 : index
            %42 = arith.addi %41, %39 : index
            %43 = memref.load %x[%42] : memref<?xf32>
            scf.reduce(%43 : f32) {
            ^bb0(%44: f32, %45: f32):
              %46 = arith.maximumf %44, %45 : f32
              scf.reduce.return %46 : f32
            }
          }) : (index, index, index, f32) -> f32
          memref.store %38, %kept[%37] : memref<6xf32>
          scf.reduce
        }) : (index, index, index) -> ()
        "scf.parallel"(%c0, %c6, %c1) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}> ({
        ^bb0(%47: index):
          %48 = memref.load %kept[%47] : memref<6xf32>
          %49 = arith.addi %21, %47 : index
          memref.store %48, %workspace[%49] : memref<?xf32>
          scf.reduce
        }) : (index, index, index) -> ()
      }
      %50 = arith.addi %tile, %c1 : index
      scf.yield %50, %35 : index, index
    }
    %51 = arith.index_cast %14 : index to i32
    func.return %51 : i32
  }
  func.func @two_stages_stage1(%x: memref<?xf32>, %out: memref<?xf32>, %workspace: memref<?xf32>, %workspace_1: memref<?xf32>, %block_idx: index, %block_num: index) -> i32 attributes {pto.entry, pto.signature = [["x", memref<?xf32>, false], ["out", memref<?xf32>, false], ["workspace", memref<?xf32>, false], ["workspace", memref<?xf32>, true]]} {
    %0 = arith.constant 0x7f800000 : f32
    %c300 = arith.constant 300 : index
    %c3 = arith.constant 3 : index
    %c4 = arith.constant 4 : index
    %c299 = arith.constant 299 : index
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %kept = memref.alloca() {alignment = 64 : i64} : memref<1xf32>
    %1 = arith.index_cast %block_idx : index to i64
    %block = arith.index_cast %1 : i64 to index
    %2 = arith.cmpi eq, %block, %c0 : index
    %3 = scf.if %2 -> (index) {
      %4 = memref.dim %workspace, %c0 : memref<?xf32>
      %5 = arith.cmpi ult, %c0, %4 : index
      %6 = arith.cmpi ult, %c299, %4 : index
      %7 = arith.andi %5, %6 : i1
      %8 = memref.dim %workspace_1, %c0 : memref<?xf32>
      %9 = arith.cmpi ult, %c0, %8 : index
      %10 = arith.select %9, %c0, %c4 : index
      %11 = arith.select %7, %10, %c3 : index
      %12 = arith.cmpi eq, %11, %c0 : index
      scf.if %12 {
        %13 = "scf.parallel"(%c0, %c300, %c1, %0) <{operandSegmentSizes = array<i32: 1, 1, 1, 1>}> ({
        ^bb0(%14: index):
          %15 = memref.load %workspace[%14] : memref<?xf32>
          scf.reduce(%15 : f32) {
          ^bb0(%16: f32, %17: f32):
            %18 = arith.minimumf %16, %17 : f32
            scf.reduce.return %18 : f32
          }
        }) : (index, index, index, f32) -> f32
        memref.store %13, %kept[%c0] : memref<1xf32>
        %19 = memref.load %kept[%c0] : memref<1xf32>
        memref.store %19, %workspace_1[%c0] : memref<?xf32>
      }
      scf.yield %11 : index
    } else {
      scf.yield %c0 : index
    }
    %20 = arith.index_cast %3 : index to i32
    func.return %20 : i32
  }
  func.func @two_stages_stage2(%x: memref<?xf32>, %out: memref<?xf32>, %workspace: memref<?xf32>, %workspace_1: memref<?xf32>, %block_idx: index, %block_num: index) -> i32 attributes {pto.entry, pto.signature = [["x", memref<?xf32>, false], ["out", memref<?xf32>, true], ["workspace", memref<?xf32>, false], ["workspace", memref<?xf32>, false]]} {
    %c5 = arith.constant 5 : index
    %c7 = arith.constant 7 : index
    %c8 = arith.constant 8 : index
    %c0 = arith.constant 0 : index
    %c15041 = arith.constant 15041 : index
    %c90000 = arith.constant 90000 : index
    %c15040 = arith.constant 15040 : index
    %c6 = arith.constant 6 : index
    %c1 = arith.constant 1 : index
    %0 = arith.index_cast %block_idx : index to i64
    %block = arith.index_cast %0 : i64 to index
    %1 = arith.index_cast %block_num : index to i64
    %blocks = arith.index_cast %1 : i64 to index
    %2 = arith.addi %block, %c1 : index
    %3 = arith.muli %c6, %block : index
    %4 = arith.addi %blocks, %c1 : index
    %5 = arith.cmpi ule, %4, %c1 : index
    %6 = arith.select %5, %c1, %blocks : index
    %7 = arith.divsi %3, %6 : index
    %8 = arith.muli %3, %blocks : index
    %first = arith.select %5, %8, %7 : index
    %9 = arith.muli %c6, %2 : index
    %10 = arith.divsi %9, %6 : index
    %11 = arith.muli %9, %blocks : index
    %last = arith.select %5, %11, %10 : index
    %12, %13 = scf.while (%14 = %first, %15 = %c0) : (index, index) -> (index, index) {
      %16 = arith.cmpi slt, %14, %last : index
      %17 = arith.cmpi eq, %15, %c0 : index
      %18 = arith.andi %16, %17 : i1
      scf.condition(%18) %14, %15 : index, index
    } do {
    ^bb0(%tile: index, %19: index):
      %20 = arith.muli %tile, %c15040 : index
      %21 = arith.subi %c90000, %20 : index
      %22 = arith.minsi %21, %c15040 : index
      %23 = arith.cmpi ult, %22, %c15041 : index
      %24 = memref.dim %x, %c0 : memref<?xf32>
      %25 = arith.subi %22, %c1 : index
      %26 = arith.cmpi ult, %20, %24 : index
      %27 = arith.addi %20, %25 : index
      %28 = arith.cmpi ult, %27, %24 : index
      %29 = arith.andi %26, %28 : i1
      %30 = arith.cmpi eq, %22, %c0 : index
      %31 = arith.ori %29, %30 : i1
      %32 = memref.dim %workspace_1, %c0 : memref<?xf32>
      %33 = arith.cmpi ult, %c0, %32 : index
      %34 = memref.dim %out, %c0 : memref<?xf32>
      %35 = arith.cmpi ult, %20, %34 : index
      %36 = arith.cmpi ult, %27, %34 : index
      %37 = arith.andi %35, %36 : i1
      %38 = arith.ori %37, %30 : i1
      %39 = arith.select %38, %c0, %c8 : index
      %40 = arith.select %33, %39, %c7 : index
      %41 = arith.select %31, %40, %c6 : index
      %42 = arith.select %23, %41, %c5 : index
      %43 = arith.cmpi eq, %42, %c0 : index
      scf.if %43 {
        "scf.parallel"(%c0, %22, %c1) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}> ({
        ^bb0(%44: index):
          %45 = arith.addi %20, %44 : index
          %46 = memref.load %x[%45] : memref<?xf32>
          %47 = memref.load %workspace_1[%c0] : memref<?xf32>
          %48 = arith.subf %46, %47 : f32
          memref.store %48, %out[%45] : memref<?xf32>
          scf.reduce
        }) : (index, index, index) -> ()
      }
      %49 = arith.addi %tile, %c1 : index
      scf.yield %49, %42 : index, index
    }
    %50 = arith.index_cast %13 : index to i32
    func.return %50 : i32
  }
}
