"""Kernels that print. Each runs as it stands on NumPy too, given Python's own `print`."""

import re

import ml_dtypes
import numpy as np

import ptoc
from support.tile_text import flag, function

AWKWARD = "100% %d %s \"quoted\" 'a' \\n \\ ??/ a<<<b, c\nnew\tline é 温度 */"


def numbers(*shape, dtype=np.float32):
    return (np.arange(int(np.prod(shape))) % 97 - 40).reshape(shape).astype(dtype)


def in_order(say, loop):
    def kernel(x, out):
        say("start", x.shape[0], sep=": ")
        for i in loop(x.shape[0]):
            row = x[i] * 2
            if i % 2 == 0:
                say("even", i, row[:3], [i, "of", x.shape[0]])
            else:
                say("odd", i, i / 2, end="; ")
            out[i] = row
        out[:] = out + 1
        say(out[-1, -1], out[0, :4] > -78)

    return kernel, [numbers(5, 40_000), np.zeros((5, 40_000), np.float32)]


def abridged(say, loop):
    def kernel(x, y, z):
        say(AWKWARD, x + 1, AWKWARD)
        say(y, y[:0], z)

    return kernel, [numbers(3, 9, 50), numbers(1001, dtype=np.int64), numbers(2, 3, dtype=ml_dtypes.bfloat16)]


def around_products(say, loop):
    def kernel(a, b, out):
        say("before", a[0, :2])
        for i in loop(2):
            c = a[i * 32 : i * 32 + 32] @ b
            say(i, c[:2, :3])
            out[i * 32 : i * 32 + 32] = (c * 0.5) @ b
        say("after", (out @ b)[-1, -2:])

    return kernel, [numbers(64, 32) % 3, numbers(32, 32) % 2, np.zeros((64, 32), np.float32)]


CASES = {case.__name__: case for case in (in_order, abridged, around_products)}


def compiled_and_expected(case, capture):
    """The kernel, its arguments, and what NumPy prints and leaves in them."""
    eager, results = case(print, range)
    eager(*results)
    traced, arguments = case(ptoc.print, ptoc.loop)
    return ptoc.jit(traced), arguments, capture.readouterr().out, results


def tile_program(arch="a3", has_flags=False):
    """Each block prints its number, 2x3 elements of a tile, all of another, and a strided view."""
    return function(
        "%x: !pto.ptr<f32>, %scale: f32, %n: i32",
        f"""
        %block = pto.get_block_idx
        pto.print ins("block %d, %.2f%% of %u\\n", %block, %scale, %n : i64, f32, i32)
        %a = pto.alloc_tile : !T<2x8xf32>
        %b = pto.alloc_tile valid_row = %c2 valid_col = %c3 : !T<2x8xf32, valid=?x?>
        load %a, %x
        {flag("MTE2", "V") * has_flags}
        tmuls %a, %scale -> %b
        pto.tprint ins(%b : !T<2x8xf32, valid=?x?>)
        load %a, %x at %c16
        pto.tprint ins(%a : !T<2x8xf32>)
        %v = pto.make_tensor_view %x, shape = [%c2, %c2], strides = [%c1, %c8] : !pto.tensor_view<?x?xf32>
        pto.tprint ins(%v : !pto.tensor_view<?x?xf32>)
        """,
        arch,
    )


def numbers_in(text):
    """The numbers, and the marks of what is left out, however they are laid out."""
    words = re.findall(r"\.\.\.|-?\d+\.?\d*(?:e[-+]\d+)?", text.replace("True", "1").replace("False", "0"))
    return [word if word == "..." else float(word) for word in words]
