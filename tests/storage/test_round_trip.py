from dataclasses import replace
from datetime import date
from functools import cache

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from pandas.testing import assert_frame_equal

import fewnode
from fewnode import Graph, InputError

METHODS = ["auto", "vnt", "vnt-gppe", "gil"]


@pytest.fixture(scope="module")
def prepare(maker):
    return cache(maker.prepare)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "model"


def answers(fitted, nodes=None):
    return fitted.predict(nodes).to_frame(probabilities=True)


def two_of_each(classes):
    return {int(row): int(name) for name in range(3) for row in np.flatnonzero(classes == name)[:2]}


@pytest.mark.parametrize("name", METHODS)
def test_a_fitted_model_answers_as_before_with_no_training(name, prepare, maker, folder, monkeypatch):
    fitted = prepare(name).fit(maker.LABELS, validation={"plum-2": "plum", "apple-2": "apple"})
    fewnode.save(fitted, folder)
    monkeypatch.delattr(torch.autograd, "backward")
    monkeypatch.delattr(torch.autograd, "grad")
    assert_frame_equal(answers(fewnode.load(folder)), answers(fitted), atol=1e-6)


@pytest.mark.parametrize("name", METHODS)
def test_a_prepared_model_fits_as_before(name, prepare, maker, folder):
    fewnode.save(prepare(name), folder)
    expected = answers(prepare(name).fit(maker.LABELS))
    assert_frame_equal(answers(fewnode.load(folder).fit(maker.LABELS)), expected, atol=1e-6)


@pytest.mark.parametrize("name", METHODS)
def test_a_grown_graph_and_a_new_class(name, prepare, maker, folder):
    fewnode.save(prepare(name).fit(maker.LABELS), folder)
    grown, new = maker.orchard(17), [f"{fruit}-{n}" for fruit in maker.FRUIT[:3] for n in (14, 15, 16)]
    assert answers(fewnode.load(folder, grown), new).label.tolist() == [node.split("-")[0] for node in new]
    taught = answers(fewnode.load(folder, grown, labels={"pear-16": "new"}), ["pear-16", "pear-15", "plum-0"])
    assert taught[["label", "status"]].values.tolist() == [
        ["new", "given"],
        ["new", "predicted"],
        ["plum", "given"],
    ]


@pytest.mark.parametrize("form", ["dense", "sparse", "none", "directed"])
def test_every_kind_of_graph_is_kept(form, planted, folder):
    graph, classes = planted()
    dense = np.asfortranarray(graph.features + np.random.default_rng(0).normal(size=graph.features.shape))
    features = {"dense": dense, "sparse": sp.csr_array(graph.features)}.get(form)
    graph = Graph.from_arrays(2.5 * sp.triu(graph.adjacency), features, directed=form == "directed")
    fitted = fewnode.fit(graph, two_of_each(classes), candidates=range(40))
    fewnode.save(fitted, folder)
    assert_frame_equal(answers(fewnode.load(folder)), answers(fitted), atol=1e-6)


def test_ids_and_classes_keep_their_types(folder):
    graph = Graph.from_networkx(nx.grid_2d_graph(3, 4))
    fitted = fewnode.fit(graph, {(0, 0): ("corner", 1), (2, 3): 7})
    fewnode.save(fitted, folder)
    assert_frame_equal(answers(fewnode.load(folder)), answers(fitted))
    assert answers(fewnode.load(folder, labels={(1, 1): "7"}), [(1, 1)]).label[0] == 7
    with pytest.raises(InputError, match="must be text or numbers"):
        fewnode.save(fewnode.fit(graph, {(0, 0): date(2024, 1, 1), (2, 3): 7}), folder)


def test_columns_that_are_no_features_stay_out_of_the_model(maker, folder):
    fewnode.save(fewnode.fit(maker.orchard().select(ignore=["note"]), maker.LABELS), folder)
    assert sorted(fewnode.load(folder).prepared.graph.columns.column_names) == ["picked", "row", "weight"]


