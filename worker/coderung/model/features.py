"""From words to hashed features."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from coderung.model.arrays import Array, compiled, offsets

# Stored counts are void when this changes.
VERSION = 1

# A feature is 44 bits of hash, 4 of kind, and 16 left free for a code. The paper's kinds come first.
KINDS = ("word", "pair", "whole", "first", "last", "near", "gram")
WORD, PAIR, WHOLE, FIRST, LAST, NEAR, GRAM = range(len(KINDS))
NEAR_WORDS = 12
GRAM_SIZE = 4
_SPACE = 32


class Features(NamedTuple):
    """The distinct features of several texts, end to end."""

    starts: Array
    keys: Array
    spans: Array
    """The two words that each was made from; for a gram, its word and its place there."""


def kinds(keys: Array) -> Array:
    return (keys >> np.uint64(16)).astype(np.uint8) & 15


def extract(tokenized: Sequence[str]) -> Features:
    """The features of texts that a tokenizer has turned into words separated by spaces."""
    points = np.frombuffer("".join(tokenized).encode("utf-32-le", "surrogatepass"), np.uint32)
    return Features(*_extract(points, offsets(np.fromiter(map(len, tokenized), np.int64, len(tokenized)))))


def spell(kind: int, span: Sequence[int], words: Sequence[str]) -> str:
    """A feature as a person would read it."""
    first, second = span
    if kind == GRAM:
        return f"_{words[first]}_"[second : second + GRAM_SIZE]
    if kind == NEAR:
        return f"{words[first]} + {words[second]}"
    return " ".join(words[first : second + 1])


@compiled
def _mix(state: np.uint64, value: np.uint64) -> np.uint64:
    mixed = (np.uint64(state) ^ np.uint64(value)) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93) + np.uint64(1)


@compiled
def _extract(points: Array, ends: Array) -> tuple[Array, Array, Array]:
    texts, longest = len(ends) - 1, np.diff(ends).max() if len(ends) > 1 else 0
    room = 8 * len(points) + 4 * texts
    starts, keys, spans = (
        np.zeros(texts + 1, np.int64),
        np.empty(room, np.uint64),
        np.empty((room, 2), np.int16),
    )
    words = np.empty(longest + 1, np.uint64)
    slots = 1024
    while slots < 16 * longest:
        slots *= 2
    latest, size = np.full(slots, -1, np.int64), 0

    def emit(size: int, begin: int, kind: int, state: np.uint64, first: int, second: int) -> int:
        key = _mix(state, np.uint64(kind)) >> np.uint64(20) << np.uint64(20) | np.uint64(kind << 16)
        slot = np.int64(key >> np.uint64(40)) & (slots - 1)
        while latest[slot] >= begin:
            if keys[latest[slot]] == key:
                return size
            slot = (slot + 1) & (slots - 1)
        latest[slot], keys[size], spans[size, 0], spans[size, 1] = size, key, first, second
        return size + 1

    for text in range(texts):
        begin, count, at, whole = size, 0, ends[text], np.uint64(0)
        while at < ends[text + 1]:
            start, word = at, np.uint64(0)
            while at < ends[text + 1] and points[at] != _SPACE:
                word, at = _mix(word, points[at]), at + 1
            if at > start:
                size = emit(size, begin, WORD, word, count, count)
                for place in range(at - start + 3 - GRAM_SIZE if at - start > 2 else 0):
                    gram = np.uint64(0)
                    for i in range(start + place - 1, start + place - 1 + GRAM_SIZE):
                        gram = _mix(gram, points[i] if start <= i < at else np.uint32(_SPACE))
                    size = emit(size, begin, GRAM, gram, count, place)
                words[count], count, whole = word, count + 1, _mix(whole, word)
            at += 1
        for i in range(1, count):
            size = emit(size, begin, PAIR, _mix(_mix(np.uint64(0), words[i - 1]), words[i]), i - 1, i)
        for i in range(min(count, NEAR_WORDS)):
            for j in range(i):
                size = emit(size, begin, NEAR, words[i] + words[j], j, i)
        if count:
            size = emit(size, begin, FIRST, words[0], 0, 0)
            size = emit(size, begin, LAST, words[count - 1], count - 1, count - 1)
            size = emit(size, begin, WHOLE, whole, 0, count - 1)
        starts[text + 1] = size
    return starts, keys[:size], spans[:size]
