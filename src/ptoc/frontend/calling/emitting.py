"""A trace as text. Text outlives the call that it was traced for, so it carries what the trace assumed of the sizes."""

from collections.abc import Iterator
from functools import reduce
from itertools import combinations
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ptoc import driver
from ptoc.dialects.pto.program import Program, programs_of
from ptoc.dialects.pto_tensor import DimOp, RequireEqualOp
from ptoc.driver import Target
from ptoc.driver.aliasing import is_same_array
from ptoc.frontend.calling.parameters import Call
from ptoc.frontend.calling.sample_sizes import open_sizes
from ptoc.frontend.calling.traces import Traced
from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.algebra import Kind, Size
from ptoc.frontend.tracing.assumptions import Assumption, Range
from ptoc.frontend.tracing.bounds import Facts
from ptoc.frontend.tracing.positions import error
from ptoc.frontend.tracing.scopes import Indices, Scope
from ptoc.lowering.pipelines import EMITTERS


def emit(traced: Traced, call: Call, to: str, target: Target) -> str:
    """IR is checked whenever ptoc runs it. Nothing checks a launcher, so source is refused if `call` would mislead."""
    is_source = to in EMITTERS
    module = _with_requirements(traced, call, is_general=is_source or bool(open_sizes(call)))
    text = driver.emit(module, to, target.arch)
    for program in programs_of(module).values() if is_source else ():
        _check_overlaps(program, call)
    return text


def export(traced: Traced, call: Call, folder: Path, name: str | None, target: Target) -> list[Path]:
    module = _with_requirements(traced, call, is_general=True)
    if name is not None:
        _function_of(module).sym_name = StringAttr(name)
    return driver.export(module, folder, target.arch)


def _with_requirements(traced: Traced, call: Call, *, is_general: bool) -> ModuleOp:
    """With `is_general`, it is an error if the module would suit only the DYNAMIC sizes of `call`."""
    module = traced.module.clone()
    # The others only rule out calls that ptoc would refuse. Inside a loop, a bound on them might rule out more.
    assumptions = (each for each, is_relied_on in traced.assumptions.items() if is_relied_on or not each.nest)
    equations = (equation for each in assumptions for equation in _equations(each, call, is_general))
    _require(module, call, list(dict.fromkeys(equations)))
    return module


def _function_of(module: ModuleOp) -> FuncOp:
    return next(op for op in module.ops if isinstance(op, FuncOp))


def _equations(assumption: Assumption, call: Call, is_general: bool) -> Iterator[tuple[Size, Size]]:
    """Pairs of sizes that are equal in this call, and only in calls where `assumption` holds."""
    atom, sizes = algebra.as_atom(assumption.condition), call.sizes
    if atom is not None and atom.kind is Kind.ZERO and not assumption.nest:
        if is_general:
            _check_not_fixed(atom.operands[0], call)
        yield _sides(atom.operands[0])
    elif (margin := _least_margin(assumption)) is not None and algebra.evaluate(margin, sizes) >= 0:
        greater, lesser = _sides(margin)
        yield algebra.maximum(greater, lesser), greater
    elif is_general:
        raise error(
            "this source would be right only for some DYNAMIC sizes, which its header cannot state; "
            "make those axes static in the annotations, or keep each loop's indices in range with min() and max()"
        )
    else:
        yield from ((algebra.variable(name), size) for name, size in sizes.items())


def _check_not_fixed(gap: Size, call: Call) -> None:
    """Refuses to fix a DYNAMIC size by `gap == 0`, unless a static axis has that size and so is the visible cause."""
    [atom, *others] = algebra.atoms_of(gap)
    if others or atom.kind is not Kind.VARIABLE:
        return
    size = call.sizes[atom.text]
    if size == 1 or not any(size in tensor.axes for tensor in call.tensors):
        raise error(
            f"this source would be right only while the DYNAMIC size {atom.text} is {size}, as it is here; "
            f"{'emit it for typical sizes, or ' * (size == 1)}make that axis static in the annotation"
        )


