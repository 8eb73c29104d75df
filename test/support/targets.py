"""The targets that the tests of values run on."""

from typing import NamedTuple

import pytest


class Target(NamedTuple):
    name: str
    arch: str | None = None

    def __str__(self):
        return self.name if self.arch is None else f"{self.name}-{self.arch}"

    @property
    def is_chip(self):
        return self.arch is not None

    def run(self, kernel, *arguments, **keywords):
        """Calls a `ptoc.jit` kernel here."""
        kernel.on(self.name, self.arch)(*arguments, **keywords)


TARGETS = (Target("cpu"), Target("interp"), Target("sim", "a3"), Target("sim", "a5"))

on_every_target = pytest.mark.parametrize("target", TARGETS, ids=str)
