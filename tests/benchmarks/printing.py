"""What every benchmark prints, and the one core that it runs on."""

import os
import platform
import re
from contextlib import contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path


def table(title, headers, rows):
    """Print a Markdown table."""
    cells = [[str(cell) for cell in row] for row in [headers, *rows]]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = ("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)
    print(f"\n### {title}\n", *lines, sep="\n", flush=True)


def machine():
    """The hardware and versions, in one line."""
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    versions = [f"Python {platform.python_version()}"]
    for package in ("coderung", "numpy", "numba", "fasttext", "scikit-learn"):
        with suppress(PackageNotFoundError):
            versions.append(f"{package} {version(package)}")
    processor = named[1] if named else platform.machine()
    return f"{processor}, {os.cpu_count()} cores, {memory:.0f} GB; {', '.join(versions)}."


@contextmanager
def one_core():
    """Keep this process's threads, and whatever they start, on one core."""
    from threadpoolctl import threadpool_limits

    def pin(cores):
        for thread in Path("/proc/self/task").iterdir():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), cores)

    allowed = os.sched_getaffinity(0)
    pin({max(allowed)})
    try:
        with threadpool_limits(1):
            yield
    finally:
        pin(allowed)
