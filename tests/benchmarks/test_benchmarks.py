"""The benchmarks' own arithmetic and data. Nothing here is timed."""

from collections import Counter

import pytest

from tests.benchmarks import accuracy
from tests.benchmarks.datasets import Dataset
from tests.benchmarks.generated import Survey
from tests.files.samples import write_csv


@pytest.fixture
def dataset(tmp_path):
    survey = Survey(20)
    write_csv(tmp_path / "scheme.csv", [("code", "parent", "title"), *survey.scheme.rows()])
    for seed, name in enumerate(("train.csv", "test.csv")):
        write_csv(tmp_path / name, [("text", "code"), *zip(*survey.sample(200, seed), strict=True)])
    return Dataset.read(tmp_path)


def test_generated_labels_are_long_tailed_with_a_growing_vocabulary():
    survey = Survey(1_000)
    texts, codes = survey.sample(40_000)
    assert survey.sample(50) == Survey(1_000).sample(50)
    assert survey.scheme.leaf.sum() == 1_000
    assert len(set(texts)) > 0.9 * len(texts)
    sizes = sorted(Counter(codes).values())
    assert sizes[-1] > 20 * sizes[len(sizes) // 2]
    quarter, whole = (Counter(" ".join(part).split()) for part in (texts[:10_000], texts))
    assert len(whole) > 1.5 * len(quarter)
    assert Counter(whole.values())[1] > len(whole) / 3


def test_timed_texts_mostly_do_not_repeat(dataset):
    assert len(set(dataset.fresh_texts(5_000))) > 4_900


def test_folds_hold_out_each_row_once_and_with_its_twins(dataset):
    folds = list(dataset.folds(4))
    assert sorted(text for _, held_out in folds for text in held_out.texts) == sorted(dataset.train.texts)
    assert not any(set(train.texts) & set(held_out.texts) for train, held_out in folds)


def test_every_contender_is_marked_as_evaluate_marks(dataset):
    model = accuracy.Model(dataset.scheme, preset="paper")
    model.learn(*dataset.train)
    found, figures = model.evaluate(*dataset.test), accuracy.of_coderung(dataset, "paper")
    expected = (found.candidates[0].right.share, found.candidates[4].within.share, found.calibration_error)
    assert (figures.first, figures.within, figures.calibration_error) == pytest.approx(expected)
