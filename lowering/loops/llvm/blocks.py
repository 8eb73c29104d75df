"""Blocks of upstream ops as LLVM instructions: what scalar code and widened loop bodies have in common."""

from collections.abc import Iterable, MutableMapping, Sequence

from xdsl.dialects import arith, memref, scf
from xdsl.dialects.builtin import i1
from xdsl.ir import Attribute, Block, Operation, SSAValue

from ptoc.dialects.locations import error_at
from ptoc.llvm_text import F32, I64, Function, Type, Value
from ptoc.lowering.loops.llvm import arithmetic, buffers
from ptoc.lowering.loops.llvm.buffers import MemRefDescriptor, is_memref
from ptoc.lowering.loops.llvm.features import Features

Values = MutableMapping[SSAValue, Value | MemRefDescriptor]

_LONGEST_BLOCK = 300
"""LLVM selects and schedules instructions a block at a time, in time that grows faster than the block."""
_BLOCKS_OF_HOISTED_CONSTANTS = 2
"""It also moves all constants out of a loop. The registers are full by then, and thousands slow its allocator."""


def flat_types(types: Iterable[Attribute], user: Operation) -> list[Type]:
    """The LLVM types of values that cross a branch or a call."""
    return [
        part
        for type in types
        for part in (buffers.part_types(type, user) if is_memref(type) else [arithmetic.scalar_type(type, user)])
    ]


