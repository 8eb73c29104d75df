"""Runs IR text on both models of the chip: the simulator, and the emitted Ascend C on the host model."""

import numpy as np
import pytest
from xdsl.context import Context
from xdsl.dialects.builtin import UnitAttr

from ptoc.dialects.parsing import parse
from ptoc.dialects.pto import PORTABLE, Arch, set_arch
from ptoc.dialects.pto.rules import check_ptoas_rules
from ptoc.dialects.verification import verify
from ptoc.driver.entries import choose_entry, interface_of, keep_only
from ptoc.driver.kernel import Kernel
from ptoc.driver.targets import Target
from ptoc.lowering.mixed.groups import FormGroups
from ptoc.lowering.pipelines import emit, lower
from ptoc.runtime.simulator import Simulator
from support.host_model.runner import load

ARCHS = ("a3", "a5")
on_both_archs = pytest.mark.parametrize("arch", ARCHS)


def scheduled(text, arch, entry=None, *, is_portable=False):
    """The module after --schedule, which has to verify and to obey PTOAS's rules, and the name of its entry."""
    module = parse(text, "kernel.pto")
    entry = choose_entry(module, entry)
    keep_only(module, entry)
    if is_portable:  # a portable module has its mixed kernels in their normal form
        set_arch(module, Arch(arch))
        FormGroups().apply(Context(), module)
        module.attributes[PORTABLE] = UnitAttr()
    lower(module, "scheduled", arch)
    verify(module)
    check_ptoas_rules(module)
    return module, entry


def simulated(module, entry, arch, *, strict=False):
    return Kernel(interface_of(module, entry), Target("sim", Arch(arch)), Simulator(module, strict))


def on_host_model(modules, arch):
    """A kernel for each scheduled module and entry. The modules are used up, and built as one translation unit."""
    interfaces = [interface_of(module, entry) for module, entry in modules]
    libraries = load([emit(module, "ascendc") for module, _ in modules], arch)
    target = Target("sim", Arch(arch))
    return [Kernel(interface, target, _Executor(each)) for interface, each in zip(interfaces, libraries, strict=True)]


def on_both_models(texts, arch):
    """For each text, its kernel on the simulator and its kernel on the host model, from one schedule."""
    modules = [scheduled(text, arch) for text in texts]
    simulators = [simulated(module.clone(), entry, arch) for module, entry in modules]
    return list(zip(simulators, on_host_model(modules, arch), strict=True))


class _Executor:
    def __init__(self, library):
        self._library = library

    def run(self, functions, arguments, blocks):
        values = [x if isinstance(x, np.ndarray | float) else int(x) for x in arguments]
        for function in functions:
            self._library.launch(function, values, blocks)

    def suitable_blocks(self, arguments, at_most):
        return min(at_most, 3)


def portable(text):
    """The same module, free of PTOAS's rules on types and forms."""
    return text.replace("module attributes {", "module attributes {pto.portable, ", 1)
