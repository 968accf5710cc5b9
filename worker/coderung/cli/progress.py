"""Progress, shown on a terminal and nowhere else."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(doing: str, total: int | None = None, shown: bool = True) -> Iterator[Callable[[int], None]]:
    """Show a line on standard error until the block ends. Gives a function that counts rows as done."""
    if not (shown and sys.stderr.isatty()):
        yield lambda rows: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    words = (TextColumn(field, markup=False) for field in ("{task.description}", "{task.fields[rows]}"))
    columns = SpinnerColumn(), next(words), BarColumn(), next(words), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task, done = bar.add_task(doing, total=total, rows=""), 0

        def advance(rows: int) -> None:
            nonlocal done
            done += rows
            bar.update(
                task, completed=done, rows=f"{done:,} of {total:,} rows" if total else f"{done:,} rows"
            )

        yield advance
