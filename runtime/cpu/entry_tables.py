"""What the native entry knows of one remembered call."""

from ctypes import Structure, c_int64, c_void_p

MAX_FRAME_WORDS = 512
MAX_RANK = 8
MAX_NESTING = 8
"""Of tuples and lists that are compared by value."""


class View(Structure):
    """An array, as NumPy or DLPack describe it. Equal tags mean the same element type, device and writability."""

    _fields_ = [("data", c_int64), ("tag", c_int64), ("rank", c_int64), ("shape", c_void_p), ("strides", c_void_p)]


class ArrayTypes(Structure):
    """The types whose shapes go into the signature of a call, and the `exporter` of the second."""

    _fields_ = [("numpy", c_void_p), ("torch", c_void_p), ("exporter", c_void_p)]


class ArrayRow(Structure):
    """The argument at `position` must be like this. Its memory starts `offset` bytes past its first element."""

    _fields_ = [
        ("position", c_int64),
        ("type", c_void_p),
        ("exporter", c_void_p),
        ("tag", c_int64),
        ("rank", c_int64),
        ("shape", c_int64 * MAX_RANK),
        ("strides", c_int64 * MAX_RANK),
        ("alignment", c_int64),
        ("offset", c_int64),
        ("word", c_int64),
    ]


class GuardRow(Structure):
    """Reading from `holder`, or else from the argument at `position`, must give `expected`, or else must fail.

    `peek(peeked, key)`, if there is one, is a faster way to see that very object.
    """

    _fields_ = [
        ("read", c_int64),
        ("position", c_int64),
        ("holder", c_void_p),
        ("key", c_void_p),
        ("expected", c_void_p),
        ("peek", c_void_p),
        ("peeked", c_void_p),
    ]


class ScalarRow(Structure):
    """The argument at `position` goes to `word` of the frame. It must be a float, or an int from `low` to `high`."""

    _fields_ = [(name, c_int64) for name in ("position", "word", "is_float", "low", "high")]


class PairRow(Structure):
    """Two buffers of the frame must be apart, or lie `distance` bytes from each other as they did when checked."""

    _fields_ = [(name, c_int64) for name in ("first", "first_bytes", "second", "second_bytes", "distance")]


class WrittenTensorRow(Structure):
    """The argument at `position` is a torch tensor, whose version each call moves."""

    _fields_ = [("position", c_int64)]


class WorkspaceRow(Structure):
    _fields_ = [("word", c_int64), ("offset", c_int64)]


class Case(Structure):
    """Each table is an address and, under its name with `_count`, a number of rows."""

    _fields_ = [
        ("argument_count", c_int64),
        ("keywords", c_void_p),
        *(
            field
            for table in ("arrays", "scalars", "guards", "pairs", "written_tensors", "workspaces", "frame", "stages")
            for field in ((table, c_void_p), (f"{table}_count", c_int64))
        ),
        ("workspace_bytes", c_int64),
        ("is_brief", c_int64),
        ("blocks", c_int64),
        ("threads", c_int64),
        ("pool_launch", c_void_p),
        ("pool_state", c_void_p),
        ("fail", c_void_p),
        ("increment_version", c_void_p),
    ]
