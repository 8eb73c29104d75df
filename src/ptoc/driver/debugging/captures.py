"""Gets the result of each op from any target, by a run that stores them in extra arrays."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ptoc.dialects.elements import ElementType
from ptoc.driver.build import build
from ptoc.driver.debugging.watching import Array, Sites
from ptoc.driver.targets import Target
from ptoc.lowering.probes.sites import Site, Slots
from ptoc.lowering.probes.tiles import is_by_columns

Key: TypeAlias = tuple[int, tuple[int, ...]]
"""The number of a site, and its counters."""


def captured(
    sites: Sites, target: Target, arguments: Sequence[Any], blocks: int | None, shapes: Mapping[Key, tuple[int, ...]]
) -> dict[Key, Array]:
    """The results, on `target`, of the executions whose `shapes` are given, as far as they can be stored."""
    keys: dict[Site, list[Key]] = {}
    for key in shapes:
        keys.setdefault(sites.all[key[0]], []).append(key)
    slots, lengths = dict[Site, Slots](), dict[ElementType, int]()
    for site, own in keys.items():
        counts = tuple(max(values) + 1 for values in zip(*(counters for _, counters in own), strict=True))
        largest = tuple(map(max, zip(*(shapes[key] for key in own), strict=True)))
        if (element := sites.level.capture_of(site)) is not None and 0 not in largest:
            slots[site] = Slots(element, lengths.get(element, 0), counts, sites.level.capture_shape(site, largest))
            lengths[element] = slots[site].start + (math.prod(counts) + 1) * math.prod(slots[site].shape)

    module, ops, values = sites.copy()
    sites.level.add_captures(module, slots, lengths, ops, values)
    arrays = {element: np.zeros(length, element.numpy) for element, length in lengths.items()}
    build(module, target, sites.entry).run([*arguments, *arrays.values()], blocks)

    found: dict[Key, Array] = {}
    for site, (element, start, counts, shape) in slots.items():
        stored = arrays[element][start : start + math.prod((*counts, *shape))].reshape((*counts, *shape))
        for key in keys[site]:
            slot = stored[(*key[1], ...)]
            found[key] = (slot.T if is_by_columns(site) else slot)[(*map(slice, shapes[key]), ...)]
    return found
