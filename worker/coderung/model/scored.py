"""Rows with their scores, laid out for the scoring loops."""

from typing import NamedTuple

import numpy as np

from coderung.model.arrays import Array, grown
from coderung.model.reliability import KeptRows

ROW = np.dtype([("start", "i8"), ("size", "i4"), ("total", "i4"), ("width", "i4"), ("measure", "f4")])
CELL = np.dtype([("node", "i4"), ("count", "i4"), ("reliability", "f8")])


class ScoredRows:
    """A growing store of scored rows. Row 0 is the empty one."""

    def __init__(self) -> None:
        self.rows, self.cells = np.zeros(1, ROW), np.zeros(0, CELL)
        self.size, self.used = 1, 0

    def append(self, kept: KeptRows) -> Array:
        size, used = self.size + len(kept.total), self.used + len(kept.node)
        self.rows, self.cells = grown(self.rows, size), grown(self.cells, used)
        rows, cells = self.rows[self.size : size], self.cells[self.used : used]
        rows["start"], rows["size"] = kept.starts[:-1] + self.used, np.diff(kept.starts)
        rows["total"], rows["width"], rows["measure"] = kept.total, kept.width, kept.measure
        cells["node"], cells["count"], cells["reliability"] = kept.node, kept.count, kept.reliability
        places, self.size, self.used = np.arange(self.size, size), size, used
        return places


class Matches(NamedTuple):
    starts: Array
    kind: Array
    row: Array
    table: ScoredRows
