"""Settles what a `.pto` file leaves open about code for the cube core, in the same way for every target."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import FunctionType, ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ptoc.dialects import pto
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import KernelKind, KernelKindAttr, Layout, Space, TileType
from ptoc.dialects.pto.analysis.places import Overlap, Places, overlap
from ptoc.dialects.pto.chips import chip_of
from ptoc.dialects.pto.expectations import called
from ptoc.dialects.pto.matmul import NOT_IN_PLACE
from ptoc.lowering.calls import dissolve, functions_in


@dataclass(frozen=True)
class PrepareCube(ModulePass):
    """Marks the functions that use only the cube, gives `left` tiles the chip's layout, and puts sums in place."""

    name = "pto-prepare-cube"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in functions_in(op):
            ops = list(function.walk())
            values = [value for each in ops for value in _defined_by(each)]
            spaces = {pto.space_of(value) for value in values} - {None, Space.GM}
            sections = [each for each in ops if isinstance(each, pto.SectionOp) and each.KIND is KernelKind.CUBE]
            if pto.stated_kind(function) is None and Space.VEC not in spaces and (spaces or sections):
                function.attributes[KernelKindAttr.name] = KernelKindAttr(KernelKind.CUBE)
            for section in sections if pto.stated_kind(function) is KernelKind.CUBE else ():
                dissolve(section, section.body.block)
            _lay_out(function, values, chip_of(pto.arch_of(function)).left_layout)
            _accumulate_in_place([each for each in ops if isinstance(each, pto.MatmulOp) and each.ACCUMULATES], ops)


def _defined_by(op: Operation) -> list[SSAValue]:
    return [*op.results, *(value for region in op.regions for block in region.blocks for value in block.args)]


def _lay_out(function: FuncOp, values: list[SSAValue], layout: Layout) -> None:
    """PTOAS ignores the `blayout` that is written on a `left` tile, and a quantisation reads one row of `scaling`."""

    def laid_out(type: Attribute) -> Attribute:
        is_left = isinstance(type, TileType) and type.data.space is Space.LEFT
        return type.data.replace(layout=layout).type if isinstance(type, TileType) and is_left else type

    for value in values:
        type = laid_out(value.type)
        if _is_unplaced(value) and (tile := pto.tile_of(value)).space is Space.SCALING and _only_quantises(value):
            type = tile.replace(rows=1, valid_rows=1).type if tile.valid_rows else type
        if type != value.type:
            Rewriter.replace_value_with_new_type(value, type)
    inputs, outputs = function.function_type.inputs, function.function_type.outputs
    function.function_type = FunctionType.from_lists([*map(laid_out, inputs)], [*map(laid_out, outputs)])


def _accumulate_in_place(products: list[pto.MatmulOp], ops: list[Operation]) -> None:
    """A chip adds to what is in dst. Where the compiler places both tiles, one can often serve as the two."""
    order = {op: position for position, op in enumerate(ops)} if products else {}
    for op in products:
        start, dst = op.ins[0], op.dst
        if start is dst or not (_is_unplaced(start) and _is_unplaced(dst)):
            continue
        if all(isinstance(use.operation, pto.MatmulOp) and use.index == 0 for use in start.uses):
            op.operands[0] = dst  # nothing ever writes the start, so any value will do
        elif (
            start.type == dst.type
            and None not in pto.tile_of(dst).valid
            and all(isinstance(tile.owner, Operation) and tile.owner.parent is op.parent for tile in (start, dst))
            and all(isinstance(use.operation, pto.PipeOp) and order[use.operation] <= order[op] for use in start.uses)
            and all(order[use.operation] >= order[op] for use in dst.uses)
        ):
            dst.replace_all_uses_with(start)
    places = Places()
    for op in products:
        if overlap(places.of(op.dst), places.of(op.ins[0])) in (Overlap.NONE, Overlap.PARTIAL):
            raise error_at(op, f"{op.name} {NOT_IN_PLACE}; write {called(op.ins[0], 'that tile')} in outs too")


def _only_quantises(tile: SSAValue) -> bool:
    users = [use.operation for use in tile.uses]
    return all(isinstance(op, pto.CubeCopyOp) and op.quantisation is tile for op in users)


def _is_unplaced(tile: SSAValue) -> bool:
    return isinstance(tile.owner, pto.AllocTileOp) and tile.owner.addr is None
