import json
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp

from fewnode.core.errors import InputError
from fewnode.features import terms
from fewnode.features.encoder import Encoder
from fewnode.tables.graph import Graph

N = 40
rng = np.random.default_rng(0)
WORDS = ["red", "blue", "mug", "pot", "tea", "large", "café", "cup"]
DAYS = pd.date_range("2020-01-01", periods=N, freq="17D")
COLUMNS = {
    "title": [" ".join(rng.choice(WORDS, 4)) for _ in range(N)],
    "brand": rng.choice(["Acme", "acme ", "Bolt", "NA"], N),
    "price": [f"{value:.2f}" for value in rng.lognormal(3, 2, N - 2)] + ["n/a", None],
    "added": DAYS.strftime("%d/%m/%Y"),
    "tags": [list(rng.choice(WORDS, rng.integers(3))) for _ in range(N)],
    "vector": [*rng.normal(size=(N - 1, 5)).tolist(), None],
}


def graph_of(columns, features=None):
    frame = pd.DataFrame(columns)
    return Graph.from_frames(None, frame.assign(id=[f"n{row}" for row in frame.index]), features)


def dense(features):
    return features.matrix.toarray() if sp.issparse(features.matrix) else features.matrix


@pytest.mark.parametrize(
    ("name", "cells", "said"),
    [
        ("c", COLUMNS["title"], "text, 8 words"),
        ("c", ["".join(rng.choice(list("中国好声音大学"), 6)) for _ in range(N)], "text"),
        ("c", COLUMNS["brand"], "category, 3 values"),
        ("c", [True, False] * 20, "number"),
        ("c", ["yes", None] * 20, "category, 1 value"),
        ("c", COLUMNS["price"], "number"),
        ("c", ["$1,200.50", "$3", "ask", "$7"] * 10, "number, 10 gaps (10 unreadable, such as 'ask')"),
        ("c", rng.integers(1000, 10**7, N), "number"),
        ("c", COLUMNS["added"], "date"),
        ("c", DAYS, "date"),
        ("c", ["01/02/2024", "01/04/2023"] * 20, "date, day before month"),
        ("c", ["02/01/2024", "04/01/2023"] * 20, "date, month before day"),
        ("c", [f"USD {row**2}.50" for row in range(N)], "number"),
        ("c", [str(row**2) for row in range(15)] + ["unbekannt"] * 25, "number, 25 gaps"),
        ("c", ["1", "2", "other", "other"] * 10, "category, 3 values"),
        ("c", ["1A", "2B", "2A", "3B"] * 10, "category, 4 values"),
        ("c", ["a", "b", " ", None] * 10, "category, 2 values, 20 gaps"),
        ("c", COLUMNS["tags"], "list, 8 tags"),
        ("c", ["Drama|Sci Fi", "Drama", "War|Sci Fi", "War"] * 10, "list, 3 tags"),
        ("c", COLUMNS["vector"], "list of numbers, 5 columns"),
        ("c", [str(row) for row in rng.normal(size=(N, 3)).tolist()], "list of numbers, 3 columns"),
        ("shop_id", rng.integers(0, 4, N), "category, 4 values"),
        ("c", ["01234", "99501"] * 20, "category, 2 values"),
        ("facebook_id", rng.integers(0, 10**6, N), "left out, id-like"),
        ("c", rng.integers(10**12, 10**15, N), "left out, id-like"),
        ("c", rng.permutation(N), "left out, id-like"),
        ("c", [f"SKU-{row // 7}-{row}" for row in range(N)], "left out, id-like"),
        ("c", [f"Item {row}" for row in range(N)], "left out"),
        ("c", ["#ff0000", "#00ff00"] * 20, "left out, colour codes"),
        ("c", ["same"] * N, "left out, the same for every node"),
        ("c", [" "] * N, "left out, empty"),
    ],
)
def test_each_column_is_used_for_what_it_holds(name, cells, said):
    features = Encoder.fit_transform(graph_of({name: cells}))[1]
    assert features.notes[0].startswith(f"{name}: {said}")
    assert len(features.blocks) == (not said.startswith("left out"))
    assert np.isfinite(dense(features)).all()


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y"])
def test_date_formats_agree(form):
    typed, native = (
        Encoder.fit_transform(graph_of({"c": cells}))[1] for cells in (DAYS.strftime(form), DAYS)
    )
    np.testing.assert_array_equal(typed.matrix, native.matrix)


def test_words_in_any_script(monkeypatch):
    monkeypatch.setattr(terms, "_ROWS_AT_ONCE", 2)
    found = terms.count_words(pa.array(["Cafe\u0301, CAFÉ! ｍｕｇ", None, "好声音tv ✅", "हिन्दी भाषा", "--"]))
    names = found.names.to_pylist()
    rows = [Counter(dict(zip(names, row, strict=True))) + Counter() for row in found.counts.toarray()]
    assert rows == [
        {"café": 2, "mug": 1},
        {},
        dict.fromkeys(["好", "声", "音", "好声", "声音", "tv", "✅"], 1),
        {"हिन्दी": 1, "भाषा": 1},
        {},
    ]


