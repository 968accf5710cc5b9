"""docs/plugin-tutorial.md, followed from an empty folder."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.plugins.installing import EXAMPLE
from tests.stream.workers import Workers

PAGE = (Path(__file__).parents[2] / "docs" / "plugin-tutorial.md").read_text(encoding="utf-8")
FILES = dict(re.findall(r"Save this as `(\S+)`[^`]*```\w+\n(.*?)```", PAGE, re.DOTALL))
INSTALL, SERVE, *USE = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)


def test_the_tutorial_builds_the_example_plugin():
    for name in ("pyproject.toml", "coderung_yager.py"):
        assert FILES[name] == (EXAMPLE / name).read_text(encoding="utf-8")


def test_the_tutorial_puts_a_tnorm_in_a_running_worker(tmp_path, broker, name):
    folder, site = tmp_path / "plugin", str(tmp_path / "site")
    folder.mkdir()
    for file, content in FILES.items():
        (folder / file).write_text(content, encoding="utf-8")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = {"PATH": path, "PYTHONPATH": site, "CODERUNG_NAME": name}

    def shell(script):
        command = ["sh", "-ec", script.replace("127.0.0.1:9092", broker)]
        done = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    # pip installs beside the environment that runs the tests, not into it.
    beside = INSTALL.replace("pip install", f"pip install --no-deps --target {shlex.quote(site)}")
    assert "ok       tnorm yager p=3.0" in shell(beside)
    assert "1 passed" in shell("python -m pytest -q test_yager.py")
    assert SERVE == "coderung serve\n"
    with Workers(broker, name, tmp_path) as workers:
        workers.start(env={"PYTHONPATH": site}).wait_started()
        printed = shell("".join(USE))

    before, after = (json.loads((folder / f"{when}.jsonl").read_text()) for when in ("before", "after"))
    scores = [
        {each["code"]: each["reliability"] for each in row["candidates"]}["dairy"] for row in (before, after)
    ]
    assert "rises from {:.3f} to {:.3f}".format(*scores) in PAGE
    assert re.search(rf"word +milk +3 +2 +0.556 +dairy +2 +0.667 +{scores[1]:.3f}", printed)
