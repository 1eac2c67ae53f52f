"""What every registered method must do, on tiny settings. Run one with `pytest -k NAME`."""

import json
from dataclasses import asdict, replace
from functools import cached_property

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from numpy.testing import assert_allclose, assert_array_equal

import fewnode
from fewnode.core.prediction import Status
from fewnode.datasets import Dataset
from fewnode.methods.registry import method_class, method_names
from fewnode.tables.graph import Graph

NOVEL, BASE, VALIDATION = (0, 1, 2), (3, 4, 5), (6, 7)
SHOTS = 3


class Subject:
    """One method, prepared and fitted once for all the tests."""

    def __init__(self, name, graph, classes):
        self.method = method_class(name)(**{"device": "cpu", **method_class(name).tiny_settings})
        self.graph, self.classes = graph, classes
        self.labels = self.some_labels(NOVEL, 0, SHOTS)
        self.queries = [node for node in self.some_labels(NOVEL) if node not in self.labels]

    def some_labels(self, wanted, start=0, stop=None):
        members = {f"class {c}": np.flatnonzero(self.classes == c)[start:stop].tolist() for c in wanted}
        return {node: name for name, nodes in members.items() for node in nodes}

    def prepare(self, graph, base=None):
        if not self.method.abilities.uses_base_labels:
            return self.method.prepare(graph, base_labels=base)
        base, validation = self.some_labels(BASE), self.some_labels(VALIDATION)
        return self.method.prepare(graph, base_labels=base, validation_labels=validation, ways=3, shots=SHOTS)

    @cached_property
    def prepared(self):
        return self.prepare(self.graph)

    @cached_property
    def fitted(self):
        return self.prepared.fit(self.labels, candidates=[])

    @cached_property
    def answer(self):
        return self.fitted.predict(self.queries)

    def accuracy(self, prediction):
        return np.mean(prediction.to_frame().label == [f"class {c}" for c in self.classes[prediction.rows]])


@pytest.fixture(scope="module", params=method_names())
def subject(request, planted):
    return Subject(request.param, *planted(n_classes=8, size=20))


def assert_same(found, expected, tolerance=1e-5):
    assert_allclose(found.probabilities, expected.probabilities, atol=tolerance)
    assert_array_equal(found.status, expected.status)


def assert_well_formed(prediction):
    predicted = prediction.probabilities[prediction.status == Status.PREDICTED]
    assert len(predicted)
    assert np.isfinite(prediction.probabilities).all()
    assert predicted.min() >= 0
    assert_allclose(predicted.sum(axis=1), 1, atol=1e-3)


def test_it_is_described_and_rebuilt_from_its_settings(subject):
    method = subject.method
    stored = json.loads(json.dumps(asdict(method)))
    settings = {key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()}

    assert type(method)(**settings) == method
    assert not type(method).__doc__.startswith(f"{type(method).__name__}(")


def test_it_solves_an_easy_task(subject):
    assert_well_formed(subject.answer)
    assert subject.accuracy(subject.answer) >= 0.7


def test_it_takes_candidates_and_validation_labels(subject):
    validation = subject.some_labels(NOVEL, SHOTS, 2 * SHOTS)
    queries = [node for node in subject.queries if node not in validation]

    prediction = subject.prepared.fit(subject.labels, candidates=queries, validation=validation).predict(
        queries
    )

    assert_well_formed(prediction)
    assert subject.accuracy(prediction) >= 0.7


def test_a_query_gets_the_same_answer_alone_and_in_any_order(subject):
    backwards = subject.fitted.predict(subject.queries[::-1])
    alone = [subject.fitted.predict([node]).probabilities[0] for node in subject.queries[::20]]

    assert_allclose(backwards.probabilities[::-1], subject.answer.probabilities, atol=1e-4)
    assert_allclose(alone, subject.answer.probabilities[::20], atol=1e-4)


def test_tasks_are_independent_of_each_other_and_of_class_names(subject):
    """The first task is ragged, with another number of classes. The second renames the usual one."""
    ragged = subject.some_labels(NOVEL[:1], 5, 6) | subject.some_labels(NOVEL[1:2], 5, 9)
    renamed = {node: 9 - int(name[-1]) for node, name in reversed(subject.labels.items())}
    expected = subject.answer

    tasks = [subject.prepared.task(labels, candidates=[]) for labels in (ragged, renamed)]
    first, second = (fitted.predict(subject.queries) for fitted in subject.prepared.fit_many(tasks))

    assert_well_formed(first)
    assert_same(second, expected, tolerance=2e-3)
    assert second.classes[:3] == tuple(9 - int(name[-1]) for name in expected.classes[:3])
    assert_same(subject.fitted.predict(subject.queries), expected)


def test_it_depends_only_on_its_seed_and_on_what_it_declares(subject):
    abilities, graph, expected = subject.method.abilities, subject.graph, subject.answer
    if not abilities.uses_features:
        graph = replace(graph, features=graph.features[::-1])
    wrong_base = {node: f"base {node % 2}" for node in subject.some_labels(BASE)}
    before = Dataset("before", graph, subject.classes, ()).fingerprint
    random_state = torch.manual_seed(12345).get_state()

    fitted = subject.prepare(graph, wrong_base).fit(subject.labels, candidates=[])

    assert_same(fitted.predict(subject.queries), expected)
    assert torch.equal(torch.get_rng_state(), random_state)
    assert Dataset("after", graph, subject.classes, ()).fingerprint == before


@pytest.mark.parametrize("features", ["none", "signed"])
def test_it_copes_with_an_awkward_graph(subject, features):
    """Directed and weighted, with a node that has neither links nor features, and one label a class."""
    rng, n_nodes = np.random.default_rng(0), subject.graph.n_nodes
    links = sp.triu(subject.graph.adjacency, format="csr")
    links.data = rng.uniform(50, 200, links.nnz)
    links.resize(n_nodes + 1, n_nodes + 1)
    vectors = np.vstack(
        [rng.normal(size=(8, 5))[subject.classes] + rng.normal(size=(n_nodes, 5)), np.zeros(5)]
    )
    graph = Graph.from_arrays(links, vectors if features == "signed" else None, directed=True)

    prediction = subject.prepare(graph).fit(subject.some_labels(NOVEL, 0, 1)).predict()

    assert_well_formed(prediction)
    assert prediction.status[-1] == Status.NO_EVIDENCE


def test_a_saved_model_answers_the_same_or_saving_is_refused(subject, tmp_path):
    if not subject.method.abilities.savable:
        with pytest.raises(fewnode.InputError, match="save"):
            fewnode.save(subject.fitted, tmp_path / "model")
        return
    fewnode.save(subject.fitted, tmp_path / "model")
    loaded = fewnode.load(tmp_path / "model")

    assert_same(loaded.predict(subject.queries), subject.answer, tolerance=1e-3)
    rows = np.array(subject.queries)
    embeddings = [
        each.prepared.in_blocks(subject.method.embed, each.fit, rows) for each in (loaded, subject.fitted)
    ]
    if embeddings[1] is not None:
        assert_allclose(*embeddings, atol=1e-3)
