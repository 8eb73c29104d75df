builtin.module attributes {pto.target_arch = "a3", pto.programs = [{name = "selected", parameters = [["x", memref<3x40xbf16>, 1 : i64, 0 : i64], ["y", memref<40xbf16>, 1 : i64, 0 : i64], ["out", memref<3x40xi16>, 0 : i64, 1 : i64]], stages = ["selected"], workspaces = [], in_place = [[2 : i64, 0 : i64]], blocks = 1 : i64}], pto.portable, pto.checks = [["'pto.tload' reaches outside the array passed for 'x'", "<input>", 4 : i64, 5 : i64], ["'pto.tload' reaches outside the array passed for 'y'", "<input>", 5 : i64, 5 : i64], ["'pto.tstore' reaches outside the array passed for 'out'", "<input>", 13 : i64, 5 : i64]]} {
  func.func @selected(%x: memref<?xbf16>, %y: memref<?xbf16>, %out: memref<?xi16>, %block_idx: index, %block_num: index) -> i32 attributes {pto.entry, pto.signature = [["x", memref<?xbf16>, false], ["y", memref<?xbf16>, false], ["out", memref<?xi16>, true]]} {
    %0 = arith.constant 0.000000e+00 : f32
    %1 = arith.constant 2.14748365e+09 : f32
    %2 = arith.constant 4.2949673e+09 : f32
    %3 = arith.constant 2.32830644e-10 : f32
    %c40 = arith.constant 40 : index
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %4 = arith.constant 5.000000e-01 : f32
    %c39 = arith.constant 39 : index
    %c119 = arith.constant 119 : index
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %5 = arith.index_cast %block_idx : index to i64
    %block = arith.index_cast %5 : i64 to index
    %6 = arith.cmpi eq, %block, %c0 : index
    %7 = scf.if %6 -> (index) {
      %8 = memref.dim %x, %c0 : memref<?xbf16>
      %9 = arith.cmpi ult, %c0, %8 : index
      %10 = arith.cmpi ult, %c119, %8 : index
      %11 = arith.andi %9, %10 : i1
      %12 = memref.dim %y, %c0 : memref<?xbf16>
      %13 = arith.cmpi ult, %c0, %12 : index
      %14 = arith.cmpi ult, %c39, %12 : index
      %15 = arith.andi %13, %14 : i1
      %16 = memref.dim %out, %c0 : memref<?xi16>
      %17 = arith.cmpi ult, %c0, %16 : index
      %18 = arith.cmpi ult, %c119, %16 : index
      %19 = arith.andi %17, %18 : i1
      %20 = arith.select %19, %c0, %c3 : index
      %21 = arith.select %15, %20, %c2 : index
      %22 = arith.select %11, %21, %c1 : index
      %23 = arith.cmpi eq, %22, %c0 : index
      scf.if %23 {
        "scf.parallel"(%c0, %c0, %c3, %c40, %c1, %c1) <{operandSegmentSizes = array<i32: 2, 2, 2, 0>}> ({
        ^bb0(%24: index, %25: index):
          %26 = arith.muli %24, %c40 : index
          %27 = arith.addi %26, %25 : index
          %28 = memref.load %x[%27] : memref<?xbf16>
          %29 = memref.load %y[%25] : memref<?xbf16>
          %30 = arith.extf %28 : bf16 to f32
          %31 = arith.extf %29 : bf16 to f32
          %32 = arith.cmpf ogt, %30, %31 : f32
          %33 = arith.mulf %30, %31 : f32
          %34 = math.absf %31 : f32
          %35 = arith.select %32, %33, %34 : f32
          %36 = arith.addf %35, %4 : f32
          %37 = arith.truncf %36 : f32 to bf16
          %38 = arith.extf %37 : bf16 to f32
          %39 = math.floor %38 : f32
          %40 = arith.mulf %39, %3 : f32
          %41 = math.roundeven %40 : f32
          %42 = arith.mulf %41, %2 : f32
          %43 = arith.subf %39, %42 : f32
          %44 = arith.cmpf olt, %43, %1 : f32
          %45 = arith.cmpf oeq, %43, %1 : f32
          %46 = arith.negf %43 : f32
          %47 = arith.select %45, %46, %0 : f32
          %48 = arith.select %44, %43, %47 : f32
          %49 = arith.fptosi %48 : f32 to i32
          %50 = arith.trunci %49 : i32 to i16
          memref.store %50, %out[%27] : memref<?xi16>
          scf.reduce
        }) : (index, index, index, index, index, index) -> ()
      }
      scf.yield %22 : index
    } else {
      scf.yield %c0 : index
    }
    %51 = arith.index_cast %7 : index to i32
    func.return %51 : i32
  }
}
