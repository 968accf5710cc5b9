"""Tables for people to read on a terminal."""

import re
from collections.abc import Iterable, Sequence

import click

_PIPE_WIDTH = 160
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def printable(text: str) -> str:
    """The text on one line, with nothing that a terminal would obey."""
    return _CONTROLS.sub(" ", text)


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], title: str = "", right: Iterable[int] = ()
) -> None:
    """Print a table. `right` gives the columns of figures, which are aligned right and never wrapped."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table, figures = (
        Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1)),
        set(right),
    )
    for at, header in enumerate(headers):
        numeric = at in figures
        table.add_column(
            Text(header), justify="right" if numeric else "left", no_wrap=numeric, overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    if title:
        click.secho(f"\n{title}", bold=True)
    console = Console()
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    console.print(table)
