// RUN: pto-opt %s --split-input-file --verify-diagnostics | filecheck %s

func.func @short_yield(%c: i1, %x: f32) {
  // CHECK: :5:3: error: scf.if: expected a yield of (f32, f32), found (f32)
  %r:2 = scf.if %c -> (f32, f32) {
    scf.yield %x, %x : f32, f32
  } else {
    scf.yield %x : f32
  }
  return
}

// -----

func.func @no_else(%c: i1, %x: f32) {
  // CHECK: error: scf.if: expected a region that ends with scf.yield
  %r = scf.if %c -> (f32) {
    scf.yield %x : f32
  }
  return
}

// -----

func.func @changing_type(%c: i1, %x: f32) {
  // CHECK: error: scf.while: expected a yield of (f32), found (i1)
  scf.while (%a = %x) : (f32) -> () {
    scf.condition(%c)
  } do {
    scf.yield %c : i1
  }
  return
}

// -----

func.func @use_before_definition(%x: f32) {
  // CHECK: error: arith.addf: %late does not dominate this use
  %early = arith.addf %late, %x : f32
  // CHECK: note: it is defined here
  %late = arith.addf %x, %x : f32
  return
}

// -----

func.func @wrong_kind_of_type(%x: i32) {
  // CHECK: :49:3: error: {{.*}}i32
  %sum = arith.addf %x, %x : i32
  return
}
