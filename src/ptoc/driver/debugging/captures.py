"""Gets the result of each op from any target, by a run that stores them in extra arrays."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ptoc.dialects.elements import ElementType
from ptoc.dialects.pto.program import Workspace, add_programs, programs_of
from ptoc.driver.build import build
from ptoc.driver.debugging.watching import Array, Sites
from ptoc.driver.targets import Target
from ptoc.errors import PtoError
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
    arrays = _run(module, sites.entry, target, arguments, blocks, lengths)

    found: dict[Key, Array] = {}
    for site, (element, start, counts, shape) in slots.items():
        stored = arrays[element][start : start + math.prod((*counts, *shape))].reshape((*counts, *shape))
        for key in keys[site]:
            slot = stored[(*key[1], ...)]
            found[key] = (slot.T if is_by_columns(site) else slot)[(*map(slice, shapes[key]), ...)]
    return found


def _run(
    module: ModuleOp,
    entry: str,
    target: Target,
    arguments: Sequence[Any],
    blocks: int | None,
    lengths: Mapping[ElementType, int],
) -> dict[ElementType, Array]:
    """The arrays of captures are the last arguments. In IR that tiling wrote, those are workspaces."""
    if (program := programs_of(module).get(entry)) is None:
        arrays = [np.zeros(length, element.numpy) for element, length in lengths.items()]
        build(module, target, entry).run([*arguments, *arrays], blocks)
        return dict(zip(lengths, arrays, strict=True))
    if target.name == "npu":
        raise PtoError("a device keeps its workspaces; compare the kernel that this IR was lowered from")
    added = (Workspace(element, length) for element, length in lengths.items())
    add_programs(module, [replace(program, workspaces=(*program.workspaces, *added))])
    flat = build(module, target, entry).run(arguments, blocks).arguments
    return dict(zip(lengths, flat[len(flat) - len(lengths) :], strict=True))
