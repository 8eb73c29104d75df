"""Turns each print into a call of a function that the runtime supplies."""

from collections.abc import Sequence

from xdsl.dialects import arith, func, memref
from xdsl.dialects.builtin import IndexType, f64, i64
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ptoc.dialects import pto
from ptoc.dialects.elements import ElementType, Operand
from ptoc.dialects.printouts import Conversion, Printout, conversions_of, printing_functions
from ptoc.lowering.loops.grids import Grid, GridLoops
from ptoc.lowering.loops.memory import Buffer, Index
from ptoc.lowering.loops.storage import Storage
from ptoc.lowering.loops.tile_ops import StatementReader
from ptoc.lowering.loops.values import Values
from ptoc.lowering.signature import flat_memref


class PrintCalls:
    """Declares the functions before `function`. Nothing is printed once a check has failed."""

    def __init__(
        self, function: func.FuncOp, loops: GridLoops, storage: Storage, values: Values, reader: StatementReader
    ) -> None:
        self._function, self._loops, self._storage = function, loops, storage
        self._b, self._values, self._reader = loops.builder, values, reader
        self._count = sum(1 for _ in printing_functions(function.get_toplevel_object()))  # pyright: ignore[reportArgumentType]

    def numbers(self, op: pto.PrintOp) -> None:
        with self._b.when(self._loops.checker.is_sound):
            self._call(op, op.printout, [*map(self._widened, op.numbers, conversions_of(op.format.data))])

    def array(self, op: pto.TPrintOp) -> None:
        b, loops = self._b, self._loops
        if not isinstance(op.source.type, pto.TileType):
            view = self._values.view(op.source)
            with b.when(loops.checker.is_sound):
                self._show(op, view.base, view.offset, *zip(*view.axes, strict=True))
            return
        tile = self._values.tile(op.source)
        rows, columns = (extent.value for extent in self._reader.valid_shape(op.source, op))
        grid = Grid.of(b, tile.buffer, tile.type, tile.offset, tile.pitch)
        loops.require_inside(grid, (rows, columns), op)
        with b.when(loops.checker.is_sound):
            if not tile.type.is_boxed:
                return self._show(op, tile.buffer, tile.offset, (rows, columns), tile.strides)
            plain = pto.Tile(op.element, *tile.type.shape, *tile.type.shape)
            copy = Grid.of(b, Buffer(plain.bytes, "printed"), plain, 0, plain.cols)
            loops.assign(copy, (rows, columns), Operand(0, op.element), [grid])
            self._show(op, copy.buffer, 0, (rows, columns), (plain.cols, 1))
            if op.printout.probe is not None:  # which may change the values
                loops.assign(grid, (rows, columns), Operand(0, op.element), [copy])

    def _show(
        self, op: pto.TPrintOp, buffer: Buffer, offset: Index, sizes: Sequence[Index], strides: Sequence[Index]
    ) -> None:
        memory = self._storage.typed(buffer, op.element)
        if buffer.is_private:
            memory = self._b.insert(memref.CastOp.get(memory, flat_memref(op.element.signless))).dest
        self._call(op, op.printout, [memory, *map(self._b.index, (offset, *sizes, *strides))])

    def _widened(self, number: SSAValue, conversion: Conversion) -> SSAValue:
        b, value, element = self._b, self._values.scalar(number), ElementType.find(number.type)
        if value.type in (i64, f64):
            return value
        if element is None or isinstance(value.type, IndexType):
            return b.insert(arith.IndexCastOp(value, i64)).result
        if element.is_float:
            return b.insert(arith.ExtFOp(value, f64)).result
        is_signed = element.is_signed and not conversion.is_unsigned
        return b.insert((arith.ExtSIOp if is_signed else arith.ExtUIOp)(value, i64)).result

    def _call(self, op: Operation, printout: Printout, arguments: Sequence[SSAValue]) -> None:
        name, self._count = f"ptoc.print.{self._count}", self._count + 1
        declaration = func.FuncOp.external(name, [argument.type for argument in arguments], [])
        declaration.attributes.update(printout.attributes())
        declaration.location = op.location
        Rewriter.insert_op(declaration, InsertPoint.before(self._function))
        self._b.insert(func.CallOp(name, arguments, []))
