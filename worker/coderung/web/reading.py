"""Picking a source's answers out of JSON. Webhooks and exports share this, and so their ids."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from msgspec import Raw

from coderung.errors import CoderungError, InputError
from coderung.stream.messages import NO_META, Codec, Description, id_text
from coderung.web.platforms import PLATFORMS
from coderung.web.sources import Source


class TooMuchError(CoderungError):
    """More rows, or more bytes of descriptions, than a Reading may take."""


@dataclass
class Reading:
    """What a source has found so far. A faulty answer is left out, and `problems` names its place."""

    name: str
    source: Source
    codec: Codec
    max_rows: float = math.inf
    max_bytes: float = math.inf

    messages: dict[str, bytes] = field(default_factory=dict, init=False)
    """Each description by its id, encoded for Kafka."""
    problems: list[str] = field(default_factory=list, init=False)
    submissions: int = field(default=0, init=False)
    unmatched: int = field(default=0, init=False)
    """Submissions that have none of the text fields. One that was left blank has them."""

    def __post_init__(self) -> None:
        self._platform = PLATFORMS[self.source.platform]
        self._rows = self._bytes = 0

    @property
    def sought(self) -> str:
        """Where the texts were looked for."""
        places = ", ".join(at for parts in self.source.text.values() for at in parts)
        return f"{places} in the rows at {self.source.rows}" if self.source.rows else places

    def records(self) -> list[tuple[bytes, bytes]]:
        """Keyed by id, so that an edited answer follows the earlier one in its partition."""
        return [(key.encode(), value) for key, value in self.messages.items()]

    def add(self, document: Any) -> None:
        """Read a webhook's body or an export."""
        if (at := self.source.submissions) and (document := _search(at, document)) is None:
            raise InputError(f"there are no submissions at {at}")
        for submission in self._platform.submissions(document, self.source.survey):
            self.submissions += 1
            try:
                self._add_submission(submission)
            except InputError as error:
                self.problems.append(f"submission {self.submissions}: {error}")

    def _add_submission(self, submission: Any) -> None:
        source = self.source
        rows = _search(source.rows, submission) if source.rows else [submission]
        rows = rows if isinstance(rows, list) else [rows]
        self._spend(rows=max(len(rows), 1))
        prefix = [self.name, _identifier(source.id or self._platform.id, submission)]
        shared = _fields(source.meta, submission)
        matched = False
        for number, row in enumerate(rows, 1):
            for question, places in source.text.items():
                try:
                    text = _text(places, row)
                    matched |= text is not None
                    if text:
                        key = "/".join(filter(None, [*prefix, self._row_id(number, row), question]))
                        self._keep(key, text, shared | _fields(source.row_meta, row))
                except InputError as error:
                    matched = True
                    place = f", row {number}" if source.rows else ""
                    self.problems.append(f"submission {self.submissions}{place}: {error}")
        self.unmatched += not (matched or self._has_null_text(rows))

    def _has_null_text(self, rows: list[Any]) -> bool:
        """Null is a question that was not asked, but JMESPath gives the same for a field that is absent."""
        with suppress(InputError, RecursionError):
            questions = self.source.text.values()
            return any(_text(places, row) is not None for row in _blanked(rows) for places in questions)
        return False

    def _row_id(self, number: int, row: Any) -> str:
        if self.source.row_id:
            return _identifier(self.source.row_id, row)
        return str(number) if self.source.rows else ""

    def _keep(self, key: str, text: str, meta: dict[str, Any]) -> None:
        try:
            value = self.codec.encode(
                Description(key, text, Raw(self.codec.encode(meta)) if meta else NO_META)
            )
        except (OverflowError, RecursionError):
            raise InputError("a field for meta is too large a number, or is nested too deeply") from None
        self._spend(size=len(value))
        self.codec.description(value, key.encode())  # the coding loop's own limits
        if self.messages.setdefault(key, value) != value:
            raise InputError(f"another answer has the id {key!r}")

    def _spend(self, rows: int = 0, size: int = 0) -> None:
        self._rows += rows
        self._bytes += size
        if self._rows > self.max_rows:
            raise TooMuchError(f"there are more than {self.max_rows:,} rows")
        # Every row repeats its submission's meta, so a small body can make a great deal.
        if self._bytes > self.max_bytes:
            raise TooMuchError(f"the descriptions come to more than {self.max_bytes:,} bytes")


def _search(at: str, value: Any) -> Any:
    try:
        return jmespath.search(at, value)
    except (JMESPathError, TypeError, ValueError):
        # The library's message would quote the value.
        raise InputError(f"{at} met a value of a type that it cannot take") from None


def _scalar(at: str, value: Any) -> str | float | None:
    found: str | float | list[Any] | dict[str, Any] | None = _search(at, value)
    if isinstance(found, list):
        raise InputError(f"{at} is a list, where one value is needed; repeated answers go in `rows`")
    if isinstance(found, bool | dict):
        raise InputError(f"{at} is neither a string nor a number")
    return found.strip() if isinstance(found, str) else found


def _identifier(at: str, value: Any) -> str:
    if (found := _scalar(at, value)) is None or found == "":
        raise InputError(f"there is no id at {at}")
    return id_text(found)


def _text(places: list[str], row: Any) -> str | None:
    """The texts at `places`, joined: empty if they were left blank, None if the row has no such fields."""
    found = [str(text) for at in places if (text := _scalar(at, row)) is not None]
    return " ".join(filter(None, found)) if found else None


def _blanked(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _blanked(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_blanked, value))
    return "" if value is None else value


def _fields(places: Mapping[str, str], value: Any) -> dict[str, Any]:
    return {name: _search(at, value) for name, at in places.items()}
