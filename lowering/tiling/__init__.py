"""`--lower-to-tiles`: from whole tensors to tiles, on as many blocks as there is work for."""

from xdsl.passes import ModulePass

from ptoc.lowering.tiling.tile_tensors import TileTensors

PASSES: tuple[type[ModulePass], ...] = (TileTensors,)
