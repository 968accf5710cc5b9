"""Writing tables, batch by batch, in the format that the file's name asks for."""

import codecs
import datetime
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import polars as pl

from coderung.errors import InputError, SettingsError
from coderung.files.cells import cell_text
from coderung.files.output import STANDARD, replacing
from coderung.files.tables import as_text

Write = Callable[[pl.DataFrame], None]

SHEET_ROWS = 1_048_576
CELL_CHARS = 32_767


@contextmanager
def table_writer(
    path: Path | None, inputs: Iterable[Path] = (), for_spreadsheet: bool = False
) -> Iterator[Write]:
    """Give a function that appends a frame. The file appears at the end. No path is standard output.

    Excel needs a byte-order mark to read UTF-8, and other programs trip on one: `for_spreadsheet` decides.
    """
    if path is None or path == STANDARD:
        yield _delimited(sys.stdout.buffer, ",")
        sys.stdout.buffer.flush()
        return
    if path.suffix.lower() not in _FORMATS:
        raise SettingsError(f"{path}: the name of an output ends in one of {', '.join(_FORMATS)}.")
    with replacing(path, inputs) as draft, draft.open("wb") as file:
        if for_spreadsheet and path.suffix.lower() in (".csv", ".tsv"):
            file.write(codecs.BOM_UTF8)
        with _FORMATS[path.suffix.lower()](file, draft.parent) as write:
            yield write


def holds_objects(path: Path | None) -> bool:
    """Whether the format of `path` can hold a list or an object in a cell."""
    return path is not None and path.suffix.lower() == ".jsonl"


def _shielded(texts: pl.Series) -> pl.Series:
    """Put an apostrophe before what a spreadsheet would run as a formula. A negative number is none."""
    text = pl.first()
    formula = text.str.contains(r"^(\s*[-+=@]|[\t\r])") & ~text.str.contains(r"^-[0-9]+([.,][0-9]+)?$")
    shielded = pl.when(formula).then(pl.lit("'") + text).when(text != "").then(text)
    return texts.to_frame("text").select(shielded).to_series().alias("")


def _delimited(file: BinaryIO, separator: str) -> Write:
    started = False

    def write(frame: pl.DataFrame) -> None:
        nonlocal started
        if not started:
            header = pl.DataFrame([_shielded(pl.Series(frame.columns)).to_list()], orient="row")
            file.write(header.write_csv(separator=separator, include_header=False).encode())
            started = True
        cells = pl.DataFrame(
            [each.alias("") if each.dtype.is_numeric() else _shielded(as_text(each)) for each in frame]
        )
        file.write(cells.write_csv(separator=separator, include_header=False).encode())

    return write


@contextmanager
def _csv(file: BinaryIO, scratch: Path) -> Iterator[Write]:
    yield _delimited(file, ",")


@contextmanager
def _tsv(file: BinaryIO, scratch: Path) -> Iterator[Write]:
    yield _delimited(file, "\t")


@contextmanager
def _jsonl(file: BinaryIO, scratch: Path) -> Iterator[Write]:
    encoder = msgspec.json.Encoder(enc_hook=str)

    def write(frame: pl.DataFrame) -> None:
        file.write(encoder.encode_lines(frame.iter_rows(named=True)))

    yield write


@contextmanager
def _parquet(file: BinaryIO, scratch: Path) -> Iterator[Write]:
    # Polars cannot append to a Parquet file, so the batches wait on disk and are then streamed into one.
    parts: list[Path] = []

    def write(frame: pl.DataFrame) -> None:
        parts.append(scratch / f"part-{len(parts)}")
        loose = [
            as_text(each).replace("", None).alias(each.name) for each in frame if each.dtype == pl.Object
        ]
        frame.with_columns(loose).write_parquet(parts[-1], compression="lz4")

    yield write
    (pl.scan_parquet(parts, glob=False, hive_partitioning=False) if parts else pl.LazyFrame()).sink_parquet(
        file
    )


@contextmanager
def _xlsx(file: BinaryIO, scratch: Path) -> Iterator[Write]:
    import xlsxwriter

    book = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": scratch, "remove_timezone": True})
    book.use_zip64()
    sheet, done = book.add_worksheet("results"), 0
    # With the text format, a code keeps its zeros and a text stays one even when its cell is edited.
    text, bold = book.add_format({"num_format": "@"}), book.add_format({"num_format": "@", "bold": True})
    moments = {
        datetime.date: "yyyy-mm-dd",
        datetime.datetime: "yyyy-mm-dd hh:mm:ss",
        datetime.time: "hh:mm:ss",
    }
    dated = {kind: book.add_format({"num_format": form}) for kind, form in moments.items()}

    def put(row: int, column: int, value: Any) -> None:
        kind = type(value)
        if kind is bool:
            sheet.write_boolean(row, column, value)
        elif (kind is int and abs(value) < 10**15) or (kind is float and math.isfinite(value)):
            sheet.write_number(row, column, value)
        elif kind in dated:
            sheet.write_datetime(row, column, value, dated[kind])
        elif len(shown := cell_text(value)) > CELL_CHARS:
            raise InputError(
                f"Row {row + 1} has a cell longer than a workbook allows. Write .csv or .parquet."
            )
        elif shown.startswith("<r>") and shown.endswith(
            "</r>"
        ):  # XlsxWriter would take it for its own markup
            sheet.write_rich_string(row, column, shown[0], text, shown[1:], text)
        elif shown:
            sheet.write_string(row, column, shown, text)

    def write(frame: pl.DataFrame) -> None:
        nonlocal done
        if not done:
            for column, each in enumerate(frame):
                longest = max(map(len, [each.name, *as_text(each.head(200))]))
                sheet.set_column(column, column, min(longest + 2, 50))
                sheet.write_string(0, column, each.name, bold)
            sheet.freeze_panes(1, 0)
            done = 1
        if done + len(frame) > SHEET_ROWS:
            raise InputError(
                f"A worksheet holds {SHEET_ROWS:,} rows, and there are more. Write .csv or .parquet."
            )
        for row, values in enumerate(frame.iter_rows(), done):
            for column, value in enumerate(values):
                put(row, column, value)
        done += len(frame)

    try:
        yield write
    finally:
        book.close()


_FORMATS: dict[str, Callable[[BinaryIO, Path], AbstractContextManager[Write]]] = {
    ".csv": _csv,
    ".tsv": _tsv,
    ".xlsx": _xlsx,
    ".parquet": _parquet,
    ".jsonl": _jsonl,
}
