builtin.module attributes {pto.target_arch = "a3", pto.programs = [{name = "doubled", parameters = [["x", memref<40xbf16>, 1 : i64, 0 : i64], ["out", memref<20xbf16>, 0 : i64, 1 : i64]], stages = ["doubled"], workspaces = [[bf16, 20 : i64]], in_place = [], blocks = 1 : i64}], pto.portable, pto.checks = [["'pto.tload' reaches outside the array passed for 'x'", "<input>", 6 : i64, 5 : i64], ["'pto.tstore' reaches outside the array passed for 'workspace'", "<input>", 10 : i64, 5 : i64], ["'pto.tload' reaches outside the array passed for 'workspace'", "<input>", 12 : i64, 7 : i64], ["'pto.tload' reaches outside the array passed for 'workspace'", "<input>", 17 : i64, 5 : i64], ["'pto.tstore' reaches outside the array passed for 'out'", "<input>", 18 : i64, 5 : i64]]} {
  func.func @doubled(%x: memref<?xbf16>, %out: memref<?xbf16>, %workspace: memref<?xbf16>, %block_idx: index, %block_num: index) -> i32 attributes {pto.entry, pto.signature = [["x", memref<?xbf16>, false], ["out", memref<?xbf16>, true], ["workspace", memref<?xbf16>, true]]} {
    %c20 = arith.constant 20 : index
    %c4 = arith.constant 4 : index
    %c5 = arith.constant 5 : index
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %c19 = arith.constant 19 : index
    %c39 = arith.constant 39 : index
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %0 = arith.index_cast %block_idx : index to i64
    %block = arith.index_cast %0 : i64 to index
    %1 = arith.cmpi eq, %block, %c0 : index
    %2 = scf.if %1 -> (index) {
      %3 = memref.dim %x, %c0 : memref<?xbf16>
      %4 = arith.cmpi ult, %c1, %3 : index
      %5 = arith.cmpi ult, %c39, %3 : index
      %6 = arith.andi %4, %5 : i1
      %7 = memref.dim %workspace, %c0 : memref<?xbf16>
      %8 = arith.cmpi ult, %c0, %7 : index
      %9 = arith.cmpi ult, %c19, %7 : index
      %10 = arith.andi %8, %9 : i1
      %11 = arith.select %10, %c0, %c2 : index
      %12 = arith.select %6, %11, %c1 : index
      %13 = arith.cmpi eq, %12, %c0 : index
      scf.if %13 {
        "scf.parallel"(%c0, %c20, %c1) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}> ({
        ^bb0(%14: index):
          %15 = arith.muli %14, %c2 : index
          %16 = arith.addi %c1, %15 : index
          %17 = memref.load %x[%16] : memref<?xbf16>
          %18 = arith.extf %17 : bf16 to f32
          %19 = arith.addf %18, %18 : f32
          %20 = arith.truncf %19 : f32 to bf16
          memref.store %20, %workspace[%14] : memref<?xbf16>
          scf.reduce
        }) : (index, index, index) -> ()
      }
      %21, %22 = scf.while (%23 = %c0, %24 = %12) : (index, index) -> (index, index) {
        %25 = arith.cmpi slt, %23, %c3 : index
        %26 = arith.cmpi eq, %24, %c0 : index
        %27 = arith.andi %25, %26 : i1
        scf.condition(%27) %23, %24 : index, index
      } do {
      ^bb0(%iteration: index, %28: index):
        %29 = arith.select %10, %c0, %c3 : index
        %30 = arith.cmpi eq, %29, %c0 : index
        scf.if %30 {
          "scf.parallel"(%c0, %c20, %c1) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}> ({
          ^bb0(%31: index):
            %32 = memref.load %workspace[%31] : memref<?xbf16>
            %33 = arith.extf %32 : bf16 to f32
            %34 = arith.addf %33, %33 : f32
            %35 = arith.truncf %34 : f32 to bf16
            memref.store %35, %workspace[%31] : memref<?xbf16>
            scf.reduce
          }) : (index, index, index) -> ()
        }
        %36 = arith.addi %iteration, %c1 : index
        scf.yield %36, %29 : index, index
      }
      %37 = memref.dim %out, %c0 : memref<?xbf16>
      %38 = arith.cmpi ult, %c0, %37 : index
      %39 = arith.cmpi ult, %c19, %37 : index
      %40 = arith.andi %38, %39 : i1
      %41 = arith.select %40, %c0, %c5 : index
      %42 = arith.select %10, %41, %c4 : index
      %43 = arith.cmpi eq, %22, %c0 : index
      %44 = arith.select %43, %42, %22 : index
      %45 = arith.cmpi eq, %44, %c0 : index
      scf.if %45 {
        "scf.parallel"(%c0, %c20, %c1) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}> ({
        ^bb0(%46: index):
          %47 = memref.load %workspace[%46] : memref<?xbf16>
          memref.store %47, %out[%46] : memref<?xbf16>
          scf.reduce
        }) : (index, index, index) -> ()
      }
      scf.yield %44 : index
    } else {
      scf.yield %c0 : index
    }
    %48 = arith.index_cast %2 : index to i32
    func.return %48 : i32
  }
}
