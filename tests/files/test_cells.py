import pytest

from coderung.files.cells import match_codes, without_fractions


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("310", "0310"),
        ("310.0", "0310"),
        ("310,0", "0310"),
        ("０３１０", "0310"),
        ("5.1", "05.10"),
        ("a1", "A1"),
    ],
)
def test_a_code_is_mended_when_nothing_else_can_be_meant(written, meant):
    matches = match_codes([written], ["0310", "05.10", "A1", "31"])
    assert (matches.mended, matches.refused) == ({written: meant}, {})


@pytest.mark.parametrize(
    ("written", "known", "numeric"),
    [
        (["310"], ["00310", "0310"], False),
        (["310.0"], ["0310", "310"], False),
        (["310"], ["0310", "310"], True),
        (["310", "320"], ["0310", "310", "0320"], False),
        (["1.1"], ["01.1", "01.10"], False),
    ],
)
def test_a_code_with_two_meanings_is_refused_naming_both(written, known, numeric):
    assert (
        f'could be "{known[0]}" or "{known[1]}"' in match_codes(written, known, numeric).refused[written[0]]
    )


@pytest.mark.parametrize("written", [["310"], ["310", "0310"], ["310", "0310", "320"]])
def test_a_code_stands_as_written_where_the_column_has_kept_its_zeros(written):
    matches = match_codes(written, ["310", "0310", "0320"])
    assert "310" not in matches.mended | matches.refused


def test_a_code_that_only_resembles_another_gets_a_suggestion():
    matches = match_codes(["01.10", "111011"], ["01.1", "11-1011"])
    assert matches.mended == {}
    assert matches.refused["01.10"] == 'code "01.10" is not in the scheme. Did you mean "01.1"?'
    assert matches.refused["111011"].endswith('Did you mean "11-1011"?')


def test_fractions_go_only_from_a_column_of_whole_numbers():
    assert without_fractions(["1.0", "20.0", ""]) == {"1.0": "1", "20.0": "20"}
    assert without_fractions(["1.0", "1.1"]) == without_fractions(["01.0"]) == {}
