import json
import re

import pytest

from tests.cli.running import run
from tests.evaluation import shop


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shop.model().save("m")


def lines(printed):
    return [" ".join(line.split()) for line in printed.splitlines()]


def test_explain_shows_counts_scores_and_each_levels_merit():
    shown = lines(run("explain 'return fare' --model m").stdout)
    assert shown[0] == "partial: 2 Travel (confidence 1.000)"
    # tanh(2) * Hamacher(1/2, 1/2) = 0.964 * 0.25 / 0.925
    assert "word fare 2 2 0.500 2.1 1 0.500 0.261 0.261" in shown
    assert "Words never learnt: return" in shown
    assert [line for line in shown if re.match(r"1\* 2 Travel 1.0000 0.0000 0.3333 0.3333", line)]
    assert [line for line in shown if re.match(r"2 2.1 Bus 0.5000 0.5000 0.1667 0.6667", line)]


@pytest.mark.parametrize(
    ("text", "why"), [("''", "the text has no words"), ("zzz", "the model has no evidence for this text")]
)
def test_an_unknown_result_says_why(text, why):
    assert run(f"explain {text} --model m").stdout.startswith(f"unknown: {why}\n")


def test_a_title_is_neither_markup_nor_a_terminal_command():
    shop.model([(code, parent, "[/red] \x1b]0;x\x07") for code, parent, _ in shop.SCHEME]).save("m")
    printed = run("explain milk --model m").stdout
    assert printed.count("[/red]") == 4
    assert not {"\x1b", "\x07"} & set(printed)


def test_json_holds_the_result_that_coding_gives():
    why = json.loads(run("explain 'oat milk \udcff' --model m --json").stdout)
    assert (why["words"], why["result"]["code"]) == (["oat", "milk"], "1.1")
    assert [level["code"] for level in why["levels"]] == ["1", "1.1"]
