"""How large a kernel's tiles may be."""

from dataclasses import dataclass
from typing import Final

from ptoc.dialects.pto.hardware import REPEAT_BYTES

LANES: Final = REPEAT_BYTES // 4
"""Columns are cut in multiples of this, a chip's vector of f32."""


@dataclass(frozen=True)
class Capacity:
    """A tile of r rows and c columns fits if `per_element * r * c + per_column * c + per_row * r <= room`."""

    room: float
    per_element: float = 1
    per_column: float = 0
    per_row: float = 0
    column_unit: int = 1
    most_rows: int = 1 << 30

    def widest(self, rows: int) -> int:
        columns = (self.room - self.per_row * rows) / max(self.per_element * rows + self.per_column, 1)
        unit = LANES if columns >= LANES else 8
        return max(int(columns // unit), 1) * unit

    def tallest(self, columns: int) -> int:
        columns = -(-columns // self.column_unit) * self.column_unit
        rows = (self.room - self.per_column * columns) / max(self.per_element * columns + self.per_row, 1)
        return min(max(int(rows), 1), self.most_rows)
