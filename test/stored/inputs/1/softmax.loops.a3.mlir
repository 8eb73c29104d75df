builtin.module attributes {pto.target_arch = "a3", pto.programs = [{name = "softmax", parameters = [["x", memref<?x100xf32>, 1 : i64, 0 : i64], ["out", memref<?x100xf32>, 0 : i64, 1 : i64]], stages = ["softmax"], workspaces = [], in_place = [[1 : i64, 0 : i64]], blocks = ["min", ["max", ["min", ["argument", 2 : i64], ["div", ["add", ["mul", 100 : i64, ["argument", 2 : i64]], 16383 : i64], 16384 : i64]], 1 : i64], 65535 : i64]}], pto.portable, pto.checks = [["'pto.tload' needs from 0 to 20 valid rows, the size of its tile", "<input>", 4 : i64, 5 : i64], ["'pto.tload' reaches outside the array passed for 'x'", "<input>", 4 : i64, 5 : i64], ["'pto.tstore' reaches outside the array passed for 'out'", "<input>", 10 : i64, 5 : i64]]} {
  func.func @softmax(%x: memref<?xf32>, %out: memref<?xf32>, %x_size_i: index, %out_size_i: index, %block_idx: index, %block_num: index) -> i32 attributes {pto.entry, pto.signature = [["x", memref<?xf32>, false], ["out", memref<?xf32>, true], ["x_size_i", index, false], ["out_size_i", index, false]]} {
    %0 = arith.constant 0.000000e+00 : f32
    %1 = arith.constant 0xff800000 : f32
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %c100 = arith.constant 100 : index
    %c99 = arith.constant 99 : index
    %c0 = arith.constant 0 : index
    %c21 = arith.constant 21 : index
    %c2000 = arith.constant 2000 : index
    %c20 = arith.constant 20 : index
    %c19 = arith.constant 19 : index
    %c1 = arith.constant 1 : index
    %kept = memref.alloca() {alignment = 64 : i64} : memref<20xf32>
    %kept_1 = memref.alloca() {alignment = 64 : i64} : memref<2000xf32>
    %kept_2 = memref.alloca() {alignment = 64 : i64} : memref<20xf32>
    %2 = arith.index_cast %block_idx : index to i64
    %block = arith.index_cast %2 : i64 to index
    %3 = arith.index_cast %block_num : index to i64
    %blocks = arith.index_cast %3 : i64 to index
    %4 = arith.addi %block, %c1 : index
    %5 = arith.addi %x_size_i, %c19 : index
    %6 = arith.divsi %5, %c20 : index
    %7 = arith.muli %6, %block : index
    %8 = arith.addi %blocks, %c1 : index
    %9 = arith.cmpi ule, %8, %c1 : index
    %10 = arith.select %9, %c1, %blocks : index
    %11 = arith.divsi %7, %10 : index
    %12 = arith.muli %7, %blocks : index
    %first = arith.select %9, %12, %11 : index
    %13 = arith.muli %6, %4 : index
    %14 = arith.divsi %13, %10 : index
    %15 = arith.muli %13, %blocks : index
    %last = arith.select %9, %15, %14 : index
    %16, %17 = scf.while (%18 = %first, %19 = %c0) : (index, index) -> (index, index) {
      %20 = arith.cmpi slt, %18, %last : index
      %21 = arith.cmpi eq, %19, %c0 : index
      %22 = arith.andi %20, %21 : i1
      scf.condition(%22) %18, %19 : index, index
    } do {
    ^bb0(%tile: index, %23: index):
      %24 = arith.muli %tile, %c20 : index
      %25 = arith.subi %x_size_i, %24 : index
      %26 = arith.minsi %c20, %25 : index
      %27 = arith.muli %tile, %c2000 : index
      %28 = arith.cmpi ult, %26, %c21 : index
      %29 = memref.dim %x, %c0 : memref<?xf32>
      %30 = arith.subi %26, %c1 : index
      %31 = arith.cmpi ult, %27, %29 : index
      %32 = arith.addi %27, %c99 : index
      %33 = arith.muli %30, %c100 : index
      %34 = arith.addi %32, %33 : index
      %35 = arith.cmpi ult, %34, %29 : index
      %36 = arith.andi %31, %35 : i1
      %37 = arith.cmpi eq, %26, %c0 : index
      %38 = arith.ori %36, %37 : i1
      %39 = memref.dim %out, %c0 : memref<?xf32>
      %40 = arith.cmpi ult, %27, %39 : index
      %41 = arith.cmpi ult, %34, %39 : index
      %42 = arith.andi %40, %41 : i1
      %43 = arith.ori %42, %37 : i1
      %44 = arith.select %43, %c0, %c3 : index
      %45 = arith.select %38, %44, %c2 : index
      %46 = arith.select %28, %45, %c1 : index
      %47 = arith.cmpi eq, %46, %c0 : index
      scf.if %47 {
        "scf.parallel"(%c0, %26, %c1) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}> ({
        ^bb0(%48: index):
          %49 = "scf.parallel"(%c0, %c100, %c1, %1) <{operandSegmentSizes = array<i32: 1, 1, 1, 1>}> ({
          ^bb0(%50: index):
            %51 = arith.muli %48, %c100 : index
            %52 = arith.addi %27, %51 : index
            %53 = arith.addi %52, %50 : index
            %54 = memref.load %x[%53] : memref<?xf32>
            scf.reduce(%54 : f32) {
            ^bb0(%55: f32, %56: f32):
              %57 = arith.maximumf %55, %56 : f32
              scf.reduce.return %57 : f32
            }
          }) : (index, index, index, f32) -> f32
          memref.store %49, %kept[%48] : memref<20xf32>
          scf.reduce
        }) : (index, index, index) -> ()
        "scf.parallel"(%c0, %26, %c1) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}> ({
        ^bb0(%58: index):
          %59 = "scf.parallel"(%c0, %c100, %c1, %0) <{operandSegmentSizes = array<i32: 1, 1, 1, 1>}> ({
          ^bb0(%60: index):
            %61 = arith.muli %58, %c100 : index
            %62 = arith.addi %27, %61 : index
            %63 = arith.addi %62, %60 : index
            %64 = memref.load %x[%63] : memref<?xf32>
            %65 = memref.load %kept[%58] : memref<20xf32>
            %66 = arith.subf %64, %65 : f32
            %67 = math.exp %66 : f32
            %68 = arith.addi %61, %60 : index
            memref.store %67, %kept_1[%68] : memref<2000xf32>
            scf.reduce(%67 : f32) {
            ^bb0(%69: f32, %70: f32):
              %71 = arith.addf %69, %70 : f32
              scf.reduce.return %71 : f32
            }
          }) : (index, index, index, f32) -> f32
          memref.store %59, %kept_2[%58] : memref<20xf32>
          scf.reduce
        }) : (index, index, index) -> ()
        "scf.parallel"(%c0, %c0, %26, %c100, %c1, %c1) <{operandSegmentSizes = array<i32: 2, 2, 2, 0>}> ({
        ^bb0(%72: index, %73: index):
          %74 = arith.muli %72, %c100 : index
          %75 = arith.addi %74, %73 : index
          %76 = memref.load %kept_1[%75] : memref<2000xf32>
          %77 = memref.load %kept_2[%72] : memref<20xf32>
          %78 = arith.divf %76, %77 : f32
          %79 = arith.addi %27, %74 : index
          %80 = arith.addi %79, %73 : index
          memref.store %78, %out[%80] : memref<?xf32>
          scf.reduce
        }) : (index, index, index, index, index, index) -> ()
      }
      %81 = arith.addi %tile, %c1 : index
      scf.yield %81, %46 : index, index
    }
    %82 = arith.index_cast %17 : index to i32
    func.return %82 : i32
  }
}
