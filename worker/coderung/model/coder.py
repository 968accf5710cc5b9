"""The engine behind the library, the commands and the workers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xxhash

from coderung import limits
from coderung.errors import InputError, SchemeError
from coderung.model import features, paper
from coderung.model.counts import Counts
from coderung.model.explanation import Explanation, Feature, Level, Vote
from coderung.model.labels import Label, Labels
from coderung.model.parts import Parts, Paths
from coderung.model.ranking import rank
from coderung.model.reliability import reliability
from coderung.model.results import CODED, PARTIAL, REVIEW, UNKNOWN, Results
from coderung.model.scheme import Scheme
from coderung.model.scored import Matches, ScoredRows
from coderung.model.settings import Settings
from coderung.model.setup import Fit, Setup, signature
from coderung.model.tally import Tally

KEEP: Any = object()


class Coder:
    def __init__(self, setup: Setup | None = None) -> None:
        self.setup = setup or Setup.initial()
        self._parts = Parts(self.setup.settings)
        self.signature = signature(self.setup.settings, self._parts)
        self.scheme = self.setup.scheme or Scheme.of([])
        self._labels, self._counts, self._scored = Labels(), Counts(), ScoredRows()
        self._stamp = self.setup.to_bytes()

    def __len__(self) -> int:
        return len(self._labels)

    def labels(self) -> list[Label]:
        return list(self._labels)

    def sizes(self) -> dict[str, int]:
        return dict(self._labels.sizes)

    @property
    def rows(self) -> int:
        return self._counts.rows

    @property
    def fingerprint(self) -> str:
        return xxhash.xxh3_64_hexdigest(self._stamp + self._labels.digest.to_bytes(16))

    @property
    def due(self) -> bool:
        fit = self.setup.fit
        return len(self) > 0 and (not fit.fitted or abs(len(self) - fit.labels) > 0.1 * fit.labels)

    def count(self, labels: Sequence[Label]) -> Tally:
        found = features.extract(self._parts.tokenize([label.text for label in labels]))
        return Tally.of(found.keys, np.diff(found.starts), [label.code for label in labels])

    def tally(self) -> Tally:
        return self._counts.tally(self.scheme)

    def update(
        self, added: Sequence[Label], removed: Sequence[Label] = (), tally: Tally | None = None
    ) -> None:
        if tally is None:
            tally = self.count(added) - self.count(removed)
        if new := {label.code for label in added} - self.scheme.index.keys():
            if self.setup.scheme is not None:
                raise InputError(f'code "{min(new)}" is not in the scheme.')
            self._move(Scheme.of((code, None, "") for code in [*self.scheme.codes, *new]))
        classes = len(self._labels.sizes)
        self._labels.change(added, removed)
        self._counts.add(tally, self.scheme)
        if classes != len(self._labels.sizes):
            self._move(self.scheme)

    def _move(self, scheme: Scheme) -> None:
        self._counts.renumber(self.scheme, scheme)
        self.scheme, self._scored = scheme, ScoredRows()
        self._counts.slots["scored"] = 0

    def _check(self, scheme: Scheme | None) -> None:
        if scheme is not None and (lost := sorted(self._labels.sizes.keys() - scheme.index.keys())):
            raise SchemeError(f"the new scheme drops codes that have labels: {', '.join(lost)}.")

    def adopt(self, setup: Setup) -> None:
        self._check(setup.scheme)
        parts, old = Parts(setup.settings), self.signature
        self.setup, self._parts, self.signature = setup, parts, signature(setup.settings, parts)
        self._stamp = setup.to_bytes()
        self._move(setup.scheme or Scheme.of((code, None, "") for code in self._labels.sizes))
        if old != self.signature:
            self._counts = Counts()
            self._counts.add(self.count(self.labels()), self.scheme)

    def fitting(
        self, scheme: Scheme | None = KEEP, settings: Settings = KEEP, force: bool = True
    ) -> Callable[[], Setup]:
        scheme = self.setup.scheme if scheme is KEEP else scheme
        self._check(scheme)
        setup = Setup.initial(scheme, self.setup.settings if settings is KEEP else settings)
        fit = Fit(True, len(self), 0.5, 0.1)
        return lambda: replace(setup, fit=fit)

    def warm(self) -> None:
        pass

    def _score(self, texts: Sequence[str]) -> tuple[Results, Paths, Matches, features.Features]:
        settings = self.setup.settings
        found = features.extract(self._parts.tokenize(texts))
        slots, kind = self._counts.find(found.keys), features.kinds(found.keys)
        held = self._counts.slots[slots]
        stale = np.unique(
            slots[(held["scored"] == 0) & (self._counts.cells[held["start"], 0] > 0) & (kind <= 2)]
        )
        kept = reliability(
            self._counts.gather(stale), self._parts, settings.kept, len(self._labels.sizes), self.scheme.rank
        )
        self._counts.slots["scored"][stale] = self._scored.append(kept)
        matches = Matches(found.starts, kind, self._counts.slots["scored"][slots], self._scored)
        ranking = rank(paper.score(matches, len(self.scheme)), self.scheme, settings.candidates)
        best = ranking.candidates[:, 0]
        paths = Paths(
            ranking.path,
            ranking.path_probability,
            self.scheme.siblings[ranking.path],
            np.full(ranking.path.shape, 0.6),
            best,
        )
        node = np.asarray(self._parts.call("selector", len(texts), paths), np.int32)
        status = np.where(
            node >= 0,
            np.where(np.append(self.scheme.leaf, False)[node], CODED, PARTIAL),
            np.where(best >= 0, REVIEW, UNKNOWN),
        )
        confidence = np.maximum(
            (paths.probability * (paths.node == node[:, None])).max(axis=1),
            ranking.probability[:, 0] * (node == best),
        )
        text = np.repeat(np.arange(len(texts)), np.diff(found.starts))
        seen, words, unknown = (
            np.bincount(text[m], minlength=len(texts))
            for m in ((kind == 2) & (matches.row > 0), kind == 0, (kind == 0) & (matches.row == 0))
        )
        return (
            Results(
                self.scheme,
                self.fingerprint,
                status.astype(np.uint8),
                node,
                np.where(node >= 0, confidence.round(6), np.nan),
                ranking.candidates,
                ranking.probability.round(6),
                ranking.reliability.round(6),
                seen > 0,
                words.astype(np.int32),
                unknown.astype(np.int32),
            ),
            paths,
            matches,
            found,
        )

    def code(self, texts: Sequence[str]) -> Results:
        if max(map(len, texts), default=0) > limits.MAX_TEXT_CHARS:
            raise InputError(f"a text is longer than {limits.MAX_TEXT_CHARS:,} characters.")
        return self._score(texts)[0]

    def explain(self, text: str) -> Explanation:
        results, paths, matches, found = self._score([text])
        words, shown, levels = self._parts.tokenize([text])[0].split(), [], []
        for kind, at, span in zip(matches.kind.tolist(), matches.row, found.spans.tolist(), strict=True):
            start, size, total, width, measure = self._scored.rows[at].tolist()
            votes = [
                Vote(self.scheme.codes[k], n, n / total, r, r)
                for k, n, r in self._scored.cells[start : start + size].tolist()
            ]
            if kind <= 2:
                shown.append(
                    Feature(
                        features.KINDS[kind],
                        features.spell(kind, span, words),
                        total,
                        width,
                        measure,
                        sorted(votes, key=lambda v: -v.vote),
                    )
                )
        for at, node in enumerate(paths.node[0][paths.node[0] >= 0]):
            p, error, support = (float(a[0, at]) for a in (paths.probability, paths.error, paths.support))
            levels.append(
                Level(
                    at + 1,
                    self.scheme.codes[node],
                    self.scheme.titles[node],
                    p,
                    p / (levels[-1].probability if at else 1),
                    int(paths.children[0, at]),
                    error,
                    support,
                    error + support,
                    0.6,
                )
            )
        return Explanation(text, words, results[0], shown, levels)
