"""Rewrites a function's control flow as calls of `hooks`. On plain Python values it does what it did before."""

import ast
import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import Final, TypeVar

from ptoc.frontend.control.source import Definition

HOOKS: Final = "<ptoc hooks>"
"""A string constant that stands for the module of hooks, so that no name of the user's has to."""

_RESULT: Final = "_ptoc_result"
_MOST_EARLY_EXITS: Final = 12
"""Each may double the code that follows it."""
_SCOPES: Final = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_COMPREHENSIONS: Final = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

_Node = TypeVar("_Node", bound=ast.AST)


def rewrite(definition: Definition) -> None:
    """Functions that are defined inside it are left until they are called."""
    if isinstance(definition, ast.Lambda):
        definition.body = _Rewriter(set()).expression(definition.body)
        return
    body = definition.body
    outer = {name for node in _walk(body) if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
    if any(isinstance(node, ast.If) and _has(ast.Return, [node]) for node in body) and _can_sink(ast.Return, body):
        start, end = _statements(f"{_RESULT} = None\nreturn {_RESULT}", body[-1])
        body = [start, *_without(ast.Return, body), end]
    definition.body = _Rewriter(outer).block(body)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, outer_names: set[str]) -> None:
        self._outer_names = outer_names
        self._count = 0
        self._iteration_ends: list[list[ast.stmt]] = []

    def visit(self, node: ast.AST) -> ast.AST:
        return node if isinstance(node, _SCOPES) else super().visit(node)

    def block(self, statements: Sequence[ast.stmt]) -> list[ast.stmt]:
        holder = ast.Module(list(statements), [])
        self.generic_visit(holder)
        return holder.body

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        if _has((ast.Return, ast.Break, ast.Continue, ast.Yield, ast.YieldFrom), [node]) or any(
            isinstance(statement, ast.Raise) for statement in (*node.body, *node.orelse)
        ):
            return self.generic_visit(node)
        branch, names = self._name(), self._assigned([*node.body, *node.orelse])
        one_sided = sorted({*self._assigned(node.body)} ^ {*self._assigned(node.orelse)})
        start, then, otherwise, switch, join = _statements(
            f"{branch} = {HOOKS!r}.Branch(0, {names}, {one_sided})\n"
            f"if {branch}.enters_then(): pass\n"
            f"if {branch}.enters_else(): pass\n"
            f"if {branch}.is_symbolic:\n{_updates(branch, names)}"
            f"if {branch}.join():\n{_updates(branch, names)}",
            node,
        )
        assert isinstance(start, ast.Assign) and isinstance(start.value, ast.Call)
        assert isinstance(then, ast.If) and isinstance(otherwise, ast.If)
        start.value.args[0] = self.expression(node.test)
        then.body, otherwise.body = self.block(node.body), [switch, *self.block(node.orelse)]
        return [start, then, otherwise, join]

    def visit_For(self, node: ast.For) -> list[ast.stmt]:
        if _can_sink(ast.Continue, node.body):
            node.body = _without(ast.Continue, node.body)
        loop, targets = self._name(), self._assigned([node.target])
        names = [name for name in self._assigned(node.body) if name not in targets]
        start, begin, end = _statements(
            f"{loop} = {HOOKS!r}.Carried({names}, {[name for name in names if _is_read_first(name, node.body)]})\n"
            f"if {loop}.begin():\n{_updates(loop, names)}"
            f"if {loop}.end():\n{_updates(loop, names)}",
            node,
        )
        if isinstance(node.iter, ast.Call) and isinstance(node.iter.func, ast.Name) and node.iter.func.id == "range":
            node.iter.func = _hook("iterated", node.iter.func, node.iter.func)
        node.iter = self.expression(node.iter)
        node.body, node.orelse = [begin, *self._loop_body(node.body, [end]), end], self.block(node.orelse)
        return [start, node]

    def visit_While(self, node: ast.While) -> ast.While:
        node.test, node.body = self.expression(node.test), self._loop_body(node.body, [])
        node.orelse = self.block(node.orelse)
        return node

    def visit_Continue(self, node: ast.Continue) -> list[ast.stmt]:
        return [*self._iteration_ends[-1], node]

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        node.func = _hook("call", node.func, node.func)
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        if not _can_defer(node.values[1:]):
            return node
        result = node.values[-1]
        for value in reversed(node.values[:-1]):
            result = _hook("both" if isinstance(node.op, ast.And) else "either", node, value, _deferred(result))
        return result

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return _hook("negated", node, node.operand) if isinstance(node.op, ast.Not) else node

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        if not _can_defer([node.body, node.orelse]):
            return node
        return _hook("choose", node, node.test, _deferred(node.body), _deferred(node.orelse))

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if len(node.ops) == 1 and isinstance(node.ops[0], ast.In | ast.NotIn):
            found = _hook("contains", node, *map(self.expression, (node.left, *node.comparators)))
            return found if isinstance(node.ops[0], ast.In) else _hook("negated", node, found)
        if len(node.ops) == 1 or _has((ast.Call, ast.NamedExpr), node.comparators[:-1]):
            return self.generic_visit(node)
        sides = [node.left, *node.comparators]
        links = [ast.Compare(copy.deepcopy(sides[at]), [op], [sides[at + 1]]) for at, op in enumerate(node.ops)]
        return self.visit(ast.copy_location(ast.BoolOp(ast.And(), [ast.copy_location(x, node) for x in links]), node))

    def _loop_body(self, body: Sequence[ast.stmt], end: list[ast.stmt]) -> list[ast.stmt]:
        self._iteration_ends.append(end)
        rewritten = self.block(body)
        self._iteration_ends.pop()
        return rewritten

    def expression(self, node: ast.expr) -> ast.expr:
        result = self.visit(node)
        assert isinstance(result, ast.expr)
        return result

    def _name(self) -> str:
        self._count += 1
        return f"_ptoc_{self._count}"

    def _assigned(self, nodes: Sequence[ast.AST]) -> list[str]:
        stores = (x for x in _walk(nodes, _COMPREHENSIONS) if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store))
        return sorted({name.id for name in stores} - self._outer_names)


