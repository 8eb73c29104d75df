builtin.module attributes {pto.target_arch = "a3", pto.programs = [{name = "doubled", parameters = [["x", memref<40xbf16>, 1 : i64, 0 : i64], ["out", memref<10xbf16>, 0 : i64, 1 : i64]], stages = ["doubled"], workspaces = [[bf16, 10 : i64]], in_place = [], blocks = 1 : i64}], pto.portable, pto.checks = [["'pto.tload' reaches outside the array passed for 'x'", "<input>", 7 : i64, 5 : i64], ["'pto.tstore' reaches outside the array passed for 'workspace'", "<input>", 17 : i64, 5 : i64], ["'pto.tload' reaches outside the array passed for 'workspace'", "<input>", 19 : i64, 7 : i64], ["'pto.tload' reaches outside the array passed for 'workspace'", "<input>", 24 : i64, 5 : i64], ["'pto.tstore' reaches outside the array passed for 'out'", "<input>", 25 : i64, 5 : i64]]} {
  func.func @doubled(%x: memref<?xbf16>, %out: memref<?xbf16>, %workspace: memref<?xbf16>, %block_idx: index, %block_num: index) -> i32 attributes {pto.entry, pto.signature = [["x", memref<?xbf16>, false], ["out", memref<?xbf16>, true], ["workspace", memref<?xbf16>, true]]} {
    %c10 = arith.constant 10 : index
    %0 = arith.constant 0.000000e+00 : f32
    %c4 = arith.constant 4 : index
    %c5 = arith.constant 5 : index
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %c9 = arith.constant 9 : index
    %1 = arith.constant 2.000000e+00 : f32
    %c39 = arith.constant 39 : index
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %kept = memref.alloca() {alignment = 64 : i64} : memref<10xf32>
    %2 = arith.index_cast %block_idx : index to i64
    %block = arith.index_cast %2 : i64 to index
    %3 = arith.cmpi eq, %block, %c0 : index
    %4 = scf.if %3 -> (index) {
      %5 = memref.dim %x, %c0 : memref<?xbf16>
      %6 = arith.cmpi ult, %c1, %5 : index
      %7 = arith.cmpi ult, %c39, %5 : index
      %8 = arith.andi %6, %7 : i1
      %9 = memref.dim %workspace, %c0 : memref<?xbf16>
      %10 = arith.cmpi ult, %c0, %9 : index
      %11 = arith.cmpi ult, %c9, %9 : index
      %12 = arith.andi %10, %11 : i1
      %13 = arith.select %12, %c0, %c2 : index
      %14 = arith.select %8, %13, %c1 : index
      %15 = arith.cmpi eq, %14, %c0 : index
      scf.if %15 {
        "scf.parallel"(%c0, %c10, %c1) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}> ({
        ^bb0(%16: index):
          memref.store %0, %kept[%16] : memref<10xf32>
          scf.reduce
        }) : (index, index, index) -> ()
        scf.for %17 = %c0 to %c2 step %c1 {
          "scf.parallel"(%c0, %c10, %c1) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}> ({
          ^bb0(%18: index):
            %19 = arith.muli %17, %c2 : index
            %20 = arith.addi %c1, %19 : index
            %21 = arith.muli %18, %c4 : index
            %22 = arith.addi %20, %21 : index
            %23 = memref.load %x[%22] : memref<?xbf16>
            %24 = arith.extf %23 : bf16 to f32
            %25 = arith.addf %24, %24 : f32
            %26 = memref.load %kept[%18] : memref<10xf32>
            %27 = arith.addf %26, %25 : f32
            memref.store %27, %kept[%18] : memref<10xf32>
            scf.reduce
          }) : (index, index, index) -> ()
        }
        "scf.parallel"(%c0, %c10, %c1) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}> ({
        ^bb0(%28: index):
          %29 = memref.load %kept[%28] : memref<10xf32>
          %30 = arith.divf %29, %1 : f32
          %31 = arith.truncf %30 : f32 to bf16
          memref.store %31, %workspace[%28] : memref<?xbf16>
          scf.reduce
        }) : (index, index, index) -> ()
      }
      %32, %33 = scf.while (%34 = %c0, %35 = %14) : (index, index) -> (index, index) {
        %36 = arith.cmpi slt, %34, %c3 : index
        %37 = arith.cmpi eq, %35, %c0 : index
        %38 = arith.andi %36, %37 : i1
        scf.condition(%38) %34, %35 : index, index
      } do {
      ^bb0(%iteration: index, %39: index):
        %40 = arith.select %12, %c0, %c3 : index
        %41 = arith.cmpi eq, %40, %c0 : index
        scf.if %41 {
          "scf.parallel"(%c0, %c10, %c1) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}> ({
          ^bb0(%42: index):
            %43 = memref.load %workspace[%42] : memref<?xbf16>
            %44 = arith.extf %43 : bf16 to f32
            %45 = arith.addf %44, %44 : f32
            %46 = arith.truncf %45 : f32 to bf16
            memref.store %46, %workspace[%42] : memref<?xbf16>
            scf.reduce
          }) : (index, index, index) -> ()
        }
        %47 = arith.addi %iteration, %c1 : index
        scf.yield %47, %40 : index, index
      }
      %48 = memref.dim %out, %c0 : memref<?xbf16>
      %49 = arith.cmpi ult, %c0, %48 : index
      %50 = arith.cmpi ult, %c9, %48 : index
      %51 = arith.andi %49, %50 : i1
      %52 = arith.select %51, %c0, %c5 : index
      %53 = arith.select %12, %52, %c4 : index
      %54 = arith.cmpi eq, %33, %c0 : index
      %55 = arith.select %54, %53, %33 : index
      %56 = arith.cmpi eq, %55, %c0 : index
      scf.if %56 {
        "scf.parallel"(%c0, %c10, %c1) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}> ({
        ^bb0(%57: index):
          %58 = memref.load %workspace[%57] : memref<?xbf16>
          memref.store %58, %out[%57] : memref<?xbf16>
          scf.reduce
        }) : (index, index, index) -> ()
      }
      scf.yield %55 : index
    } else {
      scf.yield %c0 : index
    }
    %59 = arith.index_cast %4 : index to i32
    func.return %59 : i32
  }
}
