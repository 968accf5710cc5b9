"""The reliability score of Toko, Iijima and Sato-Ilic, for rows of counts."""

from typing import NamedTuple

import numpy as np

from coderung.model.arrays import Array, compiled
from coderung.model.counts import CountRows
from coderung.model.parts import Parts, Rows


class KeptRows(NamedTuple):
    """Rows cut to their K~ likeliest classes."""

    starts: Array
    total: Array
    """n_j"""
    width: Array
    """How many classes the row had before the cut."""
    measure: Array
    node: Array
    count: Array
    reliability: Array


def reliability(rows: CountRows, parts: Parts, kept: int, classes: int, rank: Array) -> KeptRows:
    """g(n_j) * T(p_jk, measure_j) for the kept classes of each row. No row may be empty."""
    total, p, chosen, starts, cells = _keep(*rows, kept, rank)
    sizes, measure, score = np.diff(starts), np.zeros(0), np.zeros(0)
    if len(total):
        measure = parts.unit("measure", len(total), Rows(p, chosen, rows.starts[:-1], classes))
        score = parts.unit("tnorm", len(cells), p[cells], np.repeat(measure, sizes))
        score *= np.repeat(parts.unit("weight", len(total), total), sizes)
    return KeptRows(starts, total, np.diff(rows.starts), measure, rows.node[cells], rows.count[cells], score)


@compiled
def _keep(
    starts: Array, node: Array, count: Array, most: int, rank: Array
) -> tuple[Array, Array, Array, Array, Array]:
    rows = len(starts) - 1
    total, p, chosen = np.zeros(rows), np.empty(len(node)), np.empty(len(node), np.bool_)
    kept_starts, cells, size = np.zeros(rows + 1, np.int64), np.empty(len(node) + 1, np.int64), 0
    order = np.empty(len(rank), np.int64)
    for row in range(rows):
        first, width, n, least = starts[row], starts[row + 1] - starts[row], 0, 0
        for i in range(width):
            n += count[first + i]
            order[i] = np.int64(count[first + i]) << 16 | 0xFFFF - rank[node[first + i]]
        if width > most:
            least = _nth_highest(order[:width], most)
        for i in range(width):
            p[first + i], chosen[first + i], cells[size] = count[first + i] / n, order[i] >= least, first + i
            size += order[i] >= least
        total[row], kept_starts[row + 1] = n, size
    return total, p, chosen, kept_starts, cells[:size]


@compiled
def _nth_highest(distinct: Array, n: int) -> int:
    """A bound that exactly `n` of the values reach. Counting is quicker here than sorting."""
    low, high = 0, distinct.max() + 1
    while True:
        middle, reach = (low + high) // 2, 0
        for i in range(len(distinct)):
            reach += distinct[i] >= middle
        if reach == n or middle == low:
            return int(middle)
        low, high = (middle, high) if reach > n else (low, middle)