def test_a_model_may_be_saved_without_its_graph(prepare, maker, folder):
    fitted = prepare("auto").fit(maker.LABELS)
    fewnode.save(fitted, folder, keep_graph=False)
    assert not list(folder.glob("graph*"))
    assert_frame_equal(answers(fewnode.load(folder, maker.orchard())), answers(fitted))
    with pytest.raises(InputError, match="saved without its graph"):
        fewnode.load(folder)


def test_a_few_labelled_nodes_may_leave_the_graph_but_no_class(planted, folder):
    graph, classes = planted()
    labels = two_of_each(classes)
    fewnode.save(fewnode.fit(graph, labels), folder)

    def without(rows):
        kept = np.setdiff1d(range(90), rows)
        return Graph.from_arrays(graph.adjacency[kept][:, kept], graph.features[kept], ids=kept)

    shrunk = fewnode.load(folder, without(list(labels)[:1]))
    assert len(shrunk.task.labels) == 5
    assert any("left the graph" in note for note in shrunk.prepared.graph.notes)
    with pytest.raises(InputError, match="lacks 2 of the 6 nodes"):
        fewnode.load(folder, without(list(labels)[:2]))


def test_a_further_label_corrects_a_saved_one(prepare, maker, folder):
    fewnode.save(prepare("auto").fit(maker.LABELS), folder)
    corrected = fewnode.load(folder, labels={"apple-0": "plum"})
    assert corrected.predict(["apple-0"]).to_frame().label.tolist() == ["plum"]


def test_a_graph_that_does_not_fit_is_refused(planted, folder):
    graph, _ = planted()
    fewnode.save(fewnode.Auto().prepare(graph), folder)
    with pytest.raises(InputError, match="made with 36 columns"):
        fewnode.load(folder, replace(graph, features=graph.features[:, :9]))
    fewnode.save(fewnode.Auto().prepare(replace(graph, features=None)), folder)
    for other in (Graph.from_frames([("a", "b")]), planted(seed=1, features=False)[0]):
        with pytest.raises(InputError, match="belongs to another graph"):
            fewnode.load(folder, other)


def test_labels_are_not_put_on_another_graph_that_has_the_same_ids(planted, folder):
    (graph, classes), (other, _) = planted(), planted(seed=1)
    fitted = fewnode.fit(graph, two_of_each(classes))
    fewnode.save(fitted, folder)
    with pytest.raises(InputError, match="belongs to another graph"):
        fewnode.load(folder, other)
    for changed in (replace(graph, adjacency=other.adjacency), replace(graph, features=other.features)):
        assert len(fewnode.load(folder, changed).task.labels) == 6
    with pytest.raises(InputError, match="holds labels, which a model that is only prepared would erase"):
        fewnode.save(fitted.prepared, folder)
    fewnode.save(fitted.prepared, folder := folder.with_name("prepared"))
    assert "another graph than this" in fewnode.load(folder, other).graph.notes[0]


def test_papers_held_out_at_saving_are_classified_about_as_well(data_dir, folder):
    edges, nodes, truth = (
        pd.read_csv(data_dir / f"cora-abstracts/{name}.csv") for name in ("edges", "nodes", "truth")
    )
    truth = truth.set_index("paper").topic
    old = nodes.sample(frac=0.75, random_state=0)
    labels = truth[truth.index.isin(old.paper)].groupby(truth).sample(5, random_state=0)
    before = Graph.from_frames(edges[edges.isin(set(old.paper)).all(axis=1)], old)
    fewnode.save(fewnode.fit(before, labels), folder)
    prediction = fewnode.load(folder, Graph.from_frames(edges, nodes)).predict()
    seen = truth.index.isin(old.paper)
    assert (
        fewnode.score(prediction, truth[~seen]).accuracy
        > fewnode.score(prediction, truth[seen]).accuracy - 0.05
    )