class BlockEmitter:
    """Emits ops in order. What regions carry and return has `lanes` lanes."""

    lanes = 1

    def __init__(self, code: Function, features: Features, values: Values):
        self.code, self.features, self.values = code, features, values
        self._blocks_ended = 0

    def value(self, source: SSAValue) -> Value:
        value = self.values[source]
        assert isinstance(value, Value)
        return value

    def buffer(self, source: SSAValue) -> MemRefDescriptor:
        buffer = self.values[source]
        assert isinstance(buffer, MemRefDescriptor)
        return buffer

    def flatten(self, sources: Iterable[SSAValue], user: Operation) -> list[Value]:
        flat: list[Value] = []
        for source in sources:
            if is_memref(source.type):
                flat += buffers.parts(self.buffer(source), source.type, user)
            else:
                flat.append(self.value(source))
        return flat

    def bind(self, targets: Iterable[SSAValue], flat: Iterable[Value], user: Operation) -> None:
        """The reverse of `flatten`."""
        rest = iter(flat)
        for target in targets:
            self.values[target] = buffers.from_parts(rest, target.type, user) if is_memref(target.type) else next(rest)

    def emit_block(self, block: Block) -> list[Value]:
        """Emit all but the terminator, and return its operands, flattened."""
        *body, terminator = block.ops
        for op in body:
            self.emit(op)
        return self.flatten(terminator.operands, terminator)

    def emit(self, op: Operation) -> None:
        match op:
            case arith.ConstantOp():
                self.values[op.result] = arithmetic.constant(self.code, op)
            case arith.SelectOp() if is_memref(op.result.type):
                pairs = zip(self.flatten([op.lhs], op), self.flatten([op.rhs], op), strict=True)
                self.bind(op.results, [self.value(op.cond).select(*pair) for pair in pairs], op)
            case _ if arithmetic.is_arithmetic(op):
                self.emit_arithmetic(op)
                if self.code.block_length > _LONGEST_BLOCK and op.results[0].type != i1:
                    self._end_block(self.value(op.results[0]))
            case memref.LoadOp():
                loaded = self.load(op, self.buffer(op.memref))
                self.values[op.res] = loaded.ne(0) if op.res.type == i1 else loaded
            case memref.StoreOp():
                buffer, value = self.buffer(op.memref), self.value(op.value)
                self.store(op, buffer, value.resize(buffer.element) if op.value.type == i1 else value)
            case memref.DimOp():
                self._emit_dim(op)
            case _ if isinstance(op, buffers.VIEW_OPS):
                source, *rest = op.operands
                self.values[op.results[0]] = buffers.view(op, self.buffer(source), self.flatten(rest, op))
            case scf.ForOp():
                self._emit_for(op)
            case scf.IfOp():
                self._emit_if(op)
            case scf.WhileOp():
                self._emit_while(op)
            case scf.IndexSwitchOp():
                self._emit_switch(op)
            case scf.ExecuteRegionOp() | memref.AllocaScopeOp() if len(op.regions[0].blocks) == 1:
                self.bind(op.results, self.emit_block(op.regions[0].block), op)
            case _:
                self.emit_other(op)

    def _end_block(self, newest: Value) -> None:
        """LLVM would undo a plain jump, and sink code past a plain branch. So a path that never runs needs `newest`."""
        code, scratch = self.code, self.code.parameters[0]
        never, rest = code.block("never"), code.block("rest")
        code.branch(scratch.convert("ptrtoint", I64).eq(1), never, rest, rare=True)  # it is aligned
        code.enter(never)
        code.statement(f"store volatile {newest}, {scratch}, align 1")
        code.statement("unreachable")
        code.enter(rest)
        self._blocks_ended += 1

    def emit_other(self, op: Operation) -> None:
        raise error_at(op, f"the cpu target cannot run '{op.name}'")

    def after_iteration(self, loop: Operation) -> None:
        """Is called at the end of the body of each sequential loop."""

    def emit_arithmetic(self, op: Operation) -> None:
        operands = self.flatten(op.operands, op)
        if self._blocks_ended >= _BLOCKS_OF_HOISTED_CONSTANTS:
            operands = [self.code.reloaded(x) if x.type == F32 and x.known is not None else x for x in operands]
        self.bind(op.results, arithmetic.compute(op, operands, self.features), op)

    def load(self, op: memref.LoadOp, buffer: MemRefDescriptor) -> Value:
        return buffer.address(self.flatten(op.indices, op)).load(buffer.element)

    def store(self, op: memref.StoreOp, buffer: MemRefDescriptor, value: Value) -> None:
        buffer.address(self.flatten(op.indices, op)).store(value)

    def _emit_dim(self, op: memref.DimOp) -> None:
        axis, sizes = self.value(op.index), self.buffer(op.source).sizes
        size = self.code.index(0)
        for position, candidate in enumerate(sizes):
            if axis.known is None:
                size = axis.eq(position).select(candidate, size)
            elif axis.known == position:
                size = candidate
        self.values[op.result] = size

    def _carried_types(self, sources: Iterable[SSAValue], op: Operation) -> list[Type]:
        return [Type(type.element, self.lanes) for type in flat_types((source.type for source in sources), op)]

    def _emit_for(self, op: scf.ForOp) -> None:
        initial = [value.spread(self.lanes) for value in self.flatten(op.iter_args, op)]
        with self.code.loop(self.value(op.lb), self.value(op.ub), self.value(op.step), initial) as loop:
            self.bind(op.body.block.args, [loop.index, *loop.carried], op)
            loop.carried = self.emit_block(op.body.block)
            self.after_iteration(op)
        self.bind(op.results, loop.carried, op)

    def _emit_if(self, op: scf.IfOp) -> None:
        code = self.code
        arms, after = (code.block("then"), code.block("else")), code.block("endif", self._carried_types(op.results, op))
        code.branch(self.value(op.cond), *arms)
        for arm, region in zip(arms, op.regions, strict=True):
            code.enter(arm)
            code.jump(after, *(self.emit_block(region.block) if region.blocks else ()))
        self.bind(op.results, code.enter(after), op)

    def _emit_while(self, op: scf.WhileOp) -> None:
        code, before, after = self.code, op.before_region.block, op.after_region.block
        head = code.block("while", self._carried_types(before.args, op))
        body, done = code.block("do"), code.block("endwhile")
        code.jump(head, *self.flatten(op.arguments, op))
        self.bind(before.args, code.enter(head), op)
        condition, *forwarded = self.emit_block(before)
        code.branch(condition, body, done)
        code.enter(body)
        self.bind(after.args, forwarded, op)
        carried = self.emit_block(after)
        self.after_iteration(op)
        code.jump(head, *carried)
        code.enter(done)
        self.bind(op.results, forwarded, op)

    def _emit_switch(self, op: scf.IndexSwitchOp) -> None:
        code = self.code
        after = code.block("endswitch", self._carried_types(op.results, op))
        cases: Sequence[int] = op.cases.get_values()
        for case, region in zip(cases, op.case_regions, strict=True):
            taken, rest = code.block("case"), code.block("next")
            code.branch(self.value(op.arg).eq(case), taken, rest)
            code.enter(taken)
            code.jump(after, *self.emit_block(region.block))
            code.enter(rest)
        code.jump(after, *self.emit_block(op.default_region.block))
        self.bind(op.results, code.enter(after), op)
