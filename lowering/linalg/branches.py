"""Branches and assertions. In the body of a linalg op, both arms run, and a mask says where each counts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any, Final, cast

from xdsl.dialects import affine, arith, cf, scf
from xdsl.dialects.builtin import i1
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects import pto_tensor
from ptoc.dialects.building import Index, Predicate, constant_of, folded
from ptoc.dialects.elements.types import BOOL, I32
from ptoc.lowering.linalg.arithmetic import evaluated
from ptoc.lowering.linalg.converter import Converter, Rules, Value
from ptoc.lowering.linalg.formulas import predicate_of
from ptoc.lowering.linalg.memory import View
from ptoc.lowering.linalg.scalars import INDEX
from ptoc.lowering.linalg.space import Space
from ptoc.lowering.linalg.tensors import element_type, is_tensor
from ptoc.lowering.linalg.windows import axes_of

RULES: Final = Rules()

_RELATIONS: Final[Mapping[str, Predicate]] = {">=": "sge", "<=": "sle", "==": "eq"}
_Arm = Callable[[], Sequence[Value]]


def _arm(c: Converter, region: Region) -> _Arm:
    if len(region.blocks) > 1:
        raise VerifyException("a kernel cannot branch between blocks")
    return partial(c.block, region.block, []) if region.blocks else list


@RULES.of("scf.execute_region", "memref.alloca_scope", in_bodies=True)
def _scope(c: Converter, op: Operation) -> Sequence[Value]:
    return _arm(c, op.regions[0])()


@RULES.of("scf.if", in_bodies=True)
def _if(c: Converter, op: scf.IfOp) -> Sequence[Value]:
    arms = _arm(c, op.true_region), _arm(c, op.false_region)
    if c.space is not None:
        return _masked(c, c.space, c.tensor(op.cond), arms)
    return branch(c, c.tensors.scalar(c.value(op.cond), i1), arms)


@RULES.of("affine.if")
def _affine_if(c: Converter, op: affine.IfOp) -> Sequence[Value]:
    b, domain = c.b, op.condition.data
    gaps = AffineMap(domain.num_dims, domain.num_symbols, tuple(each.lhs - each.rhs for each in domain.constraints))
    pairs = zip(domain.constraints, evaluated(c, gaps, [*map(c.value, op.args)]), strict=True)
    holds = reduce(b.both, (b.compare(_RELATIONS[each.kind.value], gap, 0) for each, gap in pairs), True)
    return branch(c, b.truth(holds), [_arm(c, region) for region in op.regions])


@RULES.of("scf.index_switch")
def _switch(c: Converter, op: scf.IndexSwitchOp) -> Sequence[Value]:
    rest = _arm(c, op.default_region)
    for case, region in reversed([*zip(op.cases.get_values(), op.case_regions, strict=True)]):
        rest = partial(branch, c, c.b.truth(c.b.compare("eq", c.index(op.arg), case)), (_arm(c, region), rest))
    return rest()


def branch(c: Converter, condition: SSAValue, arms: Sequence[_Arm]) -> Sequence[Value]:
    if (known := constant_of(condition)) is not None:
        return arms[not known]()
    blocks, given = [Block(), Block()], list[Sequence[Value]]()
    for block, arm in zip(blocks, arms, strict=True):
        with c.b.region(block):
            given.append(arm())
    readers = [_merged(c, condition, blocks, pair) for pair in zip(*given, strict=True)]
    for block in blocks:
        block.add_op(scf.YieldOp())
    c.b.insert(scf.IfOp(condition, [], Region(blocks[0]), Region(blocks[1])))
    return [read() for read in readers]


def _merged(c: Converter, condition: SSAValue, blocks: Sequence[Block], pair: Sequence[Any]) -> Callable[[], Value]:
    """Prepares one result of a branch, and gives what reads it afterwards."""
    b, (first, second) = c.b, pair

    def chosen(x: Sequence[Index], y: Sequence[Index]) -> tuple[Index, ...]:
        if len(x) != len(y) or not all(map(b.is_visible, (*x, *y))):
            raise VerifyException("the sizes and offsets of a result cannot depend on what the branch itself reads")
        return tuple(m if m == n else folded(b.select(condition, m, n)) for m, n in zip(x, y, strict=True))

    if isinstance(first, View):
        if first.buffer is not second.buffer or [*axes_of(first.window)] != [*axes_of(second.window)]:
            raise VerifyException("a branch can only choose between views of one buffer")
        lists = {key: chosen(*(getattr(x.window, key) for x in pair)) for key in ("offsets", "sizes", "steps")}
        return lambda: View(first.buffer, replace(first.window, **lists), first.overflows or second.overflows)
    if all(b.is_visible(each) and not is_tensor(each) for each in pair):
        return lambda: b.index(b.select(condition, first, b.converted(second, first.type)))
    home = c.memory.allocated(element_type(first.type), chosen(*map(c.tensors.sizes, pair)))
    c.memory.expect_written(home)
    for block, value in zip(blocks, pair, strict=True):
        with b.region(block):
            c.memory.store(value, replace(home, window=pto_tensor.Window.whole(c.tensors.sizes(value))))
    return lambda: c.memory.tensor_in(home)


def _masked(c: Converter, space: Space, condition: SSAValue, arms: Sequence[_Arm]) -> Sequence[Value]:
    f, outer, given = c.formulas, space.mask, list[list[SSAValue]]()
    for arm, is_taken in zip(arms, (condition, f.call("logical_not", condition)), strict=True):
        space.mask = is_taken if outer is None else f.call("logical_and", outer, is_taken)
        values = arm()
        if any(isinstance(value, View) for value in values):
            raise VerifyException("a branch within the body of a linalg op cannot give a memref")
        given.append([c.tensors.of(cast(SSAValue, value)) for value in values])
    space.mask = outer
    return [f.chosen(condition, *pair) for pair in zip(*given, strict=True)]


@RULES.of("cf.assert", in_bodies=True)
def _assert(c: Converter, op: cf.AssertOp) -> None:
    b, f, space, condition = c.b, c.formulas, c.space, c.value(op.arg)
    if space is not None and space.mask is not None:
        condition = f.chosen(space.mask, c.tensors.of(condition), f.literal(1, BOOL))
    if space is not None and is_tensor(condition):
        everywhere = space.reduced("minimum", f.cast(condition, I32), space.varying(condition))
        condition = c.tensors.reshaped(everywhere, ())
    holds = c.tensors.scalar(condition, i1)
    holds = holds if space is None else b.truth(b.either(holds, space.is_empty()))
    if isinstance(test := holds.owner, arith.CmpiOp) and predicate_of(test) == "eq" and test.lhs.type == INDEX:
        c.tensors.agreed(folded(test.lhs), folded(test.rhs), op.msg.data)
    elif not constant_of(holds):
        b.insert(pto_tensor.AssertOp(holds, op.msg.data))
