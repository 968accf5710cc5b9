"""coderung beside the paper's method, fastText and a linear SVM, on folders of labelled data."""

import argparse
import time
from typing import NamedTuple

import numpy as np

from coderung import Model
from coderung.cli.options import assignments
from coderung.evaluation import confidence
from tests.benchmarks import peers
from tests.benchmarks.datasets import Dataset
from tests.benchmarks.printing import machine, one_core, table

CONTENDERS = ("coderung", "paper", "fasttext", "svm")
HINDSIGHT = 0.95
HEADERS = [
    "coder",
    "first",
    "within 5",
    "coded (right)",
    "partial (right)",
    "at 95% in hindsight",
    "calibration error",
    "learning, s",
    "texts/s",
]


class Figures(NamedTuple):
    first: float
    within: float
    hindsight: float
    seconds: float
    rate: float
    calibration_error: float | None = None
    coded: str = "-"
    partial: str = "-"

    def cells(self):
        first, within, hindsight = (f"{100 * share:.1f}" for share in self[:3])
        error = "-" if self.calibration_error is None else f"{self.calibration_error:.3f}"
        speed = (f"{self.seconds:.2f}", f"{self.rate:,.0f}")
        return [first, within, self.coded, self.partial, hindsight, error, *speed]


def marked(ranked, scores, codes):
    """First right, within five, the share codable in hindsight, and the calibration error, for any coder."""
    hits = np.array([list(row[:1]) == [code] for row, code in zip(ranked, codes, strict=True)])
    within = np.mean([code in row[:5] for row, code in zip(ranked, codes, strict=True)])
    answered = np.array([len(row) > 0 for row in ranked])
    best, right = np.array([row[0] for row in scores if len(row)], float), hits[answered]
    curve = confidence.automation(best, right, len(codes))
    hindsight = max((point.share for point in curve if point.accuracy >= HINDSIGHT), default=0)
    error = confidence.calibration_error(confidence.calibration(best.clip(0, 1), right))
    return hits.mean(), within, hindsight, error


def listed(results):
    """Each result's candidate codes, and their probabilities."""
    candidates = [result.candidates for result in results]
    return ([[getattr(c, field) for c in row] for row in candidates] for field in ("code", "probability"))


def timed(function, *arguments):
    started = time.perf_counter()
    return function(*arguments), time.perf_counter() - started


def of_coderung(dataset, preset=None, settings=None):
    # Compiled code and optional libraries are loaded before the clock starts.
    warm = Model(dataset.scheme, preset=preset, settings=settings)
    warm.learn(dataset.train.texts[:300], dataset.train.codes[:300])
    warm.code(dataset.train.texts[:300])

    model = Model(dataset.scheme, preset=preset, settings=settings)
    _, seconds = timed(model.learn, *dataset.train)
    results, coding = timed(model.code, dataset.test.texts)
    first, within, hindsight, error = marked(*listed(results), dataset.test.codes)
    statuses = model.evaluate(*dataset.test).statuses
    coded, partial = (
        f"{status.share.percent} ({status.accuracy.percent})".replace("%", "")
        for status in (statuses["coded"], statuses["partial"])
    )
    return Figures(first, within, hindsight, seconds, len(results) / coding, error, coded, partial)


def out_of_fold(dataset, folds):
    """The first candidate's accuracy and calibration error on far more rows than a small test file has."""
    results, codes = [], []
    for train, held_out in dataset.folds(folds):
        model = Model(dataset.scheme)
        model.learn(*train)
        results += model.code(held_out.texts)
        codes += held_out.codes
    first, _, _, error = marked(*listed(results), codes)
    return f"{len(codes):,}", f"{100 * first:.1f}", f"{error:.3f}"


def of_peer(dataset, name):
    peer = getattr(peers, name)(dataset)
    _, coding = timed(peer.raw, dataset.test.texts)
    first, within, hindsight, error = marked(*peer.predict(dataset.test.texts), dataset.test.codes)
    # An SVM's margins rank, but are not probabilities.
    error = None if name == "svm" else error
    return Figures(first, within, hindsight, peer.seconds, len(dataset.test.texts) / coding, error)


def compete(dataset, contenders, variants):
    found = {}
    for name in contenders:
        if name in ("fasttext", "svm"):
            found[name] = of_peer(dataset, name)
        else:
            found[name] = of_coderung(dataset, "paper" if name == "paper" else None)
    for variant in variants:
        found[variant] = of_coderung(dataset, settings=assignments(variant.split(",")))
    return found


def main(argv=None):
    parser = argparse.ArgumentParser("python -m tests.benchmarks.accuracy", description=__doc__)
    parser.add_argument("folders", nargs="+", metavar="FOLDER")
    parser.add_argument("--only", help=f"contenders, with commas between: {','.join(CONTENDERS)}")
    parser.add_argument(
        "--variant", action="append", default=[], metavar="KEY=VALUE,...", help="coderung with other settings"
    )
    parser.add_argument("--folds", type=int, metavar="N", help="also cross-validate coderung on train.csv")
    options = parser.parse_args(argv)
    contenders = CONTENDERS if options.only is None else [name for name in options.only.split(",") if name]
    if unknown := set(contenders) - set(CONTENDERS):
        parser.error(f"there is no contender {min(unknown)}. Choose from {', '.join(CONTENDERS)}")
    datasets, found = [Dataset.read(folder) for folder in options.folders], []
    print(f"\n## Accuracy\n\n{machine()} One core each. Shares are in percent.")
    for dataset in datasets:
        with one_core():
            found.append(compete(dataset, contenders, options.variant))
        title = f"{dataset.name}: {len(dataset.train.texts):,} labels, {len(dataset.test.texts):,} test rows"
        table(title, HEADERS, [[name, *figures.cells()] for name, figures in found[-1].items()])
    if options.folds:
        rows = [[dataset.name, *out_of_fold(dataset, options.folds)] for dataset in datasets]
        table(f"{options.folds} folds of train.csv", ["set", "rows", "first", "calibration error"], rows)
    if len(datasets) > 1:
        rows = []
        for name in found[0]:
            shares = 100 * np.array([each[name][:2] for each in found])
            rows.append(
                [name, *(f"{first:.1f} ({five:.1f})" for first, five in [*shares, shares.mean(axis=0)])]
            )
        table(
            "First candidate right (within five)", ["coder", *(each.name for each in datasets), "mean"], rows
        )


if __name__ == "__main__":
    main()
