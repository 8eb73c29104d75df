"""The `sim` target: scheduled tile IR on a model of a chip's cores, which finds races and estimates cycles."""

from ptoc.runtime.simulator.launch import Simulator
from ptoc.runtime.simulator.profile import Profile

__all__ = ["Profile", "Simulator"]
