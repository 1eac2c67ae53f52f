import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

from fewnode import InputError, NodeClassifier


@pytest.fixture
def data(planted):
    """X, y with two labels a class, the adjacency and the truth. The classes are 30, 20 and 10."""
    graph, classes = planted()
    truth = 30 - 10 * classes
    known = np.concatenate([np.flatnonzero(classes == number)[:2] for number in range(3)])
    return graph.features, np.where(np.isin(range(90), known), truth, -1), graph.adjacency, truth


def test_clone_copies_the_settings_and_nothing_learned(data):
    X, y, adjacency, _ = data
    fitted = NodeClassifier(seed=4, settings={"effort": "high"}).fit(X, y, graph=adjacency)
    copy = clone(fitted)
    assert copy.get_params() == fitted.get_params()
    with pytest.raises(NotFittedError):
        copy.predict(X)
    assert np.array_equal(copy.fit(X, y, graph=adjacency).predict_proba(X), fitted.predict_proba(X))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix, lambda X: None])
def test_unlabelled_rows_get_their_class(data, form):
    X, y, adjacency, truth = data
    model = NodeClassifier().fit(form(X), y, graph=adjacency)
    assert model.classes_.tolist() == [10, 20, 30]
    assert model.score(form(X), truth) > 0.9
    assert np.array_equal(model.classes_[model.predict_proba(form(X)).argmax(1)], model.transduction_)


@pytest.mark.parametrize("linked", [True, False])
def test_new_rows_are_new_nodes(data, linked):
    X, y, adjacency, truth = data
    model = NodeClassifier().fit(X[:70], y[:70], graph=adjacency[:70, :70])
    assert (model.predict(X[70:], graph=adjacency if linked else None) == truth[70:]).mean() >= 0.9


def test_text_classes_in_a_pipeline(data):
    X, y, adjacency, truth = data
    names = np.array([-1 if number < 0 else f"class {number}" for number in y], dtype=object)
    pipeline = make_pipeline(Normalizer(), NodeClassifier()).fit(X, names, nodeclassifier__graph=adjacency)
    assert pipeline.score(X, [f"class {number}" for number in truth]) > 0.9


def test_a_node_without_evidence_stays_unlabelled(data):
    _, y, adjacency, _ = data
    model = NodeClassifier().fit(None, np.append(y, -1), graph=sp.block_diag([adjacency, [[0]]]))
    assert model.transduction_[-1] == -1


def test_y_needs_an_entry_for_every_node(data):
    X, y, adjacency, _ = data
    with pytest.raises(InputError, match="6 entries for 90 nodes"):
        NodeClassifier().fit(X, y[y >= 0], graph=adjacency)


@pytest.mark.parametrize("solver", ["full", "randomized"])
def test_a_pipeline_with_pca_keeps_the_graph(data, solver):
    _, y, adjacency, truth = data
    noise = np.random.default_rng(0).normal(size=(90, 80))
    reduce = PCA(8, svd_solver=solver, random_state=0)
    pipeline = make_pipeline(reduce, NodeClassifier()).fit(noise, y, nodeclassifier__graph=adjacency)
    assert pipeline.score(noise, truth) > 0.8


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_fitted_rows_in_any_order_are_the_fitted_nodes(data, form):
    _, y, adjacency, _ = data
    noise, rows = np.random.default_rng(0).normal(size=(90, 4)), np.arange(89, 0, -2)
    model = NodeClassifier().fit(form(noise), y, graph=adjacency)
    assert np.array_equal(model.predict(form(noise[rows])), model.transduction_[rows])


def test_a_new_graph_of_the_same_size_is_used(data):
    _, y, adjacency, truth = data
    order = np.random.default_rng(0).permutation(90)
    model = NodeClassifier().fit(None, y, graph=adjacency[order][:, order])
    assert (model.transduction_ == truth).mean() < 0.7 < (model.predict(graph=adjacency) == truth).mean()


def test_columns_in_another_order_are_refused(data):
    X, y, adjacency, _ = data
    frame = pd.DataFrame(X).add_prefix("word")
    with pytest.raises(ValueError, match="same order"):
        NodeClassifier().fit(frame, y, graph=adjacency).predict(frame.iloc[:, ::-1])


def test_a_missing_class_is_no_label(data):
    X, y, adjacency, _ = data
    for given in (pd.Series(y).mask(y < 0), pd.Series(y.astype(str)).mask(y < 0)):
        assert len(NodeClassifier().fit(X, given, graph=adjacency).classes_) == 3
