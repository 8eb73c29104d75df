"""What a variable holds when no one value can stand for it."""

from typing import NoReturn

from ptoc.errors import Location, Note
from ptoc.frontend.tracing.positions import error


class Unusable:
    """Any use of it is an error that says why."""

    def __init__(self, reason: str, place: Location | None) -> None:
        self._reason, self._place = reason, place

    def refuse(self, *_: object) -> NoReturn:
        raise error(self._reason, Note("because of this", self._place))

    __getattr__ = __call__ = __bool__ = __iter__ = __len__ = __getitem__ = __setitem__ = __index__ = __float__ = refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = __neg__ = refuse
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = refuse
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return "<known only when the kernel runs>"
