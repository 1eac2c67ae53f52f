"""What every registered method must do, on tiny settings. Run one with `pytest -k NAME`."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, fields, replace
from functools import cached_property

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torch.optim.optimizer import register_optimizer_step_pre_hook

import fewnode
from fewnode.core.prediction import Status
from fewnode.datasets import Dataset
from fewnode.methods.registry import method_class, method_names
from fewnode.tables.graph import Graph

NOVEL, BASE, VALIDATION = (0, 1, 2), (3, 4, 5), (6, 7)
SHOTS = 3
# Enough pretraining to show, for the methods that have these settings.
LONGER = {"width": 12, "steps": 80, "learning_rate": 0.01, "patience": None, "device": "cpu"}
LONGER |= {"preset": "paper", "depth": 2, "pretrain_steps": 60, "pretrain_rate": 0.005}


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
    assert predicted.sum(axis=1).max() <= 1 + 1e-3


def test_it_is_described_and_rebuilt_from_its_settings(subject):
    method = subject.method
    stored = json.loads(json.dumps(asdict(method)))
    settings = {key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()}

    assert type(method)(**settings) == method
    assert not type(method).__doc__.startswith(f"{type(method).__name__}(")


def test_it_solves_an_easy_task(subject):
    assert_well_formed(subject.answer)
    assert subject.accuracy(subject.answer) >= 0.7


def test_only_a_class_with_no_label_takes_from_the_chances(subject):
    prediction = subject.answer
    if subject.method.abilities.finds_other_classes:
        names = sorted(set(subject.labels.values()))
        prediction = subject.prepared.fit(subject.labels, classes=names, candidates=[]).predict(
            subject.queries
        )

    assert_allclose(prediction.probabilities.sum(axis=1), 1, atol=1e-3)


@pytest.fixture(scope="module")
def noisy():
    """Three of 153 columns tell the classes. A narrow encoder loses them, unless the edges teach it which."""
    rng, classes = np.random.default_rng(0), np.arange(200) % 8
    links = np.triu(rng.random((200, 200)) < np.where(classes[:, None] == classes, 0.18, 0.005), 1)
    corners = 2 * (classes[:, None] >> np.arange(3) & 1) - 1
    return Graph.from_arrays(links, np.hstack([1.2 * corners, rng.normal(size=(200, 150))])), classes


@contextmanager
def idle_optimisers():
    """Inside, a step of any optimiser changes no weight. Yields a list that grows with each step."""
    steps = []
    with register_optimizer_step_pre_hook(lambda optimiser, *_: steps.append(optimiser.zero_grad())):
        yield steps


def test_its_pretraining_beats_its_first_weights(subject, noisy):
    """An untrained encoder solves the easy task, since any smoothing of its features does."""
    (graph, classes), kind = noisy, type(subject.method)
    if kind.abilities.uses_base_labels or not kind.abilities.uses_features:
        pytest.skip("it learns from base labels, or has nothing to start from")
    with idle_optimisers() as steps:
        subject.prepare(subject.graph)
    if not steps:
        pytest.skip("it does not pretrain")
    names = {field.name for field in fields(kind)}
    method = kind(**kind.tiny_settings | {key: value for key, value in LONGER.items() if key in names})
    tasks = [{node: node % 8 for node in range(first, first + 8)} for first in range(0, 48, 8)]

    def accuracy(prepared):
        fits = prepared.fit_many([prepared.task(labels, candidates=[]) for labels in tasks])
        return np.mean([fitted.predict().to_frame().label[48:] == classes[48:] for fitted in fits])

    with idle_optimisers():
        untrained = method.prepare(graph)

    assert accuracy(method.prepare(graph)) > accuracy(untrained) + 0.05


def test_fits_in_threads_do_not_disturb_each_other(subject):
    def answer(_):
        return subject.prepared.fit(subject.labels, candidates=[]).predict(subject.queries)

    expected = subject.answer
    with ThreadPoolExecutor(2) as pool:
        for found in pool.map(answer, range(2)):
            assert_same(found, expected)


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