def _sides(gap: Size) -> tuple[Size, Size]:
    """Two sums whose difference is `gap`."""
    left = algebra.total(term for term in algebra.terms_of(gap).items() if term[1] > 0)
    return left, left - gap


def _least_margin(assumption: Assumption) -> Size | None:
    """A size without loop indices that is negative if `assumption` may fail: where it is reached, and is false."""
    facts, margins = Facts(), list[Size]()
    for level in assumption.nest:
        if isinstance(level, Range):
            margins.append(level.start - level.stop)
            trips = algebra.exact_quotient(level.stop - level.start, level.step)
            facts = facts.with_index(level.name, level.start, level.stop - (1 if trips is None else level.step))
        else:
            margins.append(_margin(algebra.negation(level)))
            facts = facts.given(level)
    margins.append(_margin(_unproved(assumption.condition, facts)))
    bounds = [-bound for margin in margins if (bound := facts.ceiling(-margin)) is not None]
    useful = [bound for bound in bounds if not Facts().at_least(-1, bound)]
    return reduce(algebra.maximum, useful) if useful else None


def _unproved(condition: Size, facts: Facts) -> Size:
    """`condition` without those of its conjuncts that are certain."""
    if (atom := algebra.as_atom(condition)) is not None and atom.kind is Kind.BOTH:
        return algebra.both(*(_unproved(part, facts) for part in atom.operands))
    return 1 if facts.proves(condition) else condition


def _margin(condition: Size) -> Size:
    """A size that is negative exactly where `condition` is false."""
    if (atom := algebra.as_atom(condition)) is None:
        return condition - 1
    gap = atom.operands[0]
    match atom.kind:
        case Kind.NOT_NEGATIVE:
            return gap
        case Kind.ZERO:
            return algebra.minimum(gap, -gap)
        case Kind.NOT_ZERO:
            return algebra.maximum(gap, -gap) - 1
        case Kind.BOTH | Kind.EITHER:
            return (algebra.minimum if atom.kind is Kind.BOTH else algebra.maximum)(*map(_margin, atom.operands))
        case _:
            return condition - 1


def _require(module: ModuleOp, call: Call, equations: list[tuple[Size, Size]]) -> None:
    function = _function_of(module)
    scope, indices = Scope(None, Block(), None), Indices()
    needed = {name for sides in equations for side in sides for name in algebra.variables_of(side)}
    uses: dict[str, list[tuple[SSAValue, int]]] = {}
    for parameter, tensor in zip(function.args, call.tensors, strict=True):
        for at, axis in enumerate(tensor.axes):
            if isinstance(axis, str):
                uses.setdefault(axis, []).append((parameter, at))
    for name, places in uses.items():
        if name in needed or len(places) > 1:  # axes that share a name are equal
            first, *others = (scope.builder().insert(DimOp(*place)).result for place in places)
            indices.bind(algebra.variable(name), first)
            for other in others:
                scope.builder().insert(RequireEqualOp(first, other))
    for sides in equations:
        builder = scope.builder()
        left, right = (builder.index(indices.index(side, scope)) for side in sides)
        builder.insert(RequireEqualOp(left, right))
    for op in scope.block.ops:
        op.location = function.location
    Rewriter.inline_block(scope.block, InsertPoint.at_start(function.body.block))


def _check_overlaps(program: Program, call: Call) -> None:
    used = [at for at, parameter in enumerate(program.parameters) if parameter.read or parameter.written]
    for pair in combinations(used, 2):
        written, other = pair if program.parameters[pair[0]].written else pair[::-1]
        first, second = call.tensors[written], call.tensors[other]
        is_safe = (written, other) in program.in_place and is_same_array(first.array, second.array)
        if program.parameters[written].written and first.array.overlaps(second.array) and not is_safe:
            raise error(
                f"'{first.name}' overlaps '{second.name}', and source for this kernel is right only if they are apart; "
                "pass separate arrays, or to work in place give the kernel one parameter for both"
            )
