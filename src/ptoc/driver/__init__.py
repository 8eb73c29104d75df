"""Picks a target, lowers a module for it, and hands the result to the runtime."""

from ptoc.driver.build import build
from ptoc.driver.kernel import Kernel, Run
from ptoc.driver.sources import compile, emit, export
from ptoc.driver.targets import TARGETS, Target, choose_target

__all__ = ["TARGETS", "Kernel", "Run", "Target", "build", "choose_target", "compile", "emit", "export"]
