"""Makes a failing kernel small enough to read."""

import ast
import re
from dataclasses import replace


def cause(outcome):
    """What outcomes of one kind have in common."""
    return outcome.verdict, re.sub(r"'[^']*'|\[.*\]|-?\d+", "_", outcome.reason)[:70]


def shrunk(trial, targets):
    """A trial that fails in the same way, and from which no further part can be taken."""
    wanted = cause(trial.run(targets))

    def fails(candidate):
        try:
            return cause(candidate.run(targets)) == wanted
        except (SyntaxError, NameError, TypeError, AttributeError):  # the eager run found that it is no kernel
            return False

    for settings in (*({"sizes": (n,)} for n in trial.sizes), {"arrays": "abc"}, {"width": 6}):
        if fails(candidate := replace(trial, **settings)):
            trial = candidate
    for kind in (ast.stmt, ast.expr, ast.stmt):
        tried = 0
        while tried < len(texts := list(_smaller(trial.text, kind))):
            if fails(candidate := replace(trial, text=texts[tried])):
                trial = candidate
            else:
                tried += 1
    return trial


def _smaller(text, kind):
    """Each text in which one statement is gone or replaced by its body, or one expression by an operand."""
    tree = ast.parse(text)
    for parent in list(ast.walk(tree.body[0])):
        for field, value in ast.iter_fields(parent):
            for at, node in reversed(list(enumerate(value if isinstance(value, list) else [value]))):
                for parts in _replacements(node) if isinstance(node, kind) else ():
                    new = [*value[:at], *parts, *value[at + 1 :]] if isinstance(value, list) else parts[0]
                    setattr(parent, field, new)
                    yield ast.unparse(tree) + "\n"
                    setattr(parent, field, value)


def _replacements(node):
    match node:
        case ast.If() | ast.For():
            return [[], node.body, *[node.orelse] * bool(node.orelse)]
        case ast.stmt():
            return [[]]
        case ast.BinOp():
            return [[node.left], [node.right]]
        case ast.IfExp():
            return [[node.body], [node.orelse]]
        case ast.BoolOp(values=operands) | ast.Call(args=operands):
            return [[operand] for operand in operands if not isinstance(operand, ast.List | ast.Constant)]
        case ast.Subscript(value=operand, ctx=ast.Load()) | ast.UnaryOp(operand=operand):
            return [[operand]]
        case _:
            return []
