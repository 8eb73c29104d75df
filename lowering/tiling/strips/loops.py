"""Writes a chain again, as loops over parts of its product.

If the columns are cut too, a strip is swept once for each round of reductions: for attention, the maximum with the
sum, and then the second product. Each sweep computes the wide values again, so none outlives its part.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple, cast

from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ptoc.dialects import pto_tensor
from ptoc.dialects.building import Index
from ptoc.dialects.pto_tensor import StoreOp, Window, element_of
from ptoc.dialects.pto_tensor.deduction import static_shape, tensor_type
from ptoc.lowering.tiling.source import Shape
from ptoc.lowering.tiling.strips.chains import Chain, Label, Labels, Merged, operand_labels
from ptoc.lowering.tiling.strips.links import links_of, tensors_of
from ptoc.lowering.tiling.strips.totals import Total, maximum_under
from ptoc.lowering.tiling.tensor_builder import TensorBuilder


class _Span(NamedTuple):
    start: Index
    size: Index


def put_in_loops(chain: Chain, steps: Mapping[int, int]) -> None:
    """The loops stand after the last member. The members stay where they are, unused, but for the stores."""
    *_, last = chain.members
    block = last.parent_block()
    assert block is not None
    passed = [op for op in chain.deferred if block.get_operation_index(op) < block.get_operation_index(last)]
    builder = TensorBuilder(InsertPoint.after(last), chain.product.location)
    _Writer(chain, steps, builder).write()
    for op in passed:
        op.detach()
        builder.insert(op)
    for op in chain.members:
        if isinstance(op, StoreOp):
            Rewriter.erase_op(op)


def _rounds(chain: Chain) -> dict[Operation, int]:
    """How many sweeps come before each member."""
    rounds: dict[Operation, int] = {}
    for op in chain.members:
        makers = (cast(Operation, value.owner) for value in op.operands if chain.member_of(value))
        rounds[op] = max((rounds[each] + chain.members[each].reduces_columns for each in makers), default=0)
        if (top := _maximum_beside(op, chain)) is not None:
            rounds[op] = rounds[top]
    return rounds


def _maximum_beside(op: Operation, chain: Chain) -> pto_tensor.ReduceOp | None:
    """The maximum in whose sweep the sum `op` is found. Each takes one sum along."""
    top = maximum_under(op)
    if top is None or not chain.members[op].reduces_columns:
        return None
    return top if op is next(each for each in chain.members if maximum_under(each) is top) else None


class _Writer:
    def __init__(self, chain: Chain, steps: Mapping[int, int], builder: TensorBuilder) -> None:
        self._chain, self._source, self._steps, self._b = chain, chain.source, steps, builder
        self._spans: dict[int, _Span] = {}
        self._parts = ChainMap[tuple[SSAValue, Labels], SSAValue]()

    def write(self) -> None:
        chain = self._chain
        exits = {value: self._b.local_for(value) for value in chain.exits}
        with ExitStack() as loops:
            for axis in sorted(self._steps.keys() - {chain.columns}):
                loops.enter_context(self._loop(axis))
            self._write_strip()
            for value, buffer in exits.items():
                labels = chain.members[cast(Operation, value.owner)].result
                self._b.store(self._parts[value, labels], buffer, self._window(value, labels))
        for value, buffer in exits.items():
            users = set(chain.outside_users(value))
            whole = self._b.load(buffer, element_of(value))
            value.replace_uses_with_if(whole, lambda use, users=users: use.operation in users)

    @contextmanager
    def _loop(self, axis: int) -> Generator[None]:
        b, step, extent = self._b, self._steps[axis], self._b.extents(self._chain.product.result)[axis]
        with b.loop(0, extent, step) as start:
            is_even = step == 1 or (isinstance(extent, int) and extent % step == 0)
            self._spans[axis] = _Span(start, step if is_even else b.minimum(b.sub(extent, start), step))
            self._parts = self._parts.new_child()
            yield
            self._parts = self._parts.parents
            del self._spans[axis]

    def _write_strip(self) -> None:
        chain = self._chain
        if chain.columns not in self._steps:
            for op in chain.members:
                self._write_member(op)
            return
        rounds = _rounds(chain)
        wide = dict.fromkeys(op for op, member in chain.members.items() if chain.columns in member.result)
        ends = [op for op, member in chain.members.items() if member.reduces_columns or (op in wide and not op.results)]
        scores = self._room_for_product() if len({rounds[op] for op in ends}) > 1 else None
        for round in range(max(rounds.values()) + 1):
            for op in chain.members:
                if rounds[op] == round and op not in wide and op not in ends:
                    self._write_member(op)
            if due := [op for op in ends if rounds[op] == round]:
                self._sweep([op for op in wide if op.results and rounds[op] <= round], due, scores)

    def _room_for_product(self) -> SSAValue:
        """All sweeps put their parts of the product in one place."""
        chain, result = self._chain, self._chain.product.result
        *sizes, columns = self._window(result, chain.members[chain.product].result).sizes
        return self._b.local(element_of(result), [*sizes, self._b.minimum(columns, self._steps[chain.columns])])

    def _sweep(self, wide: Sequence[Operation], ends: Sequence[Operation], room: SSAValue | None) -> None:
        """`ends` reduce the wide values, or store them."""
        b, chain, members = self._b, self._chain, self._chain.members
        totals = {op: Total(b, op, self._window(op.results[0], members[op].result).sizes) for op in ends if op.results}
        sums = {top: op for op in ends if (top := _maximum_beside(op, chain)) is not None}
        with self._loop(chain.columns):
            for op in (*wide, *ends):
                if op not in totals:
                    self._write_member(op)
                if op is chain.product and room is not None:
                    self._pass_through(room)
            for op in (op for op in totals if op not in sums.values()):
                with b.at(op.location):
                    parts = [self._part(*pair) for pair in zip(tensors_of(op), members[op].operands, strict=True)]
                    if isinstance(op, pto_tensor.ReduceOp) and op in sums:
                        totals[op].add_with_sum(parts[0], totals[sums[op]])
                    else:
                        totals[op].add(parts)
        for top, op in sums.items():
            totals[top].finish_sum(totals[op], b.extents(top.source)[top.axis])
        for op, total in totals.items():
            self._parts[op.results[0], members[op].result] = total.result()

    def _pass_through(self, room: SSAValue) -> None:
        product = self._chain.product
        key = product.result, self._chain.members[product].result
        window = Window.whole(self._window(*key).sizes)
        self._b.store(self._parts[key], room, window)
        self._parts[key] = self._b.emit(pto_tensor.LoadOp(room, window))

    def _write_member(self, op: Operation) -> None:
        member = self._chain.members[op]
        self._write_part(op, member.result, member.operands)

    def _write_part(self, op: Operation, labels: Labels, of_operands: Sequence[Labels]) -> None:
        b = self._b
        with b.at(op.location):
            parts = [self._part(*pair) for pair in zip(tensors_of(op), of_operands, strict=True)]
            if isinstance(op, StoreOp):
                window = self._narrowed(op.window, self._source.windows[op].sizes, labels)
                b.insert(StoreOp(parts[0], op.buffer, window))
                return
            sizes = self._window(op.results[0], labels).sizes
            if isinstance(op, pto_tensor.SliceOp):
                new = pto_tensor.SliceOp(parts[0], Window(op.window.offsets, sizes, op.window.steps))
            elif isinstance(op, pto_tensor.ReshapeOp | pto_tensor.BroadcastOp):
                new = type(op)(parts[0], sizes)
            else:
                new = type(op).create(
                    operands=[*parts, *op.operands[len(parts) :]],
                    result_types=[tensor_type(element_of(result), static_shape(sizes)) for result in op.results],
                    properties=op.properties.copy(),
                    attributes=op.attributes.copy(),
                )
            for result, part in zip(op.results, b.insert(new).results, strict=True):
                self._parts[result, labels] = part

    def _part(self, value: SSAValue, labels: Labels) -> SSAValue:
        """What this iteration needs of `value`."""
        if (value, labels) not in self._parts and not self._adopt(value, labels):
            member = self._chain.member_of(value)
            done = (None,) * len(labels) if member is None else member.result
            whole = value if member is None else self._parts[value, done]
            further = tuple(new if old is None else None for old, new in zip(done, labels, strict=True))
            window = Window(self._window(value, further).offsets, self._window(value, labels).sizes, (1,) * len(labels))
            self._parts[value, labels] = self._b.emit(pto_tensor.SliceOp(whole, window))
        return self._parts[value, labels]

    def _adopt(self, value: SSAValue, labels: Labels) -> bool:
        """Computes here a wide value from outside the chain that would need memory, such as a second term of scores."""
        chain, op = self._chain, value.owner
        if chain.member_of(value) or chain.rows not in labels or not self._source.reduction_depths[value]:
            return False
        assert isinstance(op, Operation)
        has_columns = chain.shape[chain.columns] in self._source.shapes[value] and chain.columns not in chain.axes
        links = {link: labels[link.result] for link in links_of(op, self._source) if link.result is not None}
        cut = {link: label for link, label in links.items() if label is not None}
        if not (has_columns or chain.columns in labels) or len(cut) < len(labels) - labels.count(None):
            return False
        self._write_part(op, labels, operand_labels(op, cut))
        return True

    def _window(self, value: SSAValue, labels: Labels) -> Window:
        return self._narrowed(Window.whole(self._b.extents(value)), self._source.shapes[value], labels)

    def _narrowed(self, window: Window, shape: Shape, labels: Labels) -> Window:
        b, offsets, sizes = self._b, list(window.offsets), list(window.sizes)
        for axis, label in enumerate(labels):
            if label is None or (span := self._span(label)) is None:
                continue
            size = span.size
            if isinstance(label, int) and label >= self._chain.rows and shape[axis] != self._chain.shape[label]:
                size = b.minimum(size, b.maximum(b.sub(sizes[axis], span.start), 0))
            offsets[axis], sizes[axis] = b.add(offsets[axis], b.mul(span.start, window.steps[axis])), size
        return Window(tuple(offsets), tuple(sizes), window.steps)

    def _span(self, label: Label) -> _Span | None:
        if not isinstance(label, Merged):
            return self._spans.get(label)
        b, (first, *others) = self._b, label.labels
        if first is None or (span := self._span(first)) is None:
            return None
        for other, extent in zip(others, label.inner_extents, strict=True):
            inner = (None if other is None else self._span(other)) or _Span(0, extent)
            span = _Span(b.add(b.mul(span.start, extent), inner.start), b.mul(span.size, inner.size))
        return span
