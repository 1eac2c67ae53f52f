from dataclasses import replace

import numpy as np
import pytest

import fewnode
from fewnode.core.ids import NodeIds
from fewnode.core.progress import listener
from fewnode.methods.auto.views import build

LABELS = {0: "a", 1: "b", 50: "c", 51: "a"}


@pytest.fixture
def saved(planted, tmp_path, monkeypatch):
    """A graph, the folder of its prepared model, and a list that grows when views are built."""
    monkeypatch.setattr("fewnode.storage.saving.FEWEST_NODES", 0)
    graph, builds, fill = planted()[0], [], build._filled_store
    fewnode.save(fewnode.prepare(graph), tmp_path)
    monkeypatch.setattr(build, "_filled_store", lambda *given: builds.append(1) or fill(*given))
    return graph, tmp_path, builds


def chances(model):
    return model.fit(LABELS).predict().probabilities


def test_the_same_graph_is_not_encoded_again_and_gives_the_same(saved):
    graph, folder, builds = saved
    given, own = chances(fewnode.load(folder, graph)), chances(fewnode.load(folder))
    assert not builds
    assert (given == own).all()
    assert (given == chances(fewnode.prepare(graph))).all()


def one_cell(graph):
    features = graph.features.copy()
    features[-1, -1] += 1
    return replace(graph, features=features)


def one_weight(graph):
    adjacency = graph.adjacency.copy()
    ends = [0, adjacency.indices[0]]
    adjacency[ends, ends[::-1]] = 3
    return replace(graph, adjacency=adjacency)


def one_id(graph):
    rows = np.r_[: graph.n_nodes - 1, graph.n_nodes]
    return replace(graph, ids=NodeIds(NodeIds.numbered(graph.n_nodes + 1).text.take(rows)))


@pytest.mark.parametrize(
    "change", [one_cell, one_weight, one_id, lambda graph: replace(graph, directed=True)]
)
def test_any_change_to_the_graph_is_encoded_afresh(saved, change):
    graph, folder, builds = saved
    found = chances(fewnode.load(folder, change(graph)))
    assert builds
    np.testing.assert_allclose(found, chances(fewnode.prepare(change(graph))), atol=1e-5)


def test_other_code_encodes_afresh(saved, monkeypatch, tmp_path_factory):
    monkeypatch.setattr(fewnode, "__file__", str(tmp_path_factory.mktemp("release") / "__init__.py"))
    fewnode.load(saved[1])
    assert saved[2]


@pytest.mark.parametrize(
    "harm", [lambda file: file.unlink(), lambda file: file.write_bytes(file.read_bytes()[:-1] + b"!")]
)
def test_a_model_is_whole_without_its_encoding(saved, harm):
    graph, folder, _ = saved
    harm(next(folder.glob("encoding*")))
    notes = []
    token = listener.set(notes.extend)
    found = chances(fewnode.load(folder))
    listener.reset(token)
    assert "missing or damaged" in notes[0]
    assert (found == chances(fewnode.prepare(graph))).all()


@pytest.mark.parametrize("option", ["keep_graph", "keep_encoding"])
def test_it_can_be_left_out_and_the_old_one_goes(saved, option):
    graph, folder, _ = saved
    fewnode.save(fewnode.load(folder, graph), folder, **{option: False})
    assert not list(folder.glob("encoding*"))
