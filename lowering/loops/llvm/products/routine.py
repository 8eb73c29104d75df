"""A product as a function of its own, which picks the form that suits its sizes."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from xdsl.dialects import scf

from ptoc.dialects.elements.types import F32
from ptoc.llvm_text import PTR, VOID, Function, Value
from ptoc.lowering.loops.llvm.blocks import BlockEmitter
from ptoc.lowering.loops.llvm.features import Features
from ptoc.lowering.loops.llvm.products.few_rows import DotProducts, ScaledRows
from ptoc.lowering.loops.llvm.products.operands import Product
from ptoc.lowering.loops.llvm.products.panels import PanelProduct

_MOST_SCALED_ROWS = 4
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
    form = (DotProducts if product.right.along_depth else ScaledRows)(product, features)
    few = _few_rows(product, features)
    if product.most_rows <= few:
        form.emit()
        code.ret()
        return 0
    if few and rows.known is None:
        with code.when(rows <= few):
            form.emit()
            code.ret()
    general = PanelProduct(product, features, scratch)
    general.emit()
    code.ret()
    return general.scratch_bytes


def _few_rows(product: Product, features: Features) -> int:
    """The most rows for which packing the right factor does not pay."""
    if not product.right.along_depth:
        return _MOST_SCALED_ROWS
    if not product.left.along_depth:
        return 0
    most = features.registers if product.right.element is F32 else features.registers // 4
    return max(min(most, product.most_depth // _DEPTH_PER_ROW), 1)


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
