"""A base for our ops that makes `isinstance` cheap."""

from abc import ABCMeta

from xdsl.irdl import IRDLOperation


class _Nominal(ABCMeta):
    """Goes by inheritance alone.

    Before `ABCMeta` says that a class is no subclass, it asks every subclass whether it has registered that one.
    With hundreds of ops, that is a good part of a first call.
    """

    __instancecheck__ = type.__instancecheck__  # pyright: ignore[reportAssignmentType]
    __subclasscheck__ = type.__subclasscheck__  # pyright: ignore[reportAssignmentType]


class NominalOp(IRDLOperation, metaclass=_Nominal):
    """An op whose family has no virtual subclasses."""
