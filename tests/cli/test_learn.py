import datetime
import subprocess
import sys

import pytest

from coderung import Model
from coderung.files import model_file
from tests.cli.running import furnish, run
from tests.files.samples import LABELS, TABLE, delimited, write_csv, write_xlsx

LEARN = "learn labels.csv --scheme scheme.csv --model m"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    return furnish(tmp_path, monkeypatch)


def held():
    return {label.id: (label.text, label.code) for label in Model.load("m").labels}


def test_the_summary_tells_what_became_of_the_rows(folder):
    write_csv(folder / "labels.csv", [*TABLE, ("Whole Milk", "0111"), ("groceries", "01"), ("hat", "310.0")])
    said = run(LEARN)
    assert said.stderr == ""
    for line in (
        "The scheme has 7 codes in 2 levels (2 + 5).",
        'Took code "310.0" as "0310" in 1 row.',
        "Labels: 10 added, 0 replaced, 0 skipped.",
        "Ids given: labels.csv:1 to labels.csv:10.",
        "Texts with conflicting codes: 1.",
        "Codes without labels: 1 of 5 at the lowest level (0320).",
        f"Model: m holds 10 labels, with the fingerprint {Model.load('m').fingerprint}.",
    ):
        assert line in said.stdout.splitlines()


def test_learn_says_whether_the_target_can_be_met(folder):
    assert "The target accuracy of 95% cannot be met" in run(LEARN).stdout
    rows = [
        (f"{word} no {n}", code) for n in range(400) for word, code in (("milk", "0114"), ("hat", "0310"))
    ]
    write_csv(folder / "more.csv", [TABLE[0], *rows])
    assert "At 90% accuracy, expect to code" in run("learn more.csv target_accuracy=0.9 --model m").stdout


def test_a_code_may_come_with_its_title_as_a_drop_down_list_gives_it(folder):
    cells = ["0111 Bread", "0111 - bread", "0111: BREAD", "Bread (0111)", "0111"]
    write_csv(folder / "labels.csv", [TABLE[0], *(("rolls", cell) for cell in cells), ("tea", "0111 Dairy")])
    said = run(f"{LEARN} --skip-invalid").stdout
    assert list(held().values()) == [("rolls", "0111")] * 5
    assert "Took the code without its title in 4 rows." in said
    assert 'row 7: code "0111" is followed by something other than its title' in said


@pytest.mark.parametrize(("code", "missing"), [("0111", "NA"), ("dairy", "NA"), ("1", "None"), ("DE", "nan")])
def test_without_a_scheme_a_missing_value_is_not_learnt_as_a_code(folder, code, missing):
    write_csv(folder / "labels.csv", [TABLE[0], ("NA", code), ("tea", missing)])
    assert f'row 3: "{missing}" stands for a missing value' in run("learn labels.csv --model m", 1).stderr
    run("learn labels.csv --model m --skip-invalid")
    assert list(held().values()) == [("NA", code)]


def test_na_is_a_code_among_countries_or_in_a_scheme(folder):
    write_csv(folder / "labels.csv", [TABLE[0], ("Berlin", "DE"), ("Windhoek", "NA")])
    assert 'Took "NA" as a code in 1 row.' in run("learn labels.csv --model m").stdout
    assert held()["labels.csv:2"] == ("Windhoek", "NA")
    write_csv(folder / "labels.csv", [TABLE[0], ("refused", "NA")])
    write_csv(folder / "scheme.csv", [("code", "title"), ("1", "Farms"), ("NA", "No answer")])
    run("learn labels.csv --scheme scheme.csv --model other")
    assert Model.load("other").labels[0].code == "NA"


def test_learning_one_file_twice_changes_nothing(folder):
    run(LEARN)
    before = Model.load("m").fingerprint
    assert "0 added, 0 replaced, 0 skipped, 7 unchanged" in run(LEARN).stdout
    assert Model.load("m").fingerprint == before


def test_the_same_labels_give_the_same_model_however_they_arrive(folder):
    run(LEARN)
    write_xlsx(folder / "last.xlsx", Data=[TABLE[0], LABELS[-1], ("boots", "0320")])
    run("learn last.xlsx --model other")
    run("learn - --scheme scheme.csv --model other", stdin=delimited(TABLE[:-1], delimiter=";"))
    run("forget last.xlsx:2 --model other")
    assert Model.load("other").fingerprint == Model.load("m").fingerprint


