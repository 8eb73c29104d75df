"""The state of a kernel that is being written: its variables by sort, and the kinds that it draws from."""

import random
from collections import defaultdict
from contextlib import contextmanager

KINDS = defaultdict(list)
"""For each sort, the functions that write one, with their weights. A function gives None where it does not apply.

The sorts of expressions are `number`, `condition`, `position` (of a row), `rows` (a slice of them), and the tensors
`cell` [], `row` [W] and `matrix` [n, W]. A `statement` is a list of lines.
"""


def kind(sort, weight=1.0, *, nests=True):
    """One that `nests` holds further parts of its sort, so it is not drawn at the greatest depth."""

    def register(function):
        KINDS[sort].append((function, weight, nests))
        return function

    return register


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.width = self.choice(*[6] * 6, 12, 72, 1400)
        self.needs_a_row = self.chance(0.6)
        """The kernel may use a row anywhere, so that it fails on empty arrays."""
        self.updates_in_place = self.chance(0.5)
        """The kernel may use `+=` on a variable, or write a part of one."""
        self.reads_numbers = self.chance(0.3)
        """The kernel may use an element as a number. Its arrays then hold integers."""
        self.variables = {"x": "matrix", "y": "matrix", "z": "matrix"}
        self.loops = []
        """The loop indices of the function that is being written, outermost first."""
        self.is_in_a_helper = False
        self._names = 0
        # Each kernel does without some kinds, so that the others meet more often.
        self._weights = {each: self.choice(0.1, 1, 1, 3) for kinds in KINDS.values() for each, _, _ in kinds}

    def choice(self, *options):
        return self.random.choice(options)

    def chance(self, probability):
        return self.random.random() < probability

    def write(self, sort, depth=2):
        kinds = [(each, weight * self._weights[each]) for each, weight, nests in KINDS[sort] if depth > 0 or not nests]
        while True:
            (function,) = self.random.choices(*zip(*kinds, strict=True))
            if (text := function(self, depth - 1)) is not None:
                return text

    def own(self, sort, depth=2):
        """A tensor for a variable to hold. To change a read in place is refused, so that is seldom tried."""
        text = self.write(sort, depth)
        return f"ptoc.clone({text})" if self.updates_in_place and self.chance(0.97) else text

    def block(self, depth, *lengths):
        return [line for _ in range(self.choice(*lengths or (1, 1, 2, 3))) for line in self.write("statement", depth)]

    def named(self, *sorts):
        return [name for name, sort in self.variables.items() if sort in sorts]

    def variable(self, *sorts):
        return self.choice(*self.named(*sorts) or [None])

    def declare(self, sort):
        self._names += 1
        self.variables[name := f"{sort}{self._names}"] = sort
        return name

    @property
    def has_a_row(self):
        return self.needs_a_row or bool(self.named("row_index"))

    @contextmanager
    def scope(self):
        """What is declared inside is not used after it, since the code may not have run."""
        before = dict(self.variables), list(self.loops), self.is_in_a_helper
        yield
        self.variables, self.loops, self.is_in_a_helper = before
