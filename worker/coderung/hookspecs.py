"""The hooks through which a plugin registers named parts.

A part's parameters are its keyword arguments with defaults, and settings give them as `tnorm.p=0.7`.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import pluggy

hookspec = pluggy.HookspecMarker("coderung")
hookimpl = pluggy.HookimplMarker("coderung")

Part: TypeAlias = Callable[..., Any]
Register: TypeAlias = Callable[[str, Part], None]


@hookspec
def register_tokenizers(register: Register) -> None:
    """`tokenizer(texts)` gives one string for each text: its words, separated by spaces."""


@hookspec
def register_measures(register: Register) -> None:
    """`measure(rows)` gives one value in [0, 1] for each feature of a `coderung.model.parts.Rows`."""


@hookspec
def register_tnorms(register: Register) -> None:
    """`tnorm(x, y)` combines two arrays of values in [0, 1]."""


@hookspec
def register_weights(register: Register) -> None:
    """`weight(n)` gives a value in [0, 1] for each count of labels in an array."""


@hookspec
def register_selectors(register: Register) -> None:
    """`selector(paths)` gives the node to report, or -1, for each text of a `coderung.model.parts.Paths`."""


@hookspec
def register_embedders(register: Register) -> None:
    """`embedder(texts)` gives one float32 vector of unit length for each text."""
