"""What a compiler needs to use ptoc as its back end. It loads neither LLVM nor the Python front end."""

from ptoc.dialects.elements import ElementType
from ptoc.dialects.loading import register_dialects
from ptoc.dialects.parsing import new_context, parse, read
from ptoc.dialects.printing import to_text
from ptoc.dialects.pto import Arch, PtrType
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.verification import verify
from ptoc.driver.upstream import from_upstream, to_upstream
from ptoc.lowering.pipelines import Stage, emit, lower, stage_of

__all__ = [
    "Arch",
    "ElementType",
    "PtrType",
    "Stage",
    "TileBuilder",
    "emit",
    "from_upstream",
    "lower",
    "new_context",
    "parse",
    "read",
    "register_dialects",
    "stage_of",
    "to_text",
    "to_upstream",
    "verify",
]
