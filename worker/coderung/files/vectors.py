"""A cache of labels' sentence vectors, so that a model does not embed them again at each start."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import platformdirs
from numpy.typing import NDArray

from coderung.errors import FormatError

_FILE = "vectors-1.sqlite"  # The number is the format's version.
_BUSY_SECONDS = 120


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()


class VectorCache:
    """Vectors by embedder settings and a digest of the text. Processes and threads may share one folder.

    A vector gives away much of its text, so only the owner can read the file.
    """

    def __init__(self, embedder: Mapping[str, object], folder: Path | None = None) -> None:
        self._embedder = _digest(json.dumps(dict(embedder), sort_keys=True))
        self.path = (folder or platformdirs.user_cache_path("coderung") / "vectors") / _FILE

    def get(self, texts: Sequence[str]) -> tuple[NDArray[np.bool_], NDArray[np.float32]]:
        """Return which texts were found, and the vectors of those alone, in order."""
        query = "SELECT vector FROM vectors WHERE text = ? AND embedder = ?"
        with self._transaction("DEFERRED") as database:
            rows = [database.execute(query, (_digest(text), self._embedder)).fetchone() for text in texts]
        found = np.array([row is not None for row in rows], dtype=np.bool_)
        values = np.frombuffer(bytearray().join(row[0] for row in rows if row), dtype="<f4")
        return found, values.reshape(found.sum(), -1 if found.any() else 0)

    def put(self, texts: Sequence[str], vectors: NDArray[np.float32]) -> None:
        rows = (
            (_digest(text), self._embedder, vector.tobytes())
            for text, vector in zip(texts, vectors.astype("<f4", copy=False), strict=True)
        )
        with self._transaction("IMMEDIATE") as database:
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)

    def drop(self, texts: Sequence[str]) -> None:
        """Overwrite the texts' vectors in the file, those of embedders used earlier included."""
        if texts and self.path.exists():
            with self._transaction("IMMEDIATE") as database:
                database.executemany(
                    "DELETE FROM vectors WHERE text = ?", ([_digest(text)] for text in texts)
                )

    @contextmanager
    def _transaction(self, locking: str) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Closing any handle on the file would release the locks of this process's other threads.
        if not self.path.exists():
            self.path.touch(mode=0o600)
        try:
            with closing(sqlite3.connect(self.path, timeout=_BUSY_SECONDS)) as database, database:
                database.execute("PRAGMA secure_delete = ON")
                database.execute(
                    "CREATE TABLE IF NOT EXISTS vectors (text, embedder, vector, UNIQUE (text, embedder))"
                )
                database.execute(f"BEGIN {locking}")
                yield database
        except sqlite3.Error as error:
            raise FormatError(f"{self.path}: {error}. It is only a cache, so it is safe to delete") from error
