"""From scored classes to results: thresholds, the selector, and the status."""

import numpy as np

from coderung.model.arrays import Array
from coderung.model.batch import Batch
from coderung.model.fit import Fit
from coderung.model.parts import Paths
from coderung.model.ranking import Ranking, rank
from coderung.model.results import CODED, PARTIAL, REVIEW, UNKNOWN, Results
from coderung.model.scheme import Scheme
from coderung.model.scorer import Scored, Scorer

_DECIMALS = 6


def paths_of(scored: Scored, ranking: Ranking, scheme: Scheme, fit: Fit) -> Paths:
    """The walks down the tree, with the threshold that each of their nodes must meet."""
    walk = ranking.path
    table = np.array([[np.inf] * 2, [fit.unseen.inner, fit.unseen.leaf], [fit.seen.inner, fit.seen.leaf]])
    threshold = table[(scored.codable * (1 + scored.seen))[:, None], scheme.is_leaf[walk].view(np.uint8)]
    threshold[walk == scored.settled[:, None]] = 0
    threshold[walk < 0] = np.inf
    return Paths(walk, ranking.path_probability, scheme.siblings[walk], threshold, ranking.candidates[:, 0])


def decide(scorer: Scorer, batch: Batch, scored: Scored, model: str) -> tuple[Results, Paths]:
    scheme = scorer.counts.scheme
    ranking = rank(scored.scores, scheme, scorer.settings.candidates)
    paths = paths_of(scored, ranking, scheme, scorer.fit)
    node, confidence = _select(scorer, paths, ranking)
    status = np.where(
        node >= 0,
        PARTIAL + (CODED - PARTIAL) * scheme.is_leaf[node],
        np.where(paths.best >= 0, REVIEW, UNKNOWN),
    )
    starts = batch.words.starts
    unknown = np.searchsorted(np.flatnonzero(batch.word_counts == 0), starts)
    return Results(
        scheme,
        model,
        status.astype(np.uint8),
        node,
        confidence.round(_DECIMALS),
        ranking.candidates,
        ranking.probability.round(_DECIMALS),
        ranking.reliability.round(_DECIMALS),
        scored.seen,
        (starts[1:] - starts[:-1]).astype(np.int32),
        (unknown[1:] - unknown[:-1]).astype(np.int32),
    ), paths


def _select(scorer: Scorer, paths: Paths, ranking: Ranking) -> tuple[Array, Array]:
    """The selector's nodes, and their probabilities."""
    node = np.asarray(scorer.parts.call("selector", len(paths.best), paths))
    if node.ndim == 1 and node.dtype.kind == "i":
        offered = np.concatenate([paths.node, ranking.candidates], axis=1) == node[:, None]
        if (offered.any(axis=1) | (node == -1)).all():
            probability = np.concatenate([paths.probability, ranking.probability], axis=1)
            confidence = probability[np.arange(len(node)), offered.argmax(axis=1)]
            return node.astype(np.int32), np.where(node >= 0, confidence, np.nan)
    raise scorer.parts.fault("selector", "must give, for each text, a node of its walk, a candidate, or -1.")
