"""Writes each kernel's export and the report. Indices need real data, so a graph is modelled during its first call."""

import math
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import StringAttr
from xdsl.dialects.func import FuncOp

from ptoc import driver
from ptoc.dialects.pto import Arch
from ptoc.driver import Target
from ptoc.files import replacing
from ptoc.torch_backend.aten import aten
from ptoc.torch_backend.kernels import Kernel
from ptoc.torch_backend.progress import Progress
from ptoc.torch_backend.report import ARCHS, Row, Section, markdown
from ptoc.torch_backend.segments import Segment
from ptoc.torch_backend.sizes import evaluate, numbered


class _Folder:
    """All the graphs of a process that name one folder share it."""

    def __init__(self, path: Path) -> None:
        self._path, self._names = path, dict[object, str]()
        self.sections: list[Section] = []

    def export(self, kernel: Kernel, symbols: Sequence[int], arch: Arch | None) -> str:
        traced = kernel.traced(symbols, Target("sim", arch))
        if (traced, arch) not in self._names:
            name, module = f"{kernel.description.name}_{len(self._names) + 1}", traced.module.clone()
            next(op for op in module.ops if isinstance(op, FuncOp)).sym_name = StringAttr(name)
            driver.export(module, self._path, arch)
            self._names[traced, arch] = name
        return self._names[traced, arch]

    def write_report(self) -> None:
        with replacing(self._path / "report.md") as stream:
            stream.write(markdown(self.sections).encode())


_folder = cache(_Folder)


@contextmanager
def recording(segments: Sequence[Segment], fallbacks: str, path: Path, arch: Arch | None) -> Generator[None]:
    """Goes around a call of the graph that holds `segments`."""
    folder, section = _folder(path), Section(fallbacks)

    def observe(kernel: Kernel, arguments: Sequence[Any]) -> None:
        symbols = tuple(arguments[len(arguments) - kernel.description.symbols :])
        if (kernel, symbols) not in section.rows:
            progress.activity = f"exporting and modelling {kernel.description.name}"
            times = {
                each: kernel.built(symbols, Target("sim", each)).profile(*arguments).microseconds for each in ARCHS
            }
            location = kernel.description.steps[-1].location
            section.rows[kernel, symbols] = Row(folder.export(kernel, symbols, arch), location, times)
        section.rows[kernel, symbols].launches += 1
        section.tokens = section.tokens or _tokens(kernel, symbols)

    try:
        for segment in segments:
            segment.observer = observe
        with Progress("running the graph") as progress:
            yield
    finally:
        for segment in segments:
            segment.observer = None
    folder.sections.append(section)
    folder.write_report()


def _tokens(kernel: Kernel, symbols: Sequence[int]) -> int:
    shapes = (step.results[0].shape for step in kernel.description.steps if step.op is aten.embedding.default)
    return next((math.prod(evaluate(repr(shape[:-1]), numbered(symbols))) for shape in shapes), 0)