def test_forms_of_a_word_share_a_stem():
    found = terms.count_words_and_stems(pa.array(["government word123", "governor"]))
    shared = found.names.filter(found.frequencies() == 2).to_pylist()
    assert (shared, "word123*" in found.names.to_pylist()) == (["gover*"], True)


def test_options_choose_and_retype():
    graph = graph_of({"a": [1, 2, 1, 2], "b": [1.5, 2, 3, 4], "c": list("xyxy")})
    assert Encoder.fit_transform(graph.select(use=["A", "c"], ignore="c"))[0].column_names == ("a",)
    assert "a: category, 2 values" in Encoder.fit_transform(graph.select(types={"a": "category"}))[1].notes
    with pytest.raises(InputError, match="'c' cannot be read as numbers"):
        Encoder.fit_transform(graph.select(types={"c": "number"}))
    with pytest.raises(InputError, match=r"no column 'z' \(`ignore=`\). Choose from 'a', 'b', 'c'"):
        graph.select(ignore=["z"])


def test_row_order_does_not_matter():
    order = rng.permutation(N)
    first = Encoder.fit_transform(graph_of(COLUMNS))[1]
    second = Encoder.fit_transform(graph_of(pd.DataFrame(COLUMNS).iloc[order]))[1]
    np.testing.assert_array_equal(dense(first)[order], dense(second))
    assert first.notes == second.notes


def test_a_restored_encoder_encodes_a_grown_graph():
    encoder, features = Encoder.fit_transform(graph_of(COLUMNS))
    settings, arrays = encoder.state()
    restored = Encoder.from_state(json.loads(json.dumps(settings)), arrays)
    new = pd.DataFrame({"title": ["red gadget", "unseen"], "brand": ["Newco"] * 2, "extra": [1, 2]})
    grown = restored.transform(graph_of(pd.concat([pd.DataFrame(COLUMNS), new], ignore_index=True)))
    np.testing.assert_array_equal(dense(grown)[:N], dense(features))
    assert np.count_nonzero(dense(grown)[N:], axis=1).tolist() == [2, 0]
    assert grown.notes[-1] == "Not used by the model: 'extra'"


@pytest.mark.parametrize(
    ("change", "width", "message"),
    [
        ({"title": None}, 2, "columns 'title', which this graph lacks"),
        ({"price": ["cheap"] * N}, 2, "numbers in the column 'price'.*'cheap'"),
        ({"vector": [[1.0]] * N}, 2, "lists of 5 numbers"),
        ({}, 3, "made with 2 columns.*has 3"),
        ({}, None, "`features=`"),
    ],
)
def test_a_graph_that_does_not_fit_is_refused(change, width, message):
    encoder, _ = Encoder.fit_transform(graph_of(COLUMNS, rng.normal(size=(N, 2))))
    columns = {name: cells for name, cells in (COLUMNS | change).items() if cells is not None}
    with pytest.raises(InputError, match=message):
        encoder.transform(graph_of(columns, width and np.ones((N, width))))


@pytest.mark.parametrize(
    ("matrix", "kind", "width"),
    [
        (rng.random((N, 50)) < 0.1, "counts", 50),
        (sp.random_array((N, 50), density=0.1, rng=0), "counts", 50),
        (-sp.random_array((N, 50), density=0.1, rng=0), "counts", 100),
        (rng.normal(size=(N, 50)) * 1e6, "vectors", 50),
        (sp.csr_array(rng.normal(size=(N, 50))), "vectors", 50),
        (rng.normal(size=(N, 3)) * [1, 2, 1000], "numbers", 3),
    ],
)
def test_kinds_of_matrix(matrix, kind, width):
    [block] = Encoder.fit_transform(Graph.from_arrays(np.eye(N), matrix))[1].blocks
    assert (block.kind, block.matrix.shape[1], block.matrix.dtype) == (kind, width, np.float32)


def test_a_wide_table_is_the_matrix_that_it_was_saved_from():
    words = (rng.random((N, 50)) < 0.2).astype(int)
    features = Encoder.fit_transform(graph_of(pd.DataFrame(words.astype(str)).add_prefix("w")))[1]
    np.testing.assert_array_equal(features.matrix.toarray(), words)
    assert features.notes == ("w0 to w49: 50 columns, used as counts",)


def test_gaps():
    matrix = np.array([[1, 2], [3, np.nan], [np.nan, np.inf], [2, 4]])
    features = Encoder.fit_transform(Graph.from_arrays(np.eye(4), matrix))[1]
    assert features.matrix.tolist() == [[1, 2], [3, 3], [0, 0], [2, 4]]
    assert Encoder.fit_transform(graph_of({"x": [1, 2, None, 3]}))[1].known.tolist() == [
        True,
        True,
        False,
        True,
    ]
