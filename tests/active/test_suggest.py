from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse as sp

import fewnode
from fewnode.active import suggest
from fewnode.active.describe import Describer
from fewnode.active.scope import scope_of
from fewnode.active.sheet import suggestion_table
from fewnode.core.prediction import Review, UnseenGroup


def test_suggestions_reach_every_class_without_being_told_how_many(planted):
    graph, classes = planted(n_classes=5)
    assert set(classes[fewnode.suggest(graph, labels={}, count=5)]) == set(range(5))


def test_the_next_suggestions_are_of_the_classes_not_yet_seen(planted):
    graph, classes = planted(n_classes=4)
    labels = {int(row): int(target) for target in (0, 1) for row in np.flatnonzero(classes == target)[:2]}
    assert set(classes[fewnode.suggest(graph, labels=labels, count=2)]) == {2, 3}


def test_isolated_nodes_come_only_when_nothing_else_is_left(planted):
    graph, _ = planted()
    lonely = np.tile(np.arange(36) % 2, (20, 1))
    features = sp.vstack([sp.csr_array(graph.features), sp.csr_array(lonely)])
    grown = fewnode.Graph.from_arrays(sp.block_diag([graph.adjacency, sp.csr_array((20, 20))]), features)
    assert max(fewnode.suggest(grown, labels={}, count=30)) < 90
    assert sorted(fewnode.suggest(grown, labels={0: "a"}, count=500)) == list(range(1, 110))


def test_a_senseless_count_is_refused(planted):
    with pytest.raises(fewnode.InputError, match="between 1 and 10,000"):
        fewnode.suggest(planted()[0], labels={}, count=0)


@pytest.fixture(scope="module")
def fitted(planted):
    graph, classes = planted(n_classes=4)
    labels = {int(row): int(target) for target in range(3) for row in np.flatnonzero(classes == target)[:2]}
    return fewnode.fit(graph, labels)


def test_picks_by_doubt_match_the_plain_greedy_search(fitted, monkeypatch):
    monkeypatch.setattr(type(fitted), "review", lambda _: Review())
    prepared, labels = fitted.prepared, fitted.task.labels
    rows = np.setdiff1d(np.arange(120), labels.rows)
    points = prepared.embed()
    similarity = (points[rows] @ points.T).clip(min=0.05) ** suggest.SIMILARITY_POWER
    guesses = fitted.predict_rows(rows)
    weights = (1 - guesses.confidence) ** suggest.DOUBT_POWER
    taken = list(labels.rows)
    for _ in range(5):
        covered = similarity[:, taken].max(axis=1, keepdims=True)
        taken.append(rows[(weights @ (similarity[:, rows] - covered).clip(min=0)).argmax()])
    assert suggest.suggest_rows(prepared, labels, 5, fitted=fitted).tolist() == taken[6:]


def test_a_group_like_no_class_is_asked_about_first(fitted, monkeypatch):
    row = int(np.setdiff1d(np.arange(120), fitted.task.labels.rows)[50])
    monkeypatch.setattr(type(fitted), "review", lambda _: Review(unseen=(UnseenGroup(row, 0.2),)))
    picks = suggest.suggest_rows(fitted.prepared, fitted.task.labels, 200, fitted=fitted)
    assert picks[0] == row
    assert sorted([*picks, *fitted.task.labels.rows]) == list(range(120))


def test_without_labels_the_kind_with_text_is_chosen_and_with_them_their_kind():
    graph = fewnode.Graph.from_arrays(np.eye(8, k=4)).with_kinds(["user"] * 4 + ["film"] * 4)
    graph = replace(graph, columns=pa.table({"title": [None] * 4 + ["A film's long title"] * 4}))
    assert scope_of(graph, np.array([], int))[1].tolist() == [4, 5, 6, 7]
    assert scope_of(graph, np.array([1]))[0] == "user"
    assert scope_of(graph, np.array([1]), kind="all")[1].tolist() == list(range(8))


def test_the_to_label_table_names_the_neighbours_and_keeps_whole_texts():
    columns = pa.table({"text": ["word " * 200 + "end", "b c", "d e"], "name": ["Ann", "Bob", None]})
    graph = replace(fewnode.Graph.from_arrays(1 - np.eye(3)), columns=columns)
    (row,) = suggestion_table(graph, np.array([0])).to_pylist()
    assert (row["label"], row["linked to"], row["text"][-3:]) == (None, "Bob; d e", "end")


def test_cells_come_from_the_right_chunk():
    names = pa.chunked_array([["Ann", "Bob"], [], ["Cat"], ["Dan", "Eve"]])
    graph = replace(fewnode.Graph.from_arrays(np.zeros((5, 5))), columns=pa.table({"name": names}))
    assert Describer(graph).names(np.array([4, 0, 2, 0, 3])).to_pylist() == [
        "Eve",
        "Ann",
        "Cat",
        "Ann",
        "Dan",
    ]
