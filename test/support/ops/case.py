"""What a test case is, whether it is a Python kernel or tile IR."""

import os
import zlib
from abc import ABC, abstractmethod

import numpy as np

import ptoc

IS_EXHAUSTIVE = os.environ.get("PTOC_TEST_EXHAUSTIVE") == "1"
"""Crosses every op with every type and form, which takes many minutes. Otherwise they take turns."""


class Case(ABC):
    """One kernel, one call of it, and a check of what the call left in its arguments."""

    name: str

    @abstractmethod
    def arguments(self):
        """New arrays and numbers for the call, with the same contents every time."""

    @abstractmethod
    def source(self):
        """The kernel as IR text that `ptoc.compile` takes."""

    @abstractmethod
    def faults(self, arguments, *, on_chip):
        """Describes each wrong result in `arguments`, and each write outside the results."""

    def launch(self, target, arguments):
        ptoc.compile(self.source(), target=target.name, arch=target.arch)(*arguments)

    def check(self, arguments, *, on_chip):
        faults = [fault for fault in self.faults(arguments, on_chip=on_chip) if fault is not None]
        if faults:
            raise AssertionError("\n".join([f"{self.name}:", *faults]))

    def run(self, target):
        arguments = self.arguments()
        self.launch(target, arguments)
        self.check(arguments, on_chip=target.is_chip)

    def generator(self):
        return np.random.default_rng(zlib.crc32(self.name.encode()))

    def __repr__(self):
        return self.name


def in_turn(choices, turn, count=1):
    """`count` of the `choices`, which differ from one turn to the next; in an exhaustive run, all of them."""
    if IS_EXHAUSTIVE or len(choices) <= count:
        return list(choices)
    return [choices[(turn * count + offset) % len(choices)] for offset in range(count)]


def batches(items, size=8):
    """Several ops share a kernel, since compiling takes most of a test's time."""
    return [items[start : start + size] for start in range(0, len(items), size)]
