"""Rewrites a function's control flow as calls of `hooks`. On plain Python values it does what it did before."""

import ast
import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import Final, TypeVar

from ptoc.frontend.control.runs import VARIABLES
from ptoc.frontend.control.source import Definition

HOOKS: Final = "<ptoc hooks>"
"""A string constant that stands for the module of hooks, so that no name of the user's has to."""

_RESULT: Final = "_ptoc_result"
_MOST_EARLY_EXITS: Final = 12
"""Each may double the code that follows it."""
_SCOPES: Final = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_COMPREHENSIONS: Final = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

_Node = TypeVar("_Node", bound=ast.AST)


def rewrite(definition: Definition, variables: Iterable[str]) -> None:
    """Functions that are defined inside it are left until they are called."""
    if isinstance(definition, ast.Lambda):
        closure = _placed(ast.parse(f"({VARIABLES} := {_closure(variables)}, 0)[1]", mode="eval"), definition).body
        assert isinstance(closure, ast.Subscript) and isinstance(closure.value, ast.Tuple)
        closure.value.elts[1] = _Rewriter().expression(definition.body)
        definition.body = closure
        return
    body = definition.body
    if any(isinstance(node, ast.If) and _has(ast.Return, [node]) for node in body) and _can_sink(ast.Return, body):
        start, end = _statements(f"{_RESULT} = None\nreturn {_RESULT}", body[-1])
        body, variables = [start, *_without(ast.Return, body), end], [*variables, _RESULT]
    # Declarations go first, since the closure and the copies of an arm use their names.
    declarations = [copy.copy(node) for node in _walk(body) if isinstance(node, ast.Global | ast.Nonlocal)]
    start = _statements(f"{VARIABLES} = {_closure(variables)}", definition)
    definition.body = [*declarations, *start, *_Rewriter().block(body)]


class _Rewriter(ast.NodeTransformer):
    def __init__(self) -> None:
        self._count = 0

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
        branch = self._name()
        start, then, otherwise, join = _statements(
            f"{branch} = {HOOKS!r}.Branch(0)\n"
            f"if {branch}.enters_then(): pass\n"
            f"if {branch}.enters_else(): pass\n"
            f"{branch}.join()",
            node,
        )
        assert isinstance(start, ast.Assign) and isinstance(start.value, ast.Call)
        assert isinstance(then, ast.If) and isinstance(otherwise, ast.If)
        start.value.args[0] = self.expression(node.test)
        then.body, otherwise.body = self.block(node.body), self.block(node.orelse) or otherwise.body
        return [start, then, otherwise, join]

    def visit_For(self, node: ast.For) -> ast.AST:
        if _can_sink(ast.Continue, node.body):
            node.body = _without(ast.Continue, node.body)
        assigned = _placed(ast.parse(_closure(_assigned(node.body) - _assigned([node.target])), mode="eval"), node).body
        yields = ast.Constant(_has((ast.Yield, ast.YieldFrom), node.body))
        if isinstance(node.iter, ast.Call) and isinstance(node.iter.func, ast.Name) and node.iter.func.id == "range":
            node.iter.func = _hook("iterated", node.iter.func, node.iter.func)
        self.generic_visit(node)
        node.iter = _hook("items", node.iter, node.iter, assigned, yields)
        return node

    def visit_YieldFrom(self, node: ast.YieldFrom) -> ast.AST:
        node.value = _hook(
            "items",
            node,
            self.expression(node.value),
            _deferred(ast.copy_location(ast.Constant(None), node)),
            ast.Constant(True),
        )
        return node

    def visit_Global(self, node: ast.stmt) -> ast.AST:
        return ast.copy_location(ast.Pass(), node)

    visit_Nonlocal = visit_Global

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        self.generic_visit(node)
        if isinstance(target := node.targets[0], ast.Name) and not isinstance(node.value, ast.Name | ast.Constant):
            node.value = _hook("named", node.value, node.value, ast.Constant(target.id))
        return node

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        self.generic_visit(node)
        node.body[:0] = _statements(f"{HOOKS!r}.note_exception()", node.body[0])
        return node

    def visit_With(self, node: ast.With) -> ast.AST:
        self.generic_visit(node)
        (guarded,) = _statements(f"try: pass\nexcept:\n {HOOKS!r}.note_exception()\n raise", node)
        assert isinstance(guarded, ast.Try)
        guarded.body, node.body = node.body, [guarded]
        return node

    def visit_Match(self, node: ast.Match) -> ast.AST:
        node.subject = self.expression(node.subject)
        if _has((ast.MatchClass, ast.MatchSingleton, ast.MatchSequence, ast.MatchMapping), node.cases):
            node.subject = _hook("matched", node.subject, node.subject)
        for case in node.cases:
            case.guard, case.body = case.guard and self.expression(case.guard), self.block(case.body)
        return node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                part.value = self.expression(part.value)
        return _hook("spelled", node, _hook("spellings", node), node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        return _hook("spelled", node, _hook("spellings", node), node) if isinstance(node.op, ast.Mod) else node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Mod) and isinstance(node.target, ast.Name):
            left = ast.copy_location(ast.Name(node.target.id, ast.Load()), node)
            return ast.copy_location(ast.Assign([node.target], _hook("modulo", node, left, node.value)), node)
        return node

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
        if len(node.ops) == 1 and isinstance(node.ops[0], ast.Is | ast.IsNot):
            found = _hook("identical", node, *map(self.expression, (node.left, *node.comparators)))
            return found if isinstance(node.ops[0], ast.Is) else _hook("negated", node, found)
        if len(node.ops) == 1 or _has((ast.Call, ast.NamedExpr), node.comparators[:-1]):
            return self.generic_visit(node)
        sides = [node.left, *node.comparators]
        links = [ast.Compare(copy.deepcopy(sides[at]), [op], [sides[at + 1]]) for at, op in enumerate(node.ops)]
        return self.visit(ast.copy_location(ast.BoolOp(ast.And(), [ast.copy_location(x, node) for x in links]), node))

    def expression(self, node: ast.expr) -> ast.expr:
        result = self.visit(node)
        assert isinstance(result, ast.expr)
        return result

    def _name(self) -> str:
        self._count += 1
        return f"_ptoc_{self._count}"


def _assigned(nodes: Sequence[ast.AST]) -> set[str]:
    return {x.id for x in _walk(nodes, _COMPREHENSIONS) if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)}


def _closure(names: Iterable[str]) -> str:
    return f"(lambda: [{', '.join(sorted(filter(str.isidentifier, names)))}])"


def _walk(nodes: Iterable[ast.AST], opaque: tuple[type[ast.AST], ...] = ()) -> Iterator[ast.AST]:
    """The nodes that run in this function's own scope."""
    for node in nodes:
        yield node
        if not isinstance(node, (*_SCOPES, *opaque)):
            yield from _walk(ast.iter_child_nodes(node), opaque)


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


def _hook(name: str, place: ast.expr | ast.stmt, *arguments: ast.expr) -> ast.Call:
    call = _placed(ast.Call(ast.Attribute(ast.Constant(HOOKS), name, ast.Load()), [], []), place)
    call.args = list(arguments)
    return call


def _statements(text: str, place: ast.stmt) -> list[ast.stmt]:
    return _placed(ast.parse(text), place).body


def _placed(tree: _Node, place: ast.stmt | ast.expr) -> _Node:
    """`tree` with every node at the start of `place`."""
    for node in ast.walk(tree):
        for attribute, value in (("lineno", place.lineno), ("col_offset", place.col_offset)):
            setattr(node, attribute, value)
            setattr(node, f"end_{attribute}", value)
    return tree
