"""A source: where a survey platform's JSON keeps the ids, the open answers and the fields for `meta`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple, Self

import jmespath
from jmespath.exceptions import JMESPathError
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr, model_validator

from coderung import limits
from coderung.errors import InputError
from coderung.web.platforms import PLATFORMS


def _expression(text: str) -> str:
    try:
        jmespath.compile(text)
    except JMESPathError:
        raise ValueError(
            f"{text!r} is not JMESPath. A name with / - or a space needs inner quotes: '\"group/question\"'"
        ) from None
    return text


Expression = Annotated[str, AfterValidator(_expression)]
Expressions = Expression | Annotated[list[Expression], Field(min_length=1)]
Token = Annotated[SecretStr, Field(min_length=1)]


class Source(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    platform: Literal["json", "kobo", "limesurvey"] = "json"
    token: Token | None = None
    survey: int | None = None
    submissions: Expression | None = None
    id: Expression | None = None
    rows: Expression | None = None
    row_id: Expression | None = None
    text: Expressions | Annotated[dict[str, Expressions], Field(min_length=1)]
    meta: dict[str, Expression] = {}
    row_meta: dict[str, Expression] = {}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        # The plugin's default URL gets every survey, and each survey numbers its responses from 1.
        if (self.platform == "limesurvey") != (self.survey is not None):
            raise ValueError('platform = "limesurvey" and survey (its number) go together')
        if self.rows is None and (self.row_id or self.row_meta):
            raise ValueError("row_id and row_meta need rows")
        if both := sorted(self.meta.keys() & self.row_meta.keys()):
            raise ValueError(f"{both[0]} is in both meta and row_meta")
        return self


class Answer(NamedTuple):
    id: str
    text: str
    meta: dict[str, Any] | None


@dataclass
class Reading:
    """What a source found in some JSON. `problems` name places, and quote no answer."""

    submissions: int = 0
    unmatched: int = 0
    answers: list[Answer] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


class Reader:
    """Picks a source's answers out of webhook bodies and exports alike, so that both give the same ids."""

    def __init__(self, name: str, source: Source) -> None:
        self.name, self.source = name, source
        self.platform = PLATFORMS[source.platform]
        self._id = source.id or self.platform.id
        questions = source.text if isinstance(source.text, dict) else {"": source.text}
        self._questions = {key: [at] if isinstance(at, str) else at for key, at in questions.items()}

    @property
    def no_match(self) -> str:
        """Says what was looked for in vain."""
        places = ", ".join(at for parts in self._questions.values() for at in parts)
        within = f" in the rows at {self.source.rows}" if self.source.rows else ""
        return f'source "{self.name}" found nothing at {places}{within}'

    def read(self, *documents: Any) -> Reading:
        """A faulty answer is left out and reported; the others are kept."""
        reading = Reading()
        texts: dict[str, str] = {}
        for document in documents:
            for submission in self._submissions(document):
                reading.submissions += 1
                try:
                    self._read_submission(submission, reading, texts)
                except InputError as error:
                    reading.problems.append(f"submission {reading.submissions}: {error}")
        return reading

    def _submissions(self, document: Any) -> list[Any]:
        if self.source.submissions:
            document = _search(self.source.submissions, document)
            if document is None:
                raise InputError(f'source "{self.name}" found no submissions at {self.source.submissions}')
        return self.platform.submissions(document, self.source.survey)

    def _read_submission(self, submission: Any, reading: Reading, texts: dict[str, str]) -> None:
        prefix = f"{self.name}/{_identifier(self._id, submission)}"
        shared = _fields(self.source.meta, submission)
        matched = False
        for number, row in enumerate(self._rows(submission), 1):
            for question, places in self._questions.items():
                try:
                    text = _text(places, row)
                    matched |= text is not None
                    if not text:
                        continue
                    answer_id = self._answer_id(prefix, number, row, question)
                    if texts.setdefault(answer_id, text) != text:
                        raise InputError(f"another answer has the id {answer_id}")
                    meta = shared | _fields(self.source.row_meta, row)
                    reading.answers.append(Answer(answer_id, text, meta or None))
                except InputError as error:
                    matched = True
                    place = f", row {number}" if self.source.rows else ""
                    reading.problems.append(f"submission {reading.submissions}{place}: {error}")
        reading.unmatched += not matched

    def _rows(self, submission: Any) -> list[Any]:
        rows = _search(self.source.rows, submission) if self.source.rows else submission
        return rows if isinstance(rows, list) else [rows]

    def _answer_id(self, prefix: str, number: int, row: Any, question: str) -> str:
        def parts() -> Iterator[str]:
            yield prefix
            if self.source.rows:
                yield _identifier(self.source.row_id, row) if self.source.row_id else str(number)
            if question:
                yield question

        answer_id = "/".join(parts())
        if len(answer_id) > limits.MAX_ID_CHARS:
            raise InputError(f"the id has more than {limits.MAX_ID_CHARS} characters")
        return answer_id


def _search(at: str, value: Any) -> Any:
    try:
        return jmespath.search(at, value)
    except (JMESPathError, TypeError, ValueError):
        # The library's message would quote the value.
        raise InputError(f"{at} met a value of a type that it cannot take") from None


def _scalar(at: str, value: Any) -> str | None:
    """The string or number at `at`, as text. Platforms send an id as 42 here and as "42" there."""
    found = _search(at, value)
    if isinstance(found, list):
        raise InputError(f"{at} is a list, where one value is needed; repeated answers go in `rows`")
    if isinstance(found, bool | dict):
        raise InputError(f"{at} is neither a string nor a number")
    if isinstance(found, float) and found.is_integer():
        found = int(found)
    return None if found is None else str(found).strip()


def _identifier(at: str, value: Any) -> str:
    if not (found := _scalar(at, value)):
        raise InputError(f"there is no id at {at}")
    return found


def _text(places: list[str], row: Any) -> str | None:
    """The texts at `places`, joined: empty if they were left blank, None if the row has no such fields."""
    found = [text for at in places if (text := _scalar(at, row)) is not None]
    text = " ".join(filter(None, found))
    if len(text) > limits.MAX_TEXT_CHARS:
        raise InputError(f"the text has more than {limits.MAX_TEXT_CHARS} characters")
    return text if found else None


def _fields(places: Mapping[str, str], value: Any) -> dict[str, Any]:
    return {name: _search(at, value) for name, at in places.items()}
