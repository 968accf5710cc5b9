import importlib.util
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from coderung import Model, laws
from coderung.errors import PluginError
from coderung.files.vectors import VectorCache
from coderung_plugins import embeddings
from coderung_plugins.sudachi import sudachi
from tests.cli.running import run
from tests.files.samples import write_csv
from tests.plugins.installing import plugged_in

ENGLISH = "Xenova/all-MiniLM-L6-v2"
TEXTS = ["bus driver", "coach operator", "pastry chef", "", "a much longer answer about many things " * 100]
LENGTHS = """
import numpy as np
from coderung.hookspecs import hookimpl

asked = []

def length(texts):
    asked.extend(texts)
    return np.eye(8, dtype=np.float32)[[len(text) % 8 for text in texts]]

@hookimpl
def register_embedders(register):
    register("length", length)
"""

japanese = pytest.mark.skipif(not importlib.util.find_spec("sudachipy"), reason="needs the extra japanese")
meaning = pytest.mark.skipif(not importlib.util.find_spec("onnxruntime"), reason="needs the extra embeddings")


def test_loading_the_plugins_imports_no_optional_library():
    script = "import sys, coderung; coderung.Model(); print(*{'onnxruntime', 'sudachipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"


def test_a_missing_library_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(PluginError, match=r"coderung\[embeddings\]"):
        embeddings.onnx(["milk"], model="not-loaded-yet")


def test_commands_embed_a_label_once_and_erase_its_vector_when_it_is_forgotten(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path)
    labels = [("whole milk", "dairy"), ("cheese", "dairy"), ("bus fare", "travel")]
    write_csv(tmp_path / "a.csv", [("text", "code"), *labels])
    with plugged_in("lengths", LENGTHS):
        run("learn a.csv embedder=length --model m")
        asked = sys.modules["lengths"].asked
        assert "whole milk" in asked
        asked.clear()
        run("explain milk --model m")
        assert set(asked) <= {"milk"}
        before = stored_vectors(tmp_path)
        run("forget a.csv:1 --model m")
    assert (before, stored_vectors(tmp_path)) == (3, 2)


def stored_vectors(folder):
    with closing(sqlite3.connect(VectorCache({}, folder / "vectors").path)) as database:
        return database.execute("SELECT count(*) FROM vectors").fetchone()[0]


@japanese
def test_sudachi_finds_words_whatever_their_width_and_drops_punctuation():
    assert sudachi(["牛乳製造業（ﾊﾟﾝを除く）", "、。\ud800"]) == ["牛乳 製造 業 パン を 除く", ""]
    assert laws.check("tokenizer", sudachi) == []


@japanese
def test_sudachi_takes_the_longest_text_however_it_expands():
    assert len(sudachi(["㍿" * 5_000])[0].replace(" ", "")) == 20_000


@japanese
def test_under_sudachi_another_spelling_is_a_seen_text():
    model = Model(settings={"tokenizer": "sudachi"})
    model.learn(["シミュレーション", "附属病院"], ["software", "hospital"])
    results = model.code(["シュミレーション", "付属病院"])
    assert [result.candidates[0].code for result in results] == ["software", "hospital"]
    assert results.seen.all()


@meaning
def test_texts_of_like_meaning_are_nearer():
    driver, operator, chef = embeddings.onnx(TEXTS[:3], ENGLISH)
    assert driver @ operator > driver @ chef + 0.1
    assert laws.check("embedder", lambda texts: embeddings.onnx(texts, ENGLISH)) == []


@meaning
def test_a_vector_does_not_depend_on_its_batch_or_the_texts_unicode_form():
    alone = np.concatenate([embeddings.onnx([text], ENGLISH) for text in TEXTS])
    np.testing.assert_allclose(embeddings.onnx(TEXTS * 10, ENGLISH)[-5:], alone, atol=1e-6)
    assert np.array_equal(embeddings.onnx([" ｂｕｓ\tdriver"], ENGLISH)[0], alone[0])
    assert embeddings.onnx([], ENGLISH).shape == (0, 384)


@meaning
def test_a_folder_gives_the_vectors_of_the_hub_model_and_names_what_it_lacks(tmp_path):
    (tmp_path / "model.onnx").symlink_to(embeddings._locate(ENGLISH, "onnx/model.onnx"))
    with pytest.raises(PluginError, match=r"has no tokenizer.json"):
        embeddings.onnx(TEXTS, str(tmp_path))
    (tmp_path / "tokenizer.json").symlink_to(embeddings._locate(ENGLISH, "tokenizer.json"))
    assert np.array_equal(embeddings.onnx(TEXTS, str(tmp_path)), embeddings.onnx(TEXTS, ENGLISH))


@meaning
def test_a_folder_that_does_not_exist_is_named(tmp_path):
    with pytest.raises(PluginError, match="is not a folder"):
        embeddings.onnx(TEXTS, str(tmp_path / "absent"))
