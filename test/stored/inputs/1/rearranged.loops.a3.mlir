builtin.module attributes {pto.target_arch = "a3", pto.programs = [{name = "rearranged", parameters = [["x", memref<4x16xi32, strided<[32, 2]>>, 1 : i64, 0 : i64], ["out", memref<16x4xi32>, 0 : i64, 1 : i64]], stages = ["rearranged"], workspaces = [], in_place = [], blocks = 1 : i64}], pto.portable, pto.checks = [["'pto.tsetval' reaches outside its tile's memory", "<input>", 14 : i64, 5 : i64], ["'pto.tload' reaches outside the array passed for 'x'", "<input>", 4 : i64, 5 : i64], ["'pto.tload' reaches outside the array passed for 'x'", "<input>", 5 : i64, 5 : i64], ["'pto.tstore' reaches outside the array passed for 'out'", "<input>", 14 : i64, 5 : i64], ["'pto.tstore' reaches outside the array passed for 'out'", "<input>", 14 : i64, 5 : i64]]} {
  func.func @rearranged(%x: memref<?xi32>, %out: memref<?xi32>, %block_idx: index, %block_num: index) -> i32 attributes {pto.entry, pto.signature = [["x", memref<?xi32>, false], ["out", memref<?xi32>, true]]} {
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %c4 = arith.constant 4 : index
    %c5 = arith.constant 5 : index
    %c63 = arith.constant 63 : index
    %c32 = arith.constant 32 : index
    %c31 = arith.constant 31 : index
    %0 = arith.constant 8 : i32
    %1 = arith.constant 2 : i32
    %2 = arith.constant 0 : i32
    %c110 = arith.constant 110 : index
    %c126 = arith.constant 126 : index
    %c16 = arith.constant 16 : index
    %c8 = arith.constant 8 : index
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %3 = memref.alloca() {alignment = 64 : i64} : memref<8xi32>
    %4 = arith.index_cast %block_idx : index to i64
    %block = arith.index_cast %4 : i64 to index
    %5 = arith.cmpi eq, %block, %c0 : index
    %6 = scf.if %5 -> (index) {
      %7, %8 = scf.while (%9 = %c0, %10 = %c0) : (index, index) -> (index, index) {
        %11 = arith.cmpi slt, %9, %c8 : index
        %12 = arith.cmpi eq, %10, %c0 : index
        %13 = arith.andi %11, %12 : i1
        scf.condition(%13) %9, %10 : index, index
      } do {
      ^bb0(%14: index, %15: index):
        %16 = arith.index_cast %14 : index to i32
        %17 = arith.cmpi ult, %14, %c8 : index
        %18 = arith.select %17, %c0, %c1 : index
        %19 = arith.cmpi eq, %18, %c0 : index
        scf.if %19 {
          memref.store %16, %3[%14] : memref<8xi32>
        }
        %20 = arith.addi %14, %c1 : index
        scf.yield %20, %18 : index, index
      }
      %21 = memref.dim %x, %c0 : memref<?xi32>
      %22 = arith.cmpi ult, %c16, %21 : index
      %23 = arith.cmpi ult, %c126, %21 : index
      %24 = arith.andi %22, %23 : i1
      %25 = arith.cmpi ult, %c0, %21 : index
      %26 = arith.cmpi ult, %c110, %21 : index
      %27 = arith.andi %25, %26 : i1
      %28 = memref.dim %out, %c0 : memref<?xi32>
      %29 = arith.cmpi ult, %c0, %28 : index
      %30 = arith.cmpi ult, %c31, %28 : index
      %31 = arith.andi %29, %30 : i1
      %32 = arith.cmpi ult, %c32, %28 : index
      %33 = arith.cmpi ult, %c63, %28 : index
      %34 = arith.andi %32, %33 : i1
      %35 = arith.select %34, %c0, %c5 : index
      %36 = arith.select %31, %35, %c4 : index
      %37 = arith.select %27, %36, %c3 : index
      %38 = arith.select %24, %37, %c2 : index
      %39 = arith.cmpi eq, %8, %c0 : index
      %40 = arith.select %39, %38, %8 : index
      %41 = arith.cmpi eq, %40, %c0 : index
      scf.if %41 {
        "scf.parallel"(%c0, %c0, %c8, %c4, %c1, %c1) <{operandSegmentSizes = array<i32: 2, 2, 2, 0>}> ({
        ^bb0(%42: index, %43: index):
          %44 = arith.muli %42, %c2 : index
          %45 = arith.addi %c16, %44 : index
          %46 = arith.muli %43, %c32 : index
          %47 = arith.addi %45, %46 : index
          %48 = memref.load %x[%47] : memref<?xi32>
          %49 = memref.load %3[%42] : memref<8xi32>
          %50 = arith.addi %49, %2 : i32
          %51 = arith.addi %48, %50 : i32
          %52 = arith.muli %42, %c4 : index
          %53 = arith.addi %52, %43 : index
          memref.store %51, %out[%53] : memref<?xi32>
          scf.reduce
        }) : (index, index, index, index, index, index) -> ()
        "scf.parallel"(%c0, %c0, %c8, %c4, %c1, %c1) <{operandSegmentSizes = array<i32: 2, 2, 2, 0>}> ({
        ^bb0(%54: index, %55: index):
          %56 = arith.muli %54, %c2 : index
          %57 = arith.muli %55, %c32 : index
          %58 = arith.addi %56, %57 : index
          %59 = memref.load %x[%58] : memref<?xi32>
          %60 = arith.muli %59, %1 : i32
          %61 = memref.load %3[%54] : memref<8xi32>
          %62 = arith.addi %61, %0 : i32
          %63 = arith.addi %60, %62 : i32
          %64 = arith.muli %54, %c4 : index
          %65 = arith.addi %c32, %64 : index
          %66 = arith.addi %65, %55 : index
          memref.store %63, %out[%66] : memref<?xi32>
          scf.reduce
        }) : (index, index, index, index, index, index) -> ()
      }
      scf.yield %40 : index
    } else {
      scf.yield %c0 : index
    }
    %67 = arith.index_cast %6 : index to i32
    func.return %67 : i32
  }
}
