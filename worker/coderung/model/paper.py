"""The published scorer: each class gets its highest reliability over the text's features."""

import numpy as np

from coderung.model.arrays import Array, compiled
from coderung.model.ranking import Scores
from coderung.model.scored import Matches


def score(matches: Matches, nodes: int) -> Scores:
    return Scores(*_highest(matches.starts, matches.row, matches.table.rows, matches.table.cells, nodes))


@compiled
def _highest(
    starts: Array, row_of: Array, rows: Array, cells: Array, nodes: int
) -> tuple[Array, Array, Array, Array, Array]:
    texts, room, size = len(starts) - 1, 0, 0
    for row in row_of:
        room += rows[row]["size"]
    found, total = np.zeros(texts + 1, np.int64), np.ones(texts)
    node, score, place = np.empty(room, np.int32), np.empty(room), np.full(nodes, -1, np.int64)
    for text in range(texts):
        for feature in range(starts[text], starts[text + 1]):
            row = rows[row_of[feature]]
            for at in range(row["start"], row["start"] + row["size"]):
                cell = cells[at]
                if place[cell["node"]] < found[text]:
                    place[cell["node"]], node[size], score[size], size = size, cell["node"], 0, size + 1
                score[place[cell["node"]]] = max(score[place[cell["node"]]], cell["reliability"])
        found[text + 1], total[text] = size, score[found[text] : size].sum() or 1.0
    return found, total, node[:size], score[:size], score[:size]
