"""The limit on a tile address that is only known at run time. A chip checks nothing, so emitted source has to."""

from xdsl.dialects.builtin import IntegerAttr
from xdsl.utils.hints import isa

from ptoc.dialects.pto import AllocTileOp, tile_of
from ptoc.dialects.pto.analysis.places import ENDS_BY


def highest_address(tile: AllocTileOp) -> int | None:
    """Where the tile would just touch those that the compiler placed. None if it is known to stay clear of them."""
    if not isa(ceiling := tile.attributes.get(ENDS_BY), IntegerAttr):
        return None
    return ceiling.value.data - tile_of(tile.result).bytes
