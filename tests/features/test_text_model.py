import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fewnode
from fewnode.core.errors import InputError
from fewnode.features import embedding, embedding_cache, text_model
from fewnode.features.embedding import EmbeddingRecipe
from fewnode.features.encoder import Encoder
from fewnode.features.guess import Use
from fewnode.features.text_model import TextModel

TEXTS = ["a long text " * 50, None, "a text", "another text", "a text"]


class Lengths:
    """A model whose tokens are words, and whose vectors are (letters read, 1)."""

    max_seq_length = 128

    def __init__(self):
        self.seen = []

    def tokenizer(self, texts, **_):
        return {"input_ids": [text.split() for text in texts]}

    def encode(self, texts, prompt, **_):
        self.seen += texts
        return np.array([[len((prompt or "") + text), 1] for text in texts])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A model's folder, a cache of its own, and a library that is new enough."""
    monkeypatch.setenv("FEWNODE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(text_model.metadata, "version", lambda name: "6.0.0")
    (tmp_path / "model").mkdir()
    return tmp_path / "model"


@pytest.fixture
def model(folder, monkeypatch):
    lengths = Lengths()
    monkeypatch.setattr(text_model, "_load", lambda choice: lengths)
    return lengths


def graph_of(texts):
    return fewnode.Graph.from_frames(
        None, pd.DataFrame({"id": range(len(texts)), "t": texts}), types={"t": "text"}
    )


def test_vectors_follow_their_rows_and_truncation_is_reported(folder, model):
    encoder, features = Encoder.fit_transform(graph_of(TEXTS), str(folder))
    assert features.blocks[-1].matrix.tolist() == [[599, 1], [0, 0], [6, 1], [12, 1], [6, 1]]
    assert "the first 128 tokens of 1 longer" in features.notes[0]
    settings, arrays = encoder.state()
    restored = Encoder.from_state(json.loads(json.dumps(settings)), arrays)
    assert restored.recipes[-1].model == TextModel.pinned(str(folder))
    np.testing.assert_array_equal(
        restored.transform(graph_of(TEXTS)).blocks[-1].matrix, features.blocks[-1].matrix
    )


def test_a_model_needs_text(folder):
    with pytest.raises(InputError, match="no node column holds text"):
        Encoder.fit_transform(fewnode.Graph.from_arrays(np.eye(2)), str(folder))


def test_a_text_is_embedded_once_for_each_revision(folder, model):
    first = TextModel.pinned(str(folder))
    vectors, truncated = first.embed(pa.array(TEXTS))
    again, truncated_again = first.embed(pa.array([*TEXTS, "new"]))
    assert (again[:-1].tolist(), truncated_again) == (vectors.tolist(), truncated)
    assert len(model.seen) == 4
    (folder / "weights").write_text("retrained")
    TextModel.pinned(str(folder)).embed(pa.array(["new"]))
    assert len(model.seen) == 5
    assert not any(b"another text" in path.read_bytes() for path in folder.parent.rglob("*.sqlite"))


def test_the_cache_is_bounded_and_may_be_damaged_or_off(folder, model, monkeypatch):
    monkeypatch.setattr(embedding_cache, "MAX_TEXTS", 1)
    choice, texts = TextModel.pinned(str(folder)), pa.array(["a", "bb"])
    for _ in range(2):
        choice.embed(texts)
    assert model.seen == ["a", "bb", "a"]
    [file] = folder.parent.rglob("*.sqlite")
    file.write_text("not a database" * 100)
    assert choice.embed(texts)[0].tolist() == [[1, 1], [2, 1]]
    file.unlink()
    monkeypatch.setenv("FEWNODE_CACHE", "off")
    choice.embed(texts)
    assert not file.exists()


@pytest.mark.parametrize(
    ("settings", "card", "prefix"),
    [
        ({}, "Embed a query: it needs no prefix.", ""),
        ({}, 'Each input should start with "query: " or "passage: ".', "query: "),
        ({"prompts": {"query": "query: ", "document": ""}}, "texts = ['query: why']", ""),
        ({"prompts": {"query": "q: ", "Classification": "sort: "}}, "", "sort: "),
        ({"prompts": {"own": "own: ", "document": "d: "}, "default_prompt_name": "own"}, "", "own: "),
    ],
)
def test_texts_get_the_prefix_that_the_model_asks_for(folder, model, settings, card, prefix):
    (folder / "config_sentence_transformers.json").write_text(json.dumps(settings))
    (folder / "README.md").write_text(card)
    assert TextModel.pinned(str(folder)).embed(pa.array(["abc"]))[0][0, 0] == len(prefix) + 3


def test_format_1_keeps_its_reading():
    recipe = EmbeddingRecipe.restore({"name": "t (text model)"}, (Use("t", "text", "intfloat/e5-small-v2"),))
    assert recipe.model == TextModel("intfloat/e5-small-v2", revision=None, prefix=None, max_tokens=None)


def test_a_changed_folder_is_refused(folder):
    choice = TextModel.pinned(str(folder))
    (folder / "weights").write_text("retrained")
    with pytest.raises(InputError, match="has changed since"):
        choice.embed(pa.array(["text"]))


def test_a_library_that_would_run_a_folders_code_is_refused(folder, monkeypatch):
    monkeypatch.setattr(text_model.metadata, "version", lambda name: "5.2.0")
    with pytest.raises(InputError, match="sentence-transformers 6 or later"):
        TextModel.pinned(str(folder))


def test_no_code_is_run_from_a_folder(tmp_path):
    pytest.importorskip("sentence_transformers", reason="needs the extra `text`")
    (tmp_path / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass Module: ...")
    (tmp_path / "modules.json").write_text('[{"idx": 0, "name": "0", "path": "", "type": "custom.Module"}]')
    with pytest.raises(InputError, match="Cannot load the text model"):
        TextModel.pinned(str(tmp_path)).embed(pa.array(["text"]))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (
            ["Stainless steel pot with a lid", "Women's winter jacket in black", "Ulysses"],
            embedding.QUANTISED,
        ),
        (["Edelstahl Kochtopf mit Deckel", "Damen Winterjacke schwarz", "Ulysses"], embedding.MULTILINGUAL),
        (["不锈钢带盖汤锅", "黑色女式冬季夹克"], embedding.MULTILINGUAL),
    ],
)
def test_auto_goes_by_the_language(monkeypatch, texts, expected):
    pytest.importorskip("py3langid", reason="needs the extra `text`")
    monkeypatch.setattr(TextModel, "pinned", TextModel)
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    assert embedding.choose_model("auto", graph_of(texts), [Use("t", "text")]).name == expected


@pytest.mark.parametrize("name", ["auto", embedding.ENGLISH])
def test_a_real_model_matches_names_by_meaning(name):
    pytest.importorskip("sentence_transformers", reason="needs the extra `text`")
    food = ["onion soup", "apple pie", "fried rice", "roast chicken", "green salad", "cheese pizza"]
    cars = ["pickup truck", "sports car", "school bus", "racing motorbike", "delivery van", "taxi cab"]
    try:
        prepared = fewnode.prepare(graph_of([*food, *cars, "bus " * 200]), text_model=name)
    except InputError as error:
        pytest.skip(f"needs the model: {error}")
    found = fewnode.classify(prepared, classes=["Vehicles", "Meals"])
    assert found.to_frame().label.tolist() == ["Meals"] * 6 + ["Vehicles"] * 7
    assert "first 128 tokens of 1 longer" in prepared.inputs.features.notes[0]
