"""The table of counts: for each feature, a row of (node, n_jk)."""

from typing import NamedTuple

import numpy as np

from coderung.model.arrays import Array, compiled, grown
from coderung.model.scheme import Scheme
from coderung.model.tally import CODE_BITS, Tally

# `start` is where a row's header (size, room) stands among the cells. `scored` is its place in the cache of
# scored rows, and 0 when it has changed since.
_SLOT = np.dtype([("key", np.uint64), ("start", np.uint32), ("scored", np.uint32)])


class CountRows(NamedTuple):
    """Copies of some rows, end to end, each in the order of its nodes."""

    starts: Array
    node: Array
    count: Array


class Counts:
    """A hash table of rows that takes any change in time proportional to that change."""

    def __init__(self) -> None:
        self.slots = np.zeros(1024, _SLOT)
        # Cell 0 is the header of the empty row that every vacant slot points to.
        self.cells = np.zeros((1024, 2), np.int32)
        self._used = 1
        self._taken = 0
        self.rows = 0

    def add(self, tally: Tally, scheme: Scheme) -> None:
        """Add counts, which may be negative, and mark their rows as changed."""
        arriving = np.count_nonzero(np.diff(tally.cells >> np.uint64(16))) + 1
        if self._taken + arriving > 0.75 * len(self.slots):
            self.slots = _rehash(self.slots, self.cells, np.zeros(int(2.2 * (self.rows + arriving)), _SLOT))
            self._taken = self.rows
        nodes = np.array([scheme.index[code] for code in tally.codes], np.int32)[tally.places()]
        keys, counts, done = tally.cells & ~CODE_BITS, tally.counts.copy(), 0
        while done < len(keys):
            self.cells = grown(self.cells, self._used + len(keys) - done + arriving + 2 * len(scheme) + 2)
            done, self._used, taken, rows = _add(
                self.slots, self.cells, self._used, keys, nodes, counts, done
            )
            self._taken, self.rows = self._taken + taken, self.rows + rows

    def find(self, keys: Array) -> Array:
        """Each feature's slot; for an unknown one, a vacant slot, whose row is empty."""
        return _find(self.slots, keys)

    def gather(self, slots: Array) -> CountRows:
        return CountRows(*_gather(self.cells, self.slots["start"][slots]))

    def tally(self, scheme: Scheme, slots: Array | None = None) -> Tally:
        """The counts in some distinct slots, or in all."""
        slots = np.flatnonzero(self.slots["key"]) if slots is None else slots
        rows = self.gather(slots)
        cells = (
            np.repeat(self.slots["key"][slots], np.diff(rows.starts))
            | scheme.rank.astype(np.uint64)[rows.node]
        )
        order = np.argsort(cells, kind="stable")
        return Tally(sorted(scheme.codes), cells[order], rows.count[order]).trimmed()

    def renumber(self, old: Scheme, new: Scheme) -> None:
        """Move every count to its code's node in another scheme."""
        _renumber(self.slots, self.cells, np.array([new.index.get(code, -1) for code in old.codes], np.int32))


@compiled
def _home(slots: Array, key: np.uint64) -> int:
    # Homes rise with keys, so a sorted tally sweeps the table once.
    return np.int64((key >> np.uint64(32)) * np.uint64(len(slots)) >> np.uint64(32))  # type: ignore[return-value]


@compiled
def _probe(slots: Array, key: np.uint64) -> int:
    slot = _home(slots, key)
    while slots[slot]["key"] != key and slots[slot]["key"] != 0:
        slot = slot + 1 if slot + 1 < len(slots) else 0
    return slot


@compiled
def _find(slots: Array, keys: Array) -> Array:
    found = np.empty(len(keys), np.int64)
    for at in range(len(keys)):
        found[at] = _probe(slots, keys[at])
    return found


@compiled
def _rehash(slots: Array, cells: Array, larger: Array) -> Array:
    for slot in range(len(slots)):
        if cells[slots[slot]["start"], 0]:
            larger[_probe(larger, slots[slot]["key"])] = slots[slot]
    return larger


@compiled
def _add(
    slots: Array, cells: Array, used: int, keys: Array, nodes: Array, counts: Array, at: int
) -> tuple[int, int, int, int]:
    """Add cells from `at` on, until they end or the room does."""
    taken = rows = 0
    while at < len(keys):
        end = at + 1
        while end < len(keys) and keys[end] == keys[at]:
            end += 1
        slot = slots[_probe(slots, keys[at])]
        start = np.int64(slot["start"])
        size = before = cells[start, 0]
        if size + end - at > cells[start, 1]:
            room = size + size // 2 + end - at
            if used + room + 1 > len(cells):
                break
            for i in range(1, size + 1):
                cells[used + i, 0], cells[used + i, 1] = cells[start + i, 0], cells[start + i, 1]
            taken += start == 0
            start, used = used, used + room + 1
            cells[start, 1], slot["key"], slot["start"] = room, keys[at], start
        for cell in range(at, end):
            low, high = start + 1, start + 1 + size
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if cells[middle, 0] < nodes[cell] else (low, middle)
            if low > start + size or cells[low, 0] != nodes[cell]:
                for i in range(start + size, low - 1, -1):
                    cells[i + 1, 0], cells[i + 1, 1] = cells[i, 0], cells[i, 1]
                cells[low, 0], cells[low, 1], size = nodes[cell], 0, size + 1
            cells[low, 1] += counts[cell]
            if cells[low, 1] == 0:
                for i in range(low, start + size):
                    cells[i, 0], cells[i, 1] = cells[i + 1, 0], cells[i + 1, 1]
                size -= 1
        cells[start, 0], slot["scored"], at = size, 0, end
        rows += int(size > 0) - int(before > 0)
    return at, used, taken, rows


@compiled
def _gather(cells: Array, headers: Array) -> tuple[Array, Array, Array]:
    starts = np.zeros(len(headers) + 1, np.int64)
    for row in range(len(headers)):
        starts[row + 1] = starts[row] + cells[headers[row], 0]
    node, count = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.int32)
    for row in range(len(headers)):
        for i in range(starts[row + 1] - starts[row]):
            cell = headers[row] + 1 + i
            node[starts[row] + i], count[starts[row] + i] = cells[cell, 0], cells[cell, 1]
    return starts, node, count


@compiled
def _renumber(slots: Array, cells: Array, moved: Array) -> None:
    for slot in range(len(slots)):
        first = slots[slot]["start"] + 1
        for cell in range(first, first + cells[first - 1, 0]):
            node, count, at = moved[cells[cell, 0]], cells[cell, 1], cell
            while at > first and cells[at - 1, 0] > node:
                cells[at, 0], cells[at, 1], at = cells[at - 1, 0], cells[at - 1, 1], at - 1
            cells[at, 0], cells[at, 1] = node, count
