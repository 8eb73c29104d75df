builtin.module attributes {pto.target_arch = "a3", pto.programs = [{name = "running_sum", parameters = [["x", memref<?x8xf32>, 1 : i64, 0 : i64], ["out", memref<?x8xf32>, 0 : i64, 1 : i64]], stages = ["running_sum"], workspaces = [[f32, 8 : i64], [f32, 8 : i64]], in_place = [], blocks = 1 : i64}], pto.portable, pto.checks = [["'pto.tstore' reaches outside the array passed for 'workspace'", "<input>", 9 : i64, 5 : i64], ["'pto.tload' reaches outside the array passed for 'x'", "<input>", 17 : i64, 9 : i64], ["'pto.tstore' reaches outside the array passed for 'workspace'", "<input>", 19 : i64, 9 : i64], ["'pto.tload' reaches outside the array passed for 'workspace'", "<input>", 23 : i64, 9 : i64], ["'pto.tload' reaches outside the array passed for 'x'", "<input>", 21 : i64, 9 : i64], ["'pto.tstore' reaches outside the array passed for 'workspace'", "<input>", 25 : i64, 9 : i64], ["'pto.tload' reaches outside the array passed for 'workspace'", "<input>", 27 : i64, 7 : i64], ["'pto.tstore' reaches outside the array passed for 'out'", "<input>", 29 : i64, 7 : i64], ["'pto.tstore' reaches outside the array passed for 'workspace'", "<input>", 30 : i64, 7 : i64]]} {
  func.func @running_sum(%x: memref<?xf32>, %out: memref<?xf32>, %x_size_i: index, %out_size_i: index, %workspace: memref<?xf32>, %workspace_1: memref<?xf32>, %block_idx: index, %block_num: index) -> i32 attributes {pto.entry, pto.signature = [["x", memref<?xf32>, false], ["out", memref<?xf32>, true], ["x_size_i", index, false], ["out_size_i", index, false], ["workspace", memref<?xf32>, true], ["workspace", memref<?xf32>, true]]} {
    %c9 = arith.constant 9 : index
    %c5 = arith.constant 5 : index
    %c6 = arith.constant 6 : index
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %c8 = arith.constant 8 : index
    %c4 = arith.constant 4 : index
    %c7 = arith.constant 7 : index
    %0 = arith.constant 0.000000e+00 : f32
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %1 = arith.index_cast %block_idx : index to i64
    %block = arith.index_cast %1 : i64 to index
    %2 = arith.cmpi eq, %block, %c0 : index
    %3 = scf.if %2 -> (index) {
      %4 = memref.dim %workspace, %c0 : memref<?xf32>
      %5 = arith.cmpi ult, %c0, %4 : index
      %6 = arith.cmpi ult, %c7, %4 : index
      %7 = arith.andi %5, %6 : i1
      %8 = arith.select %7, %c0, %c1 : index
      %9 = arith.cmpi eq, %8, %c0 : index
      scf.if %9 {
        "scf.parallel"(%c0, %c8, %c1) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}> ({
        ^bb0(%10: index):
          memref.store %0, %workspace[%10] : memref<?xf32>
          scf.reduce
        }) : (index, index, index) -> ()
      }
      %11, %12 = scf.while (%13 = %c0, %14 = %8) : (index, index) -> (index, index) {
        %15 = arith.cmpi slt, %13, %x_size_i : index
        %16 = arith.cmpi eq, %14, %c0 : index
        %17 = arith.andi %15, %16 : i1
        scf.condition(%17) %13, %14 : index, index
      } do {
      ^bb0(%iteration: index, %18: index):
        %19 = arith.remsi %iteration, %c4 : index
        %20 = arith.cmpi eq, %19, %c0 : index
        %21 = scf.if %20 -> (index) {
          %22 = arith.muli %iteration, %c8 : index
          %23 = memref.dim %x, %c0 : memref<?xf32>
          %24 = arith.cmpi ult, %22, %23 : index
          %25 = arith.addi %22, %c7 : index
          %26 = arith.cmpi ult, %25, %23 : index
          %27 = arith.andi %24, %26 : i1
          %28 = memref.dim %workspace_1, %c0 : memref<?xf32>
          %29 = arith.cmpi ult, %c0, %28 : index
          %30 = arith.cmpi ult, %c7, %28 : index
          %31 = arith.andi %29, %30 : i1
          %32 = arith.select %31, %c0, %c3 : index
          %33 = arith.select %27, %32, %c2 : index
          %34 = arith.cmpi eq, %33, %c0 : index
          scf.if %34 {
            "scf.parallel"(%c0, %c8, %c1) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}> ({
            ^bb0(%35: index):
              %36 = arith.addi %22, %35 : index
              %37 = memref.load %x[%36] : memref<?xf32>
              memref.store %37, %workspace_1[%35] : memref<?xf32>
              scf.reduce
            }) : (index, index, index) -> ()
          }
          scf.yield %33 : index
        } else {
          %38 = arith.muli %iteration, %c8 : index
          %39 = memref.dim %x, %c0 : memref<?xf32>
          %40 = arith.cmpi ult, %38, %39 : index
          %41 = arith.addi %38, %c7 : index
          %42 = arith.cmpi ult, %41, %39 : index
          %43 = arith.andi %40, %42 : i1
          %44 = memref.dim %workspace_1, %c0 : memref<?xf32>
          %45 = arith.cmpi ult, %c0, %44 : index
          %46 = arith.cmpi ult, %c7, %44 : index
          %47 = arith.andi %45, %46 : i1
          %48 = arith.select %47, %c0, %c6 : index
          %49 = arith.select %43, %48, %c5 : index
          %50 = arith.select %7, %49, %c4 : index
          %51 = arith.cmpi eq, %50, %c0 : index
          scf.if %51 {
            "scf.parallel"(%c0, %c8, %c1) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}> ({
            ^bb0(%52: index):
              %53 = memref.load %workspace[%52] : memref<?xf32>
              %54 = arith.addi %38, %52 : index
              %55 = memref.load %x[%54] : memref<?xf32>
              %56 = arith.addf %53, %55 : f32
              memref.store %56, %workspace_1[%52] : memref<?xf32>
              scf.reduce
            }) : (index, index, index) -> ()
          }
          scf.yield %50 : index
        }
        %57 = memref.dim %workspace_1, %c0 : memref<?xf32>
        %58 = arith.cmpi ult, %c0, %57 : index
        %59 = arith.cmpi ult, %c7, %57 : index
        %60 = arith.andi %58, %59 : i1
        %61 = arith.muli %iteration, %c8 : index
        %62 = memref.dim %out, %c0 : memref<?xf32>
        %63 = arith.cmpi ult, %61, %62 : index
        %64 = arith.addi %61, %c7 : index
        %65 = arith.cmpi ult, %64, %62 : index
        %66 = arith.andi %63, %65 : i1
        %67 = arith.select %7, %c0, %c9 : index
        %68 = arith.select %66, %67, %c8 : index
        %69 = arith.select %60, %68, %c7 : index
        %70 = arith.cmpi eq, %21, %c0 : index
        %71 = arith.select %70, %69, %21 : index
        %72 = arith.cmpi eq, %71, %c0 : index
        scf.if %72 {
          "scf.parallel"(%c0, %c8, %c1) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}> ({
          ^bb0(%73: index):
            %74 = memref.load %workspace_1[%73] : memref<?xf32>
            %75 = arith.addi %61, %73 : index
            memref.store %74, %out[%75] : memref<?xf32>
            memref.store %74, %workspace[%73] : memref<?xf32>
            scf.reduce
          }) : (index, index, index) -> ()
        }
        %76 = arith.addi %iteration, %c1 : index
        scf.yield %76, %71 : index, index
      }
      scf.yield %12 : index
    } else {
      scf.yield %c0 : index
    }
    %77 = arith.index_cast %3 : index to i32
    func.return %77 : i32
  }
}
