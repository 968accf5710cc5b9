"""Everything in a model but its labels and counts."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import msgspec
import xxhash

from coderung.errors import FormatError
from coderung.model import features
from coderung.model.parts import Parts
from coderung.model.scheme import Scheme
from coderung.model.settings import Settings

_PROBES = [
    "2 Pts semi-skimmed",
    "Crème BRÛLÉE, 1.5l",
    "farmer's hand / driver",
    "ﾊﾟﾝ製造小売業",
    "ข้าวผัด",
    "दूध",
]


class Outlook(NamedTuple):
    """The shares of texts that a model expects to report at its target accuracy."""

    coded: float
    partial: float


class Fit(msgspec.Struct, frozen=True):
    fitted: bool = False
    labels: int = 0
    coded: float = 0.0
    partial: float = 0.0

    def outlook(self, target_accuracy: float = 0.0) -> Outlook:
        return Outlook(self.coded, self.partial)


class _Stored(msgspec.Struct):
    scheme: bytes | None
    settings: Settings
    fit: Fit
    signature: str


@dataclass(frozen=True)
class Setup:
    """A model's scheme, settings and fit."""

    scheme: Scheme | None
    settings: Settings
    fit: Fit
    signature: str
    """Tells apart the ways of turning texts into features, whose counts must not be mixed."""

    @classmethod
    def initial(cls, scheme: Scheme | None = None, settings: Settings | None = None) -> Self:
        settings = settings or Settings()
        return cls(scheme, settings, Fit(), signature(settings, Parts(settings)))

    def to_bytes(self) -> bytes:
        scheme = None if self.scheme is None else self.scheme.to_bytes()
        return msgspec.msgpack.encode(_Stored(scheme, self.settings, self.fit, self.signature))

    @classmethod
    def from_bytes(cls, data: bytes | memoryview) -> Self:
        try:
            stored = msgspec.msgpack.decode(data, type=_Stored)
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            raise FormatError("the stored settings are damaged.") from error
        scheme = None if stored.scheme is None else Scheme.from_bytes(stored.scheme)
        return cls(scheme, stored.settings, stored.fit, stored.signature)


def signature(settings: Settings, parts: Parts) -> str:
    """The tokenizer's name, with a digest of its parameters and of what it makes of a few texts."""
    behaviour = (features.VERSION, settings.of("tokenizer"), list(parts.tokenize(_PROBES)))
    return f"{settings.tokenizer}-{xxhash.xxh3_64_hexdigest(msgspec.msgpack.encode(behaviour))[:8]}"