def test_other_content_under_a_known_name_needs_replace_or_source(folder):
    run(LEARN)
    write_csv(folder / "labels.csv", [TABLE[0], ("boots", "0320"), LABELS[1]])
    assert "--replace if this is a corrected file, or --source NAME" in run(LEARN, 1).stderr
    assert len(held()) == 7
    run(f"{LEARN} --source june")
    assert len(held()) == 9
    assert "0 added, 1 replaced, 0 skipped, 1 unchanged, 5 removed" in run(f"{LEARN} --replace").stdout
    assert sorted(held()) == ["june:1", "june:2", "labels.csv:1", "labels.csv:2"]


def test_a_repeated_id_keeps_its_last_row_and_is_reported(folder):
    rows = [("Key", "text", "code"), ("1.0", "hat", "0320"), ("1.0", "hat", "0310"), ("", "milk", "0114")]
    write_csv(folder / "labels.csv", rows)
    assert "with the same id: 1." in run(f"{LEARN} --id-column key").stdout
    assert held() == {"1": ("hat", "0310"), "labels.csv:3": ("milk", "0114")}


def test_three_bad_rows_among_fifty_thousand_are_named_and_stop_everything(folder):
    rows = [TABLE[0], *[("milk", "0114")] * 50_000]
    rows[11], rows[20_000], rows[49_999] = ("SECRET", "9999"), ("", "0114"), ("SECRET " * 800, "0114")
    write_csv(folder / "labels.csv", rows)
    refusal = run(LEARN, 1).stderr
    assert refusal.splitlines()[1:] == [
        'labels.csv, row 12: code "9999" is not in the scheme.',
        "labels.csv, row 20001: the text is empty.",
        "labels.csv, row 50000: the text has 5,599 characters; the limit is 5,000.",
    ]
    assert not (folder / "m").exists()
    said = run(f"{LEARN} --skip-invalid").stdout
    assert "49,997 added, 0 replaced, 3 skipped" in said
    assert "row 20001" in said


def test_a_new_scheme_may_drop_only_codes_that_fall_out_of_use(folder):
    run(LEARN)
    write_csv(folder / "scheme.csv", [("code", "title"), ("X", "Everything")])
    write_csv(folder / "labels.csv", [TABLE[0], ("milk", "X")])
    assert "0111, 0114, 0117, 0310" in run(f"{LEARN} --source june", 1).stderr
    assert len(held()) == 7
    run(f"{LEARN} --replace")
    assert held() == {"labels.csv:1": ("milk", "X")}


def test_two_runs_on_one_file_lose_nothing(folder):
    def start(source):
        line = [sys.executable, "-m", "coderung", *LEARN.split(), "--source", source]
        return subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)

    with model_file.locked(folder / "m"):
        runs = [start("a"), start("b")]
        assert all(any("Waiting" in line for line in each.stderr) for each in runs)
    for each in runs:
        each.communicate()
    assert [each.returncode for each in runs] == [0, 0]
    assert len(held()) == 2 * len(LABELS)


def test_forget_erases_a_text_and_fails_on_an_id_that_is_not_there(folder):
    run(LEARN)
    said = run("forget labels.csv:4 labels.csv:99 --model m", 1)
    assert "Forgot 1 label." in said.stdout
    assert '"labels.csv:99"' in said.stderr
    assert b"rye" not in (folder / "m").read_bytes()
    assert "Forgot 6 labels." in run("forget --source labels.csv --model m").stdout


