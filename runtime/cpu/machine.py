"""LLVM, through llvmlite: compiling IR for a processor, and linking the result into this process."""

# llvmlite has no type annotations.
# pyright: basic

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from llvmlite import binding


@dataclass(frozen=True)
class Machine:
    """A processor as LLVM names it. With only a triple, it is the baseline of that architecture."""

    triple: str
    cpu: str = ""
    features: str = ""

    @staticmethod
    @cache
    def host() -> "Machine":
        try:
            features = binding.get_host_cpu_features().flatten()
        except RuntimeError:  # LLVM cannot list them on every system
            features = ""
        return Machine(binding.get_process_triple(), binding.get_host_cpu_name(), features)

    @property
    def key(self) -> str:
        """Everything besides the IR that an object file depends on."""
        return f"LLVM {binding.llvm_version_info} {self.triple} {self.cpu} {self.features}"

    def compile(self, text: str) -> bytes:
        """An object file. No IR pass runs: the emitter has vectorised already, and they gain nothing after that."""
        with binding.create_context() as context, binding.parse_assembly(text, context) as module:
            target = _target_machine(self)
            module.triple, module.data_layout = self.triple, str(target.target_data)
            module.verify()
            return target.emit_object(module)


class Library:
    """An object file that is linked into this process, until the library is collected."""

    _names = itertools.count()

    def __init__(self, code: bytes, imports: Mapping[str, int] | None = None):
        """`imports` gives the addresses of symbols that the process does not export."""
        self._name = f"ptoc{next(self._names)}"
        builder = binding.JITLibraryBuilder().add_object_img(code).add_current_process()
        for symbol, address in (imports or {}).items():
            builder.import_symbol(symbol, address)
        self._trackers = [builder.link(_jit(), self._name)]

    def address(self, symbol: str) -> int:
        self._trackers.append(_jit().lookup(self._name, symbol))
        return self._trackers[-1][symbol]


@cache
def _target_machine(machine: Machine):
    if machine.triple == Machine.host().triple:
        _initialize_host()
    else:
        binding.initialize_all_targets()
        binding.initialize_all_asmprinters()
    target = binding.Target.from_triple(machine.triple)
    return target.create_target_machine(machine.cpu, machine.features, opt=2, reloc="pic", codemodel="small")


@cache
def _jit():
    _initialize_host()
    return binding.create_lljit_compiler(use_jit_link=True, suppress_errors=True)


def _initialize_host() -> None:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
