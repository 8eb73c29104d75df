"""Compiles one module of tile IR for the CPU, the interpreter, and both models of both chips."""

from functools import cache

import pytest

import ptoc
from support.chips import ARCHS, on_host_model, scheduled, simulated

PLACES = ("cpu", "interp", *(f"{model}-{arch}" for model in ("sim", "host") for arch in ARCHS))
everywhere = pytest.mark.parametrize("place", PLACES)


class Kernels:
    """The kernels of some named modules. The host model builds them all at once, from the simulator's schedules."""

    def __init__(self, modules):
        self._modules = modules
        self._scheduled = cache(lambda name, arch: scheduled(str(modules[name]), arch))
        self._hosted = cache(self._on_host_model)

    def at(self, place, name):
        model, _, arch = place.partition("-")
        if model == "sim":
            module, entry = self._scheduled(name, arch)
            return simulated(module.clone(), entry, arch, strict=True)
        return self._hosted(arch)[name] if arch else ptoc.compile(self._modules[name].clone(), place)

    def _on_host_model(self, arch):
        pairs = (self._scheduled(name, arch) for name in self._modules)
        kernels = on_host_model([(module.clone(), entry) for module, entry in pairs], arch)
        return dict(zip(self._modules, kernels, strict=True))
