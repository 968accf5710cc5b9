"""The review desk's settings."""

from pydantic import Field, SecretStr

from coderung.stream.config import StreamConfig


class DeskConfig(StreamConfig):
    review_token: SecretStr | None = None
    audit_rate: float = Field(default=0.01, ge=0, le=1)
