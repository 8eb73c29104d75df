"""The Python kernel language. Each name here is also one of `ptoc`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ptoc.frontend.conversion import from_torch
from ptoc.frontend.kernels import JitKernel, jit, op_wrapper
from ptoc.frontend.language import bits as _bits
from ptoc.frontend.language import constants as _constants
from ptoc.frontend.language import creation as _creation
from ptoc.frontend.language import debugging as _debugging
from ptoc.frontend.language import elementwise as _elementwise
from ptoc.frontend.language import indexing as _indexing
from ptoc.frontend.language import interleaving as _interleaving
from ptoc.frontend.language import lookups as _lookups
from ptoc.frontend.language import loops as _loops
from ptoc.frontend.language import options as _options
from ptoc.frontend.language import ordering as _ordering
from ptoc.frontend.language import padding as _padding
from ptoc.frontend.language import products as _products
from ptoc.frontend.language import quantisation as _quantisation
from ptoc.frontend.language import reductions as _reductions
from ptoc.frontend.language import scatters as _scatters
from ptoc.frontend.language import shapes as _shapes
from ptoc.frontend.language import subscripting as subscripting
from ptoc.frontend.language.bits import *  # noqa: F403
from ptoc.frontend.language.constants import *  # noqa: F403
from ptoc.frontend.language.creation import *  # noqa: F403
from ptoc.frontend.language.debugging import *  # noqa: F403
from ptoc.frontend.language.elementwise import *  # noqa: F403
from ptoc.frontend.language.indexing import *  # noqa: F403
from ptoc.frontend.language.interleaving import *  # noqa: F403
from ptoc.frontend.language.lookups import *  # noqa: F403
from ptoc.frontend.language.loops import *  # noqa: F403
from ptoc.frontend.language.missing import unknown_name as _unknown_name
from ptoc.frontend.language.options import *  # noqa: F403
from ptoc.frontend.language.ordering import *  # noqa: F403
from ptoc.frontend.language.padding import *  # noqa: F403
from ptoc.frontend.language.platform import platform
from ptoc.frontend.language.products import *  # noqa: F403
from ptoc.frontend.language.quantisation import *  # noqa: F403
from ptoc.frontend.language.reductions import *  # noqa: F403
from ptoc.frontend.language.scatters import *  # noqa: F403
from ptoc.frontend.language.shapes import *  # noqa: F403
from ptoc.frontend.language.symbolic import SymbolicScalar, SymInt
from ptoc.frontend.language.tensor import Tensor

if TYPE_CHECKING:
    from ptoc.frontend.language.output import print as print
    from ptoc.frontend.recording import function

tensor = Tensor
dynamic = symbolic_scalar = SymbolicScalar

__all__ = [
    "JitKernel",
    "SymInt",
    "SymbolicScalar",
    "Tensor",
    "dynamic",
    "from_torch",
    "function",
    "jit",
    "op_wrapper",
    "platform",
    "symbolic_scalar",
    "tensor",
]
__all__ += _bits.__all__
__all__ += _constants.__all__
__all__ += _creation.__all__
__all__ += _debugging.__all__
__all__ += _elementwise.__all__
__all__ += _indexing.__all__
__all__ += _interleaving.__all__
__all__ += _lookups.__all__
__all__ += _loops.__all__
__all__ += _options.__all__
__all__ += _ordering.__all__
__all__ += _padding.__all__
__all__ += _products.__all__
__all__ += _quantisation.__all__
__all__ += _reductions.__all__
__all__ += _scatters.__all__
__all__ += _shapes.__all__

if not TYPE_CHECKING:  # hidden, so that a type checker still reports misspelt names

    def __getattr__(name: str) -> Any:
        if name == "function":  # which few scripts use, so it loads then
            return import_module("ptoc.frontend.recording").function
        if name == "print":  # not in `__all__`, where a star import would let it hide Python's own
            return import_module("ptoc.frontend.language.output").print
        raise _unknown_name(name, __all__)
