"""Decides where tiles live and what orders the pipes. `PREPARATION` runs before legalisation, and `PASSES` after it."""

from xdsl.passes import ModulePass

from ptoc.lowering.ascend.schedule.double_buffer import DoubleBuffer
from ptoc.lowering.ascend.schedule.hoist_constants import HoistConstants
from ptoc.lowering.ascend.schedule.plan_memory import PlanMemory
from ptoc.lowering.ascend.schedule.renew_tiles import RenewCarriedTiles
from ptoc.lowering.ascend.schedule.sink_tiles import SinkTiles
from ptoc.lowering.ascend.schedule.sync import InsertSync
from ptoc.lowering.calls import InlineTileCalls
from ptoc.lowering.cube import PrepareCube
from ptoc.lowering.mixed.groups import FormGroups

PREPARATION: tuple[type[ModulePass], ...] = (FormGroups, InlineTileCalls, PrepareCube, RenewCarriedTiles, SinkTiles)
PASSES: tuple[type[ModulePass], ...] = (DoubleBuffer, HoistConstants, PlanMemory, InsertSync)
