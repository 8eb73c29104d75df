"""What cannot be compiled is refused at its op, by name, and what fails as it runs is an error."""

import numpy as np
import pytest

import ptoc
from ptoc.embedding import emit, parse
from support.mlir_text import function, generic

V, INTS = "[4xf32]", "[4xi32]"
STRIDED = "memref<4xf32, strided<[2]>>"


def in_body(body):
    return "%r = " + generic("i | i", {"%x": V}, {"%x ": V}, body)


REFUSED = {
    "host.sort": [f"%r = host.sort %x : {V}"],
    "math.ctpop": [f"%n = arith.bitcast %x : {V} to {INTS}", f"%p = math.ctpop %n : {INTS}", f"%r = math.exp %x : {V}"],
    "memref.store": [in_body(f"%v = memref.load %m[%c0] : {STRIDED}; memref.store %v, %m[%c1] : {STRIDED}; %a")],
    "arith.subf": [
        in_body("%w = arith.extf %a : f32 to f64; %s = arith.mulf %w, %w : f64; %d = arith.subf %s, %w : f64; %a")
    ],
    "scf.while": [
        f"%r = scf.while (%a = %x) : ({V}) -> {V} {{",
        f"%v = tensor.extract %a[%c0] : {V}; %t = arith.cmpf olt, %v, %one : f32; scf.condition(%t) %a : {V}",
        f"}} do {{ ^bb0(%b: {V}): %s = arith.addf %b, %b : {V}; scf.yield %s : {V} }}",
    ],
    "memref.reinterpret_cast": [
        f"%v = memref.reinterpret_cast %m to offset: [0], sizes: [4], strides: [1] : {STRIDED} to memref<4xf32>",
        "%r = bufferization.to_tensor %v : memref<4xf32>",
    ],
    "tensor.extract_slice": [f"%r = tensor.extract_slice %x[1] [4] [1] : {V} to {V}"],
    "linalg.matmul": [f"%r = linalg.matmul ins(%x, %x : {V}, {V}) outs(%x : {V}) -> {V}"],
}


@pytest.mark.parametrize("name", REFUSED)
@pytest.mark.parametrize("way", [ptoc.compile, lambda text: emit(parse(text), "ascendc")], ids=["compile", "emit"])
def test_an_op_is_refused_by_name_at_its_line(name, way):
    text = function(f"%x: {V}, %m: {STRIDED}", V, *REFUSED[name], "%r")
    with pytest.raises(ptoc.PtoError) as raised:
        way(text)
    assert name in raised.value.message
    assert name in text.splitlines()[raised.value.location.line - 1]


def test_an_entry_that_was_not_read_says_why():
    kernel = function(f"%x: {V}", V, f"%r = math.exp %x : {V}", "%r")
    text = kernel + function(f"%x: {V}", V, *REFUSED["host.sort"], "%r", name="g")
    assert ptoc.compile(text).name == "f"
    with pytest.raises(ptoc.PtoError, match=r"unknown or unsupported op 'host\.sort'"):
        ptoc.compile(text, entry="g")


GOOD, BAD = np.int32([0, 1, 2, 1]), np.int32([3, 1, 4, 1])
FIRST = f"%k = tensor.extract %n[%c0] : {INTS}; %at = arith.index_cast %k : i32 to index"
FAILING = {
    "the first is large": [FIRST, '%t = arith.cmpi slt, %at, %c3 : index; cf.assert %t, "the first is large"'],
    "one is large": [
        "%r = "
        + generic(
            "i | i",
            {"%n": INTS},
            {"%x": V},
            "%at = arith.index_cast %a : i32 to index; %t = arith.cmpi slt, %at, %c4 : index;"
            'cf.assert %t, "one is large"; %o',
        )
    ],
    "tensor.extract.*found 4": [
        "%r = "
        + generic(
            "i | i",
            {"%n": INTS},
            {"%x": V},
            f"%at = arith.index_cast %a : i32 to index; %v = tensor.extract %x[%at] : {V}; %v",
        )
    ],
    "tensor.insert_slice reaches outside": [
        FIRST,
        "%two = arith.constant dense<1.0> : [2xf32]",
        f"%r = tensor.insert_slice %two into %x[%at] [2] [1] : [2xf32] into {V}",
    ],
}


@pytest.mark.parametrize("message", FAILING)
@pytest.mark.parametrize("target", ["cpu", "interp", "sim"])
def test_a_check_that_fails_is_an_error(message, target):
    lines = FAILING[message]
    kernel = ptoc.compile(function(f"%x: {V}, %n: {INTS}", V, *lines, "%r" if "%r =" in lines[-1] else "%x"), target)
    kernel(x := np.ones(4, np.float32), GOOD, out := np.zeros(4, np.float32))
    np.testing.assert_array_equal(out, x)
    with pytest.raises(ptoc.PtoError, match=message):
        kernel(x, BAD, out)


def test_an_assertion_on_sizes_refuses_the_call_in_its_own_words():
    lines = '%n = tensor.dim %x, %c0 : [?xf32]; %t = arith.cmpi eq, %n, %c4 : index; cf.assert %t, "four, please"'
    kernel, out = ptoc.compile(function("%x: [?xf32]", "[?xf32]", lines, "%x")), np.zeros(5, np.float32)
    with pytest.raises(ptoc.PtoError, match="four, please: axis 0 of argument 'x' must have size 4, found 5"):
        kernel(np.ones(5, np.float32), out)
    assert not out.any()
