"""Names that mean something else in C++, in the vendor's libraries or in the emitters' own output."""

import re

from support.tile_text import function

NAMES = re.findall(
    r"\S+",
    """
    int class and this float half std pto main errno linux assert offsetof alloca likely si_addr aclInit NULL EOF
    INT32_MAX uint32_t Add TADDS Tile LocalTensor View PIPE_V EVENT_ID0 set_flag pipe_barrier get_block_idx
    block_idx blocks stream MinOf ResetCore TileF32_1x8 main_kernel launch_main x_gm a.b a-b a$b _Upper __gm__
    """,
)


def kernel_with_awkward_names() -> str:
    """`@main(%x)` adds 1 to eight floats once for each name, into a tile of that name."""
    tile, lines = "!T<1x8xf32>", ["%one = arith.constant 1.0 : f32", "%t = pto.alloc_tile : !T<1x8xf32>", "load %t, %x"]
    for source, name in zip(["t", *NAMES], [*NAMES, "last"], strict=True):
        lines.append(f"%{name} = pto.alloc_tile : {tile}")
        op = f"tmov ins(%{source} : {tile})" if name == "last" else f"tadds ins(%{source}, %one : {tile}, f32)"
        lines.append(f"pto.{op} outs(%{name} : {tile})")
    return function("%x: !pto.ptr<f32>", "\n".join([*lines, "store %last, %x"])).replace("@k", "@main")
