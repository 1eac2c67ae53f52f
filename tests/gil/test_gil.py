"""GIL as a user meets it."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from numpy.testing import assert_allclose

import fewnode
from fewnode.core.errors import InputError
from fewnode.core.ids import NodeIds
from fewnode.methods.explain import explain
from fewnode.methods.gil import GIL
from fewnode.methods.gil.batches import Batches, Known
from fewnode.methods.gil.training import Trainer
from fewnode.tables.graph import Graph

SHORT = {"width": 16, "pretrain_steps": 20, "meta_steps": 8, "device": "cpu"}


def first(classes, stop, start=0):
    return {
        int(node): int(c) for c in np.unique(classes) for node in np.flatnonzero(classes == c)[start:stop]
    }


def accuracy(fitted, classes):
    frame = fitted.predict().to_frame()[: len(classes)]
    return (frame.label == classes)[frame.status != "given"].mean()


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"layers": 3},
        {"pooling": "max"},
        {"representation": False},
        {"reachability": False},
        {"relation": False},
        {"symmetric": True, "loss": "squared", "second_order": True},
    ],
    ids=str,
)
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_each_variant_learns(planted, preset, settings):
    graph, classes = planted()
    method = GIL(preset=preset, **SHORT | {"pretrain_steps": 100 if preset == "paper" else 20}, **settings)
    fitted = method.prepare(graph).fit(first(classes, 4), validation=first(classes, 8, 4))
    assert accuracy(fitted, classes) > 0.8


@pytest.mark.parametrize("candidates", [None, []])
@pytest.mark.parametrize("features", [True, False])
def test_one_label_a_class_is_enough(planted, features, candidates):
    graph, classes = planted(features=features)
    assert accuracy(GIL(**SHORT).prepare(graph).fit(first(classes, 1), candidates=candidates), classes) > 0.9


def test_among_many_classes_of_one_label_the_walks_decide(tmp_path):
    """Each of 40 classes shares a hub, and the features are noise."""
    classes = np.arange(240) % 40
    links = sp.coo_array((np.ones(240), (np.arange(240), 240 + classes)), (280, 280))
    graph = Graph.from_arrays(links, np.random.default_rng(0).normal(size=(280, 32)))
    fitted = GIL(**SHORT, diffusion=0).prepare(graph).fit(first(classes, 1))
    fewnode.save(fitted, tmp_path / "model")

    assert accuracy(fitted, classes) > 0.95
    assert_allclose(fewnode.load(tmp_path / "model").fit.probabilities, fitted.fit.probabilities, atol=1e-4)


def test_one_numeric_column_tells_three_classes_apart_without_edges():
    classes = np.arange(90) % 3
    column = classes[:, None] + 1 + np.random.default_rng(0).normal(0, 0.1, (90, 1))
    graph = Graph.from_arrays(sp.csr_array((90, 90)), column)
    assert accuracy(GIL().prepare(graph).fit(first(classes, 5)), classes) > 0.9


def test_meta_optimisation_learns_from_the_validation_labels(planted):
    """The only training labels are swapped, so a right answer can come only from the validation labels."""
    graph, classes = planted(n_classes=2)
    swapped = {node: 1 - name for node, name in first(classes, 2).items()}
    for steps, low, high in [(0, 0, 0.3), (40, 0.8, 1)]:
        method = GIL(preset="paper", **SHORT | {"meta_steps": steps}, beta=0.05)
        fitted = method.prepare(graph).fit(swapped, validation=first(classes, 12, 2))
        assert low <= accuracy(fitted, classes) <= high


def test_its_own_splits_are_disjoint_and_only_candidates_are_pseudo_labelled(planted):
    graph, classes = planted()
    method = GIL(**SHORT)
    prepared = method.prepare(graph)
    task = prepared.task(first(classes, 4), candidates=range(80, 85))
    known = Known.of(task, graph.ids.keys, method, 0)
    batches = Batches.of(method, prepared.encoding, known, task.candidates, 0)
    for inner, outer in zip(batches.training, batches.meta, strict=True):
        assert sorted([*inner.queries.tolist(), *outer.queries[:6].tolist()]) == [*range(12)]
        assert inner.targets.bincount().tolist() == [2, 2, 2]
    assert sum(len(batch.queries) - len(batch.targets) for batch in batches.meta) == 5


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_node_that_no_label_reaches_gets_finite_scores(planted, preset):
    graph, classes = planted()
    features = sp.vstack([sp.csr_array(graph.features), sp.csr_array(graph.features)[[89]]])
    island = Graph.from_arrays(sp.block_diag([graph.adjacency, [[0]]]), features)
    fitted = GIL(preset=preset, **SHORT).prepare(island).fit(first(classes, 5))

    assert fitted.fit.probabilities.isfinite().all()
    assert fitted.predict([90]).to_frame().status[0] == "predicted"
    assert explain(fitted, np.array([90]), top=1).to_text()[0].as_py().endswith("(no path)")


def test_explanations_name_near_labels_of_the_predicted_class(planted):
    graph, classes = planted()
    labels, validation = first(classes, 2), first(classes, 4, 2)
    fitted = GIL(**SHORT).prepare(graph).fit(labels, validation=validation)
    rows = np.setdiff1d(np.arange(90), [*labels, *validation])

    found = explain(fitted, rows, top=4)

    assert found.basis == "influence"
    assert set(found.sources.ravel()) == {*labels, *validation}
    assert (classes[found.sources] == classes[rows, None]).all()
    assert_allclose(found.weights.sum(axis=1), 1, atol=1e-5)
    assert (found.steps[:, 0] == found.steps.min(axis=1)).mean() > 0.9


def test_the_order_of_rows_does_not_matter(planted):
    graph, classes = planted()
    order = np.random.default_rng(0).permutation(90)
    shuffled = Graph.from_arrays(graph.adjacency[order][:, order], graph.features[order])
    shuffled = replace(shuffled, ids=NodeIds(graph.ids.text.take(order), order))
    method = GIL(**SHORT, max_neighbours=3, max_references=6)
    found = [method.prepare(each).fit(first(classes, 3)).predict(range(90)) for each in (graph, shuffled)]
    assert_allclose(found[0].probabilities, found[1].probabilities, atol=2e-3)


@pytest.mark.parametrize("features", [True, False])
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_saved_model_serves_a_grown_graph_without_training(
    planted, preset, features, tmp_path, monkeypatch
):
    grown, classes = planted(features=features)
    small = Graph.from_arrays(grown.adjacency[:70, :70], grown.features[:70] if features else None)
    method = GIL(preset=preset, **SHORT | {"pretrain_steps": 50})
    fitted = method.prepare(small).fit(first(classes, 3), validation=first(classes, 5, 3))
    fewnode.save(fitted, tmp_path / "model")
    monkeypatch.delattr(Trainer, "of")

    loaded = fewnode.load(tmp_path / "model", grown)

    assert (loaded.predict(range(70, 90)).to_frame().label == classes[70:]).mean() > 0.9
    before, after = (method.state(each.prepared.encoding, each.fit) for each in (fitted, loaded))
    torch.testing.assert_close(after, before, rtol=0, atol=0)


def test_embeddings_follow_the_nodes_asked_for_and_separate_the_classes(planted):
    graph, classes = planted()
    fitted = GIL(**SHORT).prepare(graph).fit(first(classes, 3))
    everything = fitted.embed()
    centres = np.stack([everything[classes == c].mean(axis=0) for c in range(3)])

    assert_allclose(fitted.embed([7, 2, 7]), everything[[7, 2, 7]], atol=1e-6)
    assert (np.linalg.norm(everything[:, None] - centres, axis=2).argmin(axis=1) == classes).mean() > 0.95


def test_dp_is_the_mean_path_length_unless_capped():
    chain = Graph.from_arrays(sp.eye_array(29, k=1), np.ones((29, 2)))
    assert [GIL(preset=p).prepare(chain).encoding.walks.steps for p in ("paper", "default")] == [10, 4]


def test_walks_that_cannot_fit_are_refused(monkeypatch):
    monkeypatch.setattr("fewnode.core.limits.free_memory", lambda: 2**30)
    chain = Graph.from_arrays(sp.eye_array(5000, k=1), np.ones((5000, 2)))
    with pytest.raises(InputError, match="max_path_steps"):
        GIL(preset="paper").prepare(chain)


def test_divergence_is_reported(planted):
    graph, classes = planted()
    with pytest.raises(InputError, match="diverged"):
        GIL(preset="paper", **SHORT, pretrain_rate=1e9).prepare(graph).fit(first(classes, 3))


def test_a_given_setting_overrides_the_preset():
    method = GIL(preset="paper", layers=3)
    assert (method.layers, method.width, method.meta_steps, method.alpha) == (3, 128, 1200, 0.001)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"preset": "fast"}, "preset must be one of 'default', 'paper', not 'fast'"),
        ({"layers": 4}, "layers must be one of 1, 2, 3, not 4"),
        ({"pooling": "sum"}, "pooling must be one of 'mean', 'max', not 'sum'"),
        ({"dropout": 1}, "dropout must be a number of at least 0 and below 1, not 1"),
        ({"width": 2.5}, "width must be a whole number of at least 1, not 2.5"),
        ({"relation": "no"}, "relation must be true or false, not 'no'"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        GIL(**settings)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_gpu_agrees_with_the_cpu(planted, preset):
    graph, classes = planted()
    methods = [GIL(preset=preset, **SHORT | {"device": device}, dropout=0) for device in ("cpu", "cuda")]
    found = [method.prepare(graph).fit(first(classes, 3)).predict().probabilities for method in methods]
    assert_allclose(*found, atol=0.02)
