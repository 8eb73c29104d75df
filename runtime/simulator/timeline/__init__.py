"""Draws when each op ran, and what each pipe waited for."""

from ptoc.runtime.simulator.timeline.bars import Bar
from ptoc.runtime.simulator.timeline.perfetto import to_perfetto
from ptoc.runtime.simulator.timeline.svg import to_svg

__all__ = ["Bar", "to_perfetto", "to_svg"]
