"""Running commands in this process, in a folder that holds a few labels and their scheme."""

import shlex

from click.testing import CliRunner

from coderung.cli import main
from tests.files.samples import SCHEME, TABLE, write_csv


def run(line, status=0, stdin=None):
    result = CliRunner().invoke(main, shlex.split(line), input=stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def furnish(folder, monkeypatch):
    monkeypatch.chdir(folder)
    write_csv(folder / "labels.csv", TABLE)
    write_csv(folder / "scheme.csv", [("code", "parent", "title"), *SCHEME])
    return folder
