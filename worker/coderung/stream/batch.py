"""One partition's descriptions, from Kafka's records to results. Nothing here waits on the network."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from aiokafka import ConsumerRecord
from msgspec import UNSET, Raw

from coderung.errors import PluginError
from coderung.model.coder import Coder
from coderung.model.results import Results
from coderung.stream.dead_letters import DeadLetter
from coderung.stream.messages import BadMessageError, Codec


@dataclass(frozen=True)
class Batch:
    """The sequences from `ids` to `results` have one item for each description that was coded."""

    partition: int
    ids: Sequence[str]
    keys: Sequence[bytes]  # of the results
    texts: Sequence[str]
    metas: Sequence[Raw]  # encoded; empty where there is none
    offsets: Sequence[int]
    timestamps: Sequence[int]
    results: Results
    dead_letters: Sequence[DeadLetter]

    def encoded(self, codec: Codec) -> Iterator[tuple[bytes, bytes]]:
        """The key and value of each result."""
        rows = self.results.rows(self.ids, [meta or UNSET for meta in self.metas])
        return zip(self.keys, map(codec.encode, rows), strict=True)


# Gives further records (topic, key, value), which must be confirmed too before the batch counts as done.
Sink = Callable[[Batch], Iterable[tuple[str, bytes | None, bytes]]]


def code_records(coder: Coder, codec: Codec, records: Sequence[ConsumerRecord]) -> Batch:
    """Every record ends as either a result or a dead letter."""
    good, descriptions, dead = [], [], []
    for record in records:
        try:
            descriptions.append(codec.description(record.value, record.key))
            good.append(record)
        except BadMessageError as error:
            dead.append(DeadLetter.of(record, error))

    texts = [text for _, text, _ in descriptions]
    pieces, failed = _code_apart(coder, texts)
    for index in sorted(failed, reverse=True):
        dead.append(DeadLetter.of(good.pop(index), BadMessageError("plugin_failed", failed[index])))
        del descriptions[index], texts[index]

    ids = [id for id, _, _ in descriptions]
    return Batch(
        records[0].partition,
        ids,
        [record.key or id.encode() for record, id in zip(good, ids, strict=True)],
        texts,
        [meta for _, _, meta in descriptions],
        [record.offset for record in good],
        [record.timestamp for record in good],
        Results.joined(pieces) if pieces else coder.code([]),
        sorted(dead, key=lambda letter: letter.offset),
    )


def _code_apart(coder: Coder, texts: list[str], first: int = 0) -> tuple[list[Results], dict[int, str]]:
    """The results, in pieces, and by its index the error of each text for which a plugin raises."""
    try:
        return [coder.code(texts)], {}
    except PluginError as error:
        if len(texts) <= 1:
            return [], dict.fromkeys(range(first, first + len(texts)), str(error))
    half = len(texts) // 2
    left, right = _code_apart(coder, texts[:half], first), _code_apart(coder, texts[half:], first + half)
    return left[0] + right[0], left[1] | right[1]
