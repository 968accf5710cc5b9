import numpy as np
import pytest

from coderung.errors import InputError
from coderung.evaluation import confidence, evaluate
from coderung.evaluation.shares import Share
from tests.evaluation import shop


@pytest.fixture(scope="module")
def found():
    return shop.model().evaluate(shop.TEXTS, shop.CODES)


def counts(*shares):
    return [(share.count, share.total) for share in shares]


def test_candidates_are_counted_by_rank_over_all_rows(found):
    assert counts(*(rank.right for rank in found.candidates)) == [(3, 8), (1, 8), (0, 8), (0, 8), (0, 8)]
    assert [rank.within.count for rank in found.candidates] == [3, 4, 4, 4, 4]


def test_an_ancestor_of_the_true_code_is_right_and_a_descendant_is_not(found):
    figures = {name: counts(each.share, each.accuracy) for name, each in found.statuses.items()}
    assert figures == {
        "coded": [(5, 8), (3, 5)],
        "partial": [(1, 8), (1, 1)],
        "review": [(0, 8), (0, 0)],
        "unknown": [(2, 8), (0, 0)],
    }


def test_a_level_counts_only_rows_whose_true_code_is_that_deep(found):
    figures = [counts(each.first_candidate, each.reported, each.accuracy) for each in found.levels]
    assert figures == [[(6, 8), (6, 8), (6, 6)], [(2, 6), (3, 6), (2, 3)]]


def test_seen_and_unseen_texts_are_measured_apart(found):
    assert counts(found.seen.share, found.seen.candidates[0].right) == [(2, 8), (1, 2)]
    assert counts(found.unseen.share, found.unseen.statuses["coded"].accuracy) == [(6, 8), (2, 3)]


def test_confusions_name_the_true_code_and_the_first_candidate(found):
    pairs = [(each.code, each.taken_for, each.count) for each in found.confusions]
    assert pairs == [("1", "1.2", 1), ("1.2", "1.1", 1), ("2.2", "2.1", 1)]


def test_the_scarce_code_that_costs_most_rows_comes_first(found):
    assert [(each.code, each.labels) for each in found.few_labels[:2]] == [("2.2", 1), ("1", 0)]
    assert "1.1" not in [each.code for each in found.few_labels]


def test_without_a_scheme_a_code_never_learnt_is_a_miss():
    found = shop.model(scheme=None).evaluate(["milk", "milk", "zzz"], ["1.1", "new", "new"])
    shares = (found.candidates[-1].within, found.levels[0].first_candidate, found.statuses["coded"].accuracy)
    assert counts(*shares) == [(1, 3), (1, 3), (1, 2)]


def test_rows_without_any_candidate_leave_calibration_undefined():
    found = shop.model().evaluate(["zzz"], ["3"])
    assert (found.calibration_error, found.calibration, found.automation) == (None, [], [])


def test_no_rows_is_an_error():
    with pytest.raises(InputError, match="no labelled rows"):
        evaluate(shop.model().coder, [], [])


def test_calibration_error_weighs_each_bin_by_its_rows():
    bins = confidence.calibration(np.array([1.0, 0.9, 0.95, 0.25]), np.array([True, True, False, False]))
    assert confidence.calibration_error(bins) == pytest.approx(3 / 4 * (0.95 - 2 / 3) + 1 / 4 * 0.25)


def test_automation_never_splits_equal_probabilities():
    curve = confidence.automation(
        np.array([0.5, 0.9, 0.9, 0.7]), np.array([False, True, False, True]), rows=5
    )
    assert [(p.threshold, p.share, p.accuracy) for p in curve] == [
        (0.9, 0.4, 0.5),
        (0.7, 0.6, 2 / 3),
        (0.5, 0.8, 0.5),
    ]


@pytest.mark.parametrize(("count", "total"), [(0, 20), (1, 29), (81, 263), (7, 7)])
def test_an_interval_ends_where_the_count_is_196_standard_errors_away(count, total):
    share = Share.of(count, total)
    assert 0 <= share.low <= share.share <= share.high <= 1
    assert share.low < share.high
    for end in (share.low, share.high):
        assert (count / total - end) ** 2 == pytest.approx(1.96**2 * end * (1 - end) / total, rel=1e-3)
