"""The time and peak memory of a whole command."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
# A child inherits its parent's peak memory, so a small process of its own starts the command and measures it.
_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: list[str]


def python(*arguments):
    command = [sys.executable, "-S", "-c", _MEASURE, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    if done.returncode:
        raise RuntimeError(f"{arguments} failed:\n{done.stderr}")
    *output, figures = done.stdout.splitlines()
    return Run(*map(float, figures.split()), output)


def coderung(*arguments):
    return python("-m", "coderung", *arguments)
