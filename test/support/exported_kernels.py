"""Kernels of each kind that can be exported, with a function that exports them all."""

import numpy as np

import ptoc
from ptoc import DT_BOOL, DT_FP16, DT_FP32, DYNAMIC, Tensor, driver
from ptoc.dialects.pto import Arch
from ptoc.embedding import parse
from support import mixed_programs
from support.tile_text import function

Rows, Halves = Tensor([DYNAMIC, 32], DT_FP32), Tensor([DYNAMIC, 32], DT_FP16)


def layer(x: Halves, w: Tensor([32, 32], DT_FP16), out: Halves):
    """Its stages are for the cube, for vector cores, and for both."""
    y = x @ w
    y = y - ptoc.amax(y, 0, True)
    out[:] = ptoc.abs(y @ w) + x


def add(x: Rows, y: Rows, out: Rows):
    out[:] = x + y


def time(stream: Rows, restrict: Rows, 名: Rows, double: Rows, ANY: Tensor([DYNAMIC, 32], DT_BOOL)):
    """Its name is that of a header of C's, and its results have different shapes."""
    double[:] = ptoc.concat([stream, restrict], 0)
    ANY[:] = stream > 名


TABLE = """
func.func @if(%in: tensor<?x3xf32>, %lambda: f32, %workspace: i8) -> tensor<?x3xf32> {
  %table = arith.constant dense<[1.0, 20.0, 300.0]> : tensor<3xf32>
  %wide = linalg.broadcast ins(%table : tensor<3xf32>) outs(%in : tensor<?x3xf32>) dimensions = [0]
  %shift = arith.sitofp %workspace : i8 to f32
  %r = linalg.map ins(%in, %wide : tensor<?x3xf32>, tensor<?x3xf32>) outs(%in : tensor<?x3xf32>) (%a: f32, %b: f32) {
    %p = arith.mulf %a, %lambda : f32
    %q = arith.addf %p, %b : f32
    %s = arith.addf %q, %shift : f32
    linalg.yield %s : f32
  }
  return %r : tensor<?x3xf32>
}"""

HEAD = """
func.func @head(%x: memref<?xf32>, %out: memref<?xf32>, %n: index) {
  %length = pto_tensor.dim %out axis 0 : memref<?xf32> -> index
  pto_tensor.require_equal %length, %n
  %part = pto_tensor.load %x[0] sizes [%n] : memref<?xf32> -> tensor<?xf32>
  pto_tensor.store %part, %out[0] sizes [%n] : tensor<?xf32>, memref<?xf32>
  return
}"""

TILE = function(
    "%x: !pto.ptr<f16>, %step: f16, %y: !pto.ptr<f16>",
    "%t = pto.alloc_tile : !T<1x16xf16>\nload %t, %x\ntadds %t, %step -> %t\nstore %t, %y",
).replace("@k", '@"2.step"')


def joined(arch):
    """A mixed kernel on tiles, whose blocks wait for each other."""
    return mixed_programs.across_blocks(arch, blocks=3)


def export_all(folder, arch):
    for kernel in (layer, time):
        ptoc.jit(kernel).export(folder, arch=arch)
    padded = np.zeros((3, 5, 40), np.float32)[:, :, :32]
    ptoc.jit(add).export(folder, padded[0], Rows, padded[1], arch=arch)
    for text in (TABLE, HEAD, TILE, joined(arch).text):
        driver.export(parse(text), folder, Arch(arch))