def test_a_preset_and_settings_are_stored_with_the_model():
    run(f"{LEARN} --preset paper tnorm=algebraic")
    shown = run("settings --model m").stdout.splitlines()
    assert {"scorer=paper", "selector=carlotto", "kept=5", "tnorm=algebraic"} <= set(shown)
    assert "tnorm.p=3.0" in run("settings tnorm=dombi tnorm.p=3 --model m").stdout
    run("learn labels.csv --model m")
    assert Model.load("m").settings["tnorm.p"] == 3
    run("settings --preset default --model m")
    assert Model.load("m").settings == Model().settings


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("learn labels.csv", 2, "--model"),
        ("learn labels.csv --model m --broker localhost:1", 2, "only one"),
        ("learn absent.csv --model m", 2, "absent.csv"),
        ("learn labels.csv kept --model m", 2, "KEY=VALUE"),
        ("learn labels.csv keep=3 --model m", 2, '"keep"'),
        ("learn labels.csv --preset best --model m", 2, "paper"),
        ("learn labels.csv --scheme-sheet 2 --model m", 2, "--scheme names"),
        ("learn labels.csv --encoding klingon --model m", 1, "not an encoding"),
        ("learn labels.csv --model labels.csv", 1, "not a coderung model"),
        ("learn labels.csv --model nowhere/m", 1, "no folder nowhere"),
        ("settings kept=3 --model m", 1, "no such model file"),
        ("forget --model m", 2, "ID"),
        ("lern", 2, "learn"),
    ],
)
def test_a_mistake_gets_a_message_and_an_exit_status_and_makes_no_model(folder, line, status, message):
    assert message in run(line, status).stderr
    assert not (folder / "m").exists()


def test_scheme_shows_the_tree_and_can_write_it_clean(folder):
    assert run("scheme scheme.csv").stdout.splitlines()[:2] == ["01  Food", "  0111  Bread"]
    assert run("scheme scheme.csv --depth 1").stdout == "01  Food\n03  Clothing\n"
    run("scheme scheme.csv -o clean.csv")
    assert (folder / "clean.csv").read_text() == (folder / "scheme.csv").read_text()


def test_help_imports_nothing_slow():
    script = "import sys, coderung.cli as c; c.main(['--help'], standalone_mode=False); print(*sys.modules)"
    said = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "learn" in said.split()
    assert not {"numpy", "polars", "pydantic", "faust", "aiohttp", "rich"} & set(said.split())


@pytest.mark.parametrize("scheme", ["", "--scheme scheme.csv"])
def test_a_code_that_became_a_date_is_a_bad_row(folder, scheme):
    day = datetime.date(2024, 1, 1)
    write_xlsx(folder / "dated.xlsx", Data=[TABLE[0], ("hat", "0310"), ("rye", day)])
    assert "row 3: the code has become a date" in run(f"learn dated.xlsx {scheme} --model m", 1).stderr
    notes = Model().learn(["hat", "rye"], ["0310", day], skip_invalid=True).notes
    assert notes[0].startswith("Skipped position 1: the code has become a date")


@pytest.mark.parametrize("key", ["1.23457E+17", "1,23457E+17", "1e+17"])
def test_ids_that_a_spreadsheet_rounded_do_not_replace_each_other(folder, key):
    run(LEARN)
    write_csv(folder / "long.csv", [("id", "text", "code"), (key, "hat", "0310"), (key, "rye", "0111")])
    assert "row 2: the id has lost its last digits" in run("learn long.csv --model m", 1).stderr
    assert len(held()) == 7
    assert run("evaluate long.csv --model m").stdout.startswith("2 rows")


def test_a_common_fault_does_not_hide_a_rare_one(folder):
    write_csv(folder / "labels.csv", [TABLE[0], *[("hat", "9999")] * 30, ("", "0310"), ("hat", "0310")])
    lines = [
        'labels.csv, row 2 and 29 more: code "9999" is not in the scheme.',
        "labels.csv, row 32: the text is empty.",
    ]
    assert run(LEARN, 1).stderr.splitlines()[1:] == lines
    assert f"Skipped {lines[1]}" in run(f"{LEARN} --skip-invalid").stdout


@pytest.mark.parametrize("flag", ["--code-column Text", "--text-column code", "--id-column code"])
def test_the_column_of_codes_serves_as_nothing_else(folder, flag):
    assert "holds the codes" in run(f"learn labels.csv {flag} --model m", 2).stderr
    assert not (folder / "m").exists()


def test_codes_in_a_column_called_id_are_not_ids_too(folder):
    write_csv(folder / "labels.csv", [("text", "ID"), *LABELS])
    run(f"{LEARN} --code-column id")
    assert sorted(held().values()) == sorted(LABELS)