def _walk(nodes: Iterable[ast.AST], opaque: tuple[type[ast.AST], ...] = ()) -> Iterator[ast.AST]:
    """The nodes that run in this function's own scope, values before the targets that they are assigned to."""
    for node in nodes:
        yield node
        if not isinstance(node, (*_SCOPES, *opaque)):
            children = list(ast.iter_child_nodes(node))
            yield from _walk(children[::-1] if isinstance(node, ast.Assign | ast.AnnAssign) else children, opaque)


def _is_read_first(name: str, body: Sequence[ast.stmt]) -> bool:
    for node in _walk(body):
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name) and node.target.id == name:
            return True
        if isinstance(node, ast.Name) and node.id == name:
            return isinstance(node.ctx, ast.Load)
    return False


def _has(kinds: type[ast.AST] | tuple[type[ast.AST], ...], nodes: Sequence[ast.AST]) -> bool:
    """Whether `nodes` hold one of `kinds`. A `break` or a `continue` does not count inside a loop of its own."""
    outside = (node for node in _walk(nodes, (ast.For, ast.While)) if isinstance(node, ast.Break | ast.Continue))
    others = (node for node in _walk(nodes) if not isinstance(node, ast.Break | ast.Continue))
    return any(isinstance(node, kinds) for node in (*outside, *others))


def _can_sink(jump: type[ast.stmt], block: Sequence[ast.stmt]) -> bool:
    """Whether there are few such jumps, with only `if` statements around them."""

    def is_plain(node: ast.stmt) -> bool:
        if isinstance(node, ast.If):
            return all(map(is_plain, [*node.body, *node.orelse]))
        return isinstance(node, jump) or not _has(jump, [node])

    return sum(isinstance(node, jump) for node in _walk(block)) <= _MOST_EARLY_EXITS and all(map(is_plain, block))


def _without(jump: type[ast.stmt], block: Sequence[ast.stmt]) -> list[ast.stmt]:
    """`block` with no jump to its end: what follows an `if` that may jump moves into the arms that do not."""
    for position, node in enumerate(block):
        if isinstance(node, jump):
            (last,) = _statements(f"{_RESULT} = None" if isinstance(node, ast.Return) else "pass", node)
            if isinstance(node, ast.Return) and isinstance(last, ast.Assign) and node.value is not None:
                last.value = node.value
            return [*block[:position], last]
        if isinstance(node, ast.If) and _has(jump, [node]):
            rest = list(block[position + 1 :])
            node.body = _without(jump, node.body + copy.deepcopy(rest))
            node.orelse = _without(jump, node.orelse + rest)
            return [*block[:position], node]
    return list(block)


def _can_defer(nodes: Sequence[ast.expr]) -> bool:
    """Whether they mean the same inside a lambda."""
    uses_frame = any(isinstance(x, ast.Name) and x.id in ("super", "locals", "vars", "eval") for x in _walk(nodes))
    return not uses_frame and not _has((ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await), nodes)


def _deferred(value: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Lambda(ast.arguments([], [], None, [], [], None, []), value), value)


def _hook(name: str, place: ast.expr, *arguments: ast.expr) -> ast.Call:
    call = _placed(ast.Call(ast.Attribute(ast.Constant(HOOKS), name, ast.Load()), [], []), place)
    call.args = list(arguments)
    return call


def _updates(holder: str, names: Sequence[str]) -> str:
    """An indented block that gives each of `names` the value that `holder` has for it, if any."""
    return (
        "".join(f" if {name!r} in {holder}.updates: {name} = {holder}.updates[{name!r}]\n" for name in names)
        or " pass\n"
    )


def _statements(text: str, place: ast.stmt) -> list[ast.stmt]:
    return _placed(ast.parse(text), place).body


def _placed(tree: _Node, place: ast.stmt | ast.expr) -> _Node:
    """`tree` with every node at the start of `place`."""
    for node in ast.walk(tree):
        for attribute, value in (("lineno", place.lineno), ("col_offset", place.col_offset)):
            setattr(node, attribute, value)
            setattr(node, f"end_{attribute}", value)
    return tree
