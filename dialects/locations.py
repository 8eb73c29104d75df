"""Source positions on ops, and errors that point at them."""

from xdsl.dialects.builtin import FileLineColLoc, IntAttr, LocationAttr, StringAttr, UnknownLoc
from xdsl.ir import Operation

from ptoc.errors import Location, Note, PtoError


def to_attribute(location: Location | None) -> LocationAttr:
    if location is None:
        return UnknownLoc()
    return FileLineColLoc(StringAttr(location.file), IntAttr(location.line), IntAttr(location.column))


def location_of(op: Operation) -> Location | None:
    """Where `op` came from or, failing that, the nearest op around it."""
    current: Operation | None = op
    while current is not None:
        if isinstance(position := current.location, FileLineColLoc):
            return Location(position.filename.data, position.line.data, position.column.data)
        current = current.parent_op()
    return None


def error_at(op: Operation, message: str, *notes: Note) -> PtoError:
    return PtoError(message, location_of(op), notes)
