import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

from coderung.errors import FormatError
from coderung.files.vectors import VectorCache

VECTORS = np.random.default_rng(1).random((3, 384), dtype=np.float32)
TEXTS = ["milk", "牛乳", "bus fare"]


@pytest.fixture
def cache(tmp_path):
    cache = VectorCache({"model": "a"}, tmp_path / "vectors")
    cache.put(TEXTS, VECTORS)
    return cache


def test_vectors_come_back_exactly_and_in_the_order_asked(cache):
    found, vectors = cache.get(["bus fare", "tea", "milk", "milk"])
    assert found.tolist() == [True, False, True, True]
    assert np.array_equal(vectors, VECTORS[[2, 0, 0]])


def test_other_settings_find_nothing(cache):
    found, vectors = VectorCache({"model": "b"}, cache.path.parent).get(TEXTS)
    assert (found.any(), len(vectors)) == (False, 0)


def test_a_dropped_vector_leaves_the_disk_whichever_embedder_made_it(cache):
    assert VECTORS[0, :8].tobytes() in cache.path.read_bytes()
    VectorCache({"model": "b"}, cache.path.parent).drop(["milk"])
    disk = b"".join(path.read_bytes() for path in cache.path.parent.iterdir())
    assert VECTORS[0, :8].tobytes() not in disk
    assert cache.get(TEXTS)[0].tolist() == [False, True, True]


def test_the_file_is_for_its_owner_and_holds_no_text(cache):
    assert cache.path.stat().st_mode & 0o077 == 0
    assert b"bus fare" not in cache.path.read_bytes()


def test_a_damaged_cache_is_named(cache):
    cache.path.write_bytes(b"not a database" * 100)
    with pytest.raises(FormatError, match=r"vectors-1.sqlite.*safe to delete"):
        cache.get(TEXTS)


def test_processes_writing_at_once_lose_nothing(tmp_path):
    cache, texts = VectorCache({}, tmp_path), [f"text {number}" for number in range(30)]
    with ProcessPoolExecutor(3, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(cache.put, [[text] for text in texts], [VECTORS[:1]] * len(texts)))
    assert cache.get(texts)[0].all()
