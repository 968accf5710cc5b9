"""A source: where a survey platform's JSON keeps the ids, the open answers and the fields for `meta`."""

from typing import Annotated, Literal, Self

import jmespath
from jmespath.exceptions import JMESPathError
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr, model_validator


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
