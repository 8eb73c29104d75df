"""A product as a function of its own, which picks the form that suits its sizes."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from xdsl.dialects import scf

from ptoc.llvm_text import PTR, VOID, Function, Value
from ptoc.lowering.loops.llvm.blocks import BlockEmitter
from ptoc.lowering.loops.llvm.features import Features
from ptoc.lowering.loops.llvm.products.few_rows import DotProducts, ScaledRows, dot_product_rows
from ptoc.lowering.loops.llvm.products.instructions import packed_multiplier
from ptoc.lowering.loops.llvm.products.operands import Product
from ptoc.lowering.loops.llvm.products.panels import PanelProduct
from ptoc.lowering.loops.llvm.products.vectors import least, quotient

_MOST_SCALED_ROWS = 4
_MOST_PASSES = 6
_DEPTH_PER_ROW = 16
"""Adding up the lanes of a row's dot products takes as long as packing this much of the depth."""


def emit_product(nest: scf.ParallelOp, emitter: BlockEmitter, scratch: Value) -> int:
    """Calls the function, which products of one kind share. Gives the bytes of `scratch` that it needs."""
    product, code = Product.of(nest, emitter), emitter.code
    arguments = [value for value in _values(product) if value.known is None]
    routine = Function(code.module, _name(product), VOID, [PTR, *(value.type for value in arguments)], "noinline")
    own_scratch, *parameters = routine.parameters
    given = iter(parameters)
    own = _with_values(product, lambda value: next(given) if value.known is None else routine.index(int(value.known)))
    scratch_bytes = _emit_forms(own, emitter.features, own_scratch)
    if any(function.name == routine.name for function in code.module.functions[:-1]):
        code.module.functions.pop()
    code.call(VOID, routine.name, scratch, *arguments)
    return scratch_bytes


def _emit_forms(product: Product, features: Features, scratch: Value) -> int:
    code, rows = scratch.code, product.rows
    if product.left.along_depth and not product.right.along_depth and product.right.stride.known is None:
        with code.when(product.right.stride.eq(1) & product.columns.eq(1)):
            DotProducts(_of_one_column(product), features).emit()
            code.ret()
    if product.right.along_depth and not product.left.along_depth and product.left.stride.known is None:
        with code.when(product.left.stride.eq(1) & rows.eq(1)):
            DotProducts(_of_one_row(product), features).emit()
            code.ret()
    in_place = (DotProducts if product.right.along_depth else ScaledRows)(product, features)
    always, ever = (
        _few_rows(product, product.depth if product.depth.known is not None else code.index(depth), features).known or 0
        for depth in (0, product.most_depth)
    )
    if product.most_rows <= always:
        in_place.emit()
        code.ret()
        return 0
    if (rows.known or 1) <= ever:
        with code.when(rows <= _few_rows(product, product.depth, features)):
            in_place.emit()
            code.ret()
    packed = PanelProduct(product, features, scratch)
    packed.emit()
    code.ret()
    return packed.scratch_bytes


def _of_one_column(product: Product) -> Product:
    """The transposed product, for a right factor that turns out to be a contiguous vector."""
    sums, sizes = replace(product.sums, along_depth=False), {"columns": product.rows, "most_columns": product.most_rows}
    return _of_one_row(replace(product, left=product.right, right=product.left, sums=sums, **sizes))


def _of_one_row(product: Product) -> Product:
    """For a left factor that turns out to be a contiguous vector."""
    return replace(product, left=replace(product.left, along_depth=True), rows=product.rows.like(1), most_rows=1)


def _few_rows(product: Product, depth: Value, features: Features) -> Value:
    """The most rows for which packing the right factor does not pay. With a faster instruction, it does sooner."""
    if not product.right.along_depth:
        return depth.like(_MOST_SCALED_ROWS)
    if not product.left.along_depth:
        return depth.like(0)
    group = packed_multiplier(product.left.element, product.right.element, features).group
    return least(quotient(depth, _DEPTH_PER_ROW) + 1, _MOST_PASSES * dot_product_rows(features) // min(group, 2))


def _values(product: Product) -> Iterator[Value]:
    for matrix in product.left, product.right, product.sums:
        yield from (matrix.start, matrix.stride)
    yield from (product.rows, product.columns, product.depth)


def _with_values(product: Product, change: Callable[[Value], Value]) -> Product:
    """In the order of `_values`."""
    left, right, sums = (
        replace(matrix, start=change(matrix.start), stride=change(matrix.stride))
        for matrix in (product.left, product.right, product.sums)
    )
    rows, columns, depth = map(change, (product.rows, product.columns, product.depth))
    return replace(product, left=left, right=right, sums=sums, rows=rows, columns=columns, depth=depth)


def _name(product: Product) -> str:
    """It spells all that the code depends on."""
    left, right = product.left, product.right
    return ".".join(
        [
            "add_product" if product.accumulates else "product",
            f"{left.element}{'n' if left.along_depth else 't'}.{right.element}{'t' if right.along_depth else 'n'}",
            f"{product.most_rows}x{product.most_columns}x{product.most_depth}",
            "_".join("x" if value.known is None else str(value.known) for value in _values(product)),
        ]
    )
