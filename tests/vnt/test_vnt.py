from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from numpy.testing import assert_allclose

from fewnode.core.errors import InputError
from fewnode.methods.registry import make_method
from fewnode.methods.vnt import VNT, VNTGPPE, backbone, export_prompt, fit_with_prompt, tuning
from fewnode.methods.vnt.gppe import SourceTasks
from fewnode.storage import load, save
from fewnode.tables.graph import Graph

TINY = {"width": 32, "pretrain_steps": 8, "tune_steps": 3, "device": "cpu"}
SOURCES = {"source_tasks": 6, "source_queries": 4, "evolve_steps": 4, "evolve_rate": 0.01}


def first(classes, counts, skip=0):
    """{row: class} of the first nodes of each class in `counts`."""
    return {int(row): c for c, n in counts.items() for row in np.flatnonzero(classes == c)[skip : skip + n]}


def accuracy(fitted, classes):
    frame = fitted.predict().to_frame()
    asked = np.isin(classes, fitted.task.labels.classes) & (frame.status != "given")
    return (frame.label[asked].to_numpy() == classes[asked]).mean()


def variant(prepared, **settings):
    return replace(prepared, method=replace(prepared.method, **settings))


@pytest.fixture(scope="module")
def world(planted):
    return planted(n_classes=6, size=20)


@pytest.fixture(scope="module")
def prepared(world):
    return VNT(**TINY).prepare(world[0])


@pytest.mark.parametrize(
    "settings",
    [
        {"preset": "paper"},
        {"preset": "paper", "ensemble": 5, "start": "prototype"},
        {"preset": "paper", "position": "none"},
        {"preset": "paper", "position": "diffusion"},
        {"preset": "paper", "encoder": "gcn", "alpha": 0},
        {"pretext": "links", "position": "graph-bert"},
        {"pretext": "positions", "alpha": 0},
        {"attention": "graph", "depth": 2},
        {"encoder": "gcn", "alpha": 0},
        {"encoder": "gcn", "alpha": 0, "frozen": False},
        {"frozen": False, "alpha": 0},
        {"frozen": False},
        {"classifier": "svm"},
        {"classifier": "mlp"},
        {"neighbours": 0},
    ],
    ids=str,
)
def test_each_variant_solves_an_easy_task_and_survives_saving(world, settings, tmp_path):
    graph, classes = world
    prepared = VNT(**TINY, **settings).prepare(graph)
    two = prepared.fit(first(classes, {0: 2, 1: 2}), candidates=[])
    fitted = prepared.fit(first(classes, dict.fromkeys(range(6), 2)))
    save(fitted, tmp_path / "model")

    assert min(accuracy(two, classes), accuracy(fitted, classes)) > 0.9
    assert_allclose(
        load(tmp_path / "model").predict().probabilities, fitted.predict().probabilities, atol=1e-4
    )


@pytest.mark.parametrize("frozen", [True, False])
def test_tuning_moves_the_prompt_and_leaves_the_pretrained_weights_bit_identical(world, prepared, frozen):
    labels = first(world[1], {0: 3, 1: 3})
    before = deepcopy(prepared.encoding.backbone.encoder.state_dict())

    fitted = variant(prepared, frozen=frozen).fit(labels)

    def unchanged(encoder):
        return all(torch.equal(value, before[key]) for key, value in encoder.state_dict().items())

    assert unchanged(prepared.encoding.backbone.encoder)
    assert unchanged(fitted.fit.tuned.backbone.encoder) == frozen
    assert (
        abs(export_prompt(fitted) - export_prompt(variant(prepared, tune_steps=0).fit(labels))).max() > 1e-3
    )


@pytest.mark.parametrize(
    "settings", [{}, {"objective": "support", "start": "random", "ensemble": 2}], ids=str
)
def test_a_batch_gives_what_its_tasks_give_alone(world, prepared, settings, monkeypatch):
    shapes = [{0: 2, 1: 2}, {2: 1, 3: 3}, {0: 1, 4: 1, 5: 1}, {4: 2, 5: 2}]
    tasks, model = [first(world[1], counts) for counts in shapes], variant(prepared, **settings)

    together = model.fit_many(tasks)
    monkeypatch.setattr(backbone, "NUMBERS_AT_ONCE", 20_000)

    for fitted, labels in zip(together, tasks, strict=True):
        alone = model.fit(labels)
        assert_allclose(export_prompt(fitted), export_prompt(alone), atol=1e-3)
        assert_allclose(fitted.predict().probabilities, alone.predict().probabilities, atol=1e-4)


def test_prompts_learn_to_ignore_edges_that_mislead():
    rng = np.random.default_rng(0)
    classes, cliques = np.arange(360) % 3, np.arange(360) // 30
    features = np.hstack([1.5 * np.eye(3)[classes], np.zeros((360, 21))]) + 0.4 * rng.normal(size=(360, 24))
    graph = Graph.from_arrays(cliques[:, None] == cliques, features)
    prepared = VNT(width=48, pretrain_steps=200, device="cpu").prepare(graph)
    tasks = [
        prepared.task({int(r): r % 3 for r in rng.choice(360, 18, False)}, candidates=[]) for _ in range(8)
    ]

    def mean_accuracy(model):
        return np.mean([accuracy(fitted, classes) for fitted in model.fit_many(tasks)])

    assert mean_accuracy(prepared) > mean_accuracy(variant(prepared, alpha=0)) + 0.1


@pytest.mark.parametrize(
    ("settings", "counts", "length"),
    [
        ({}, {0: 3, 1: 3}, 6),
        ({"alpha": 0.5}, {0: 3, 1: 3}, 3),
        ({"alpha": 2}, {0: 1, 1: 4}, 10),
        ({}, {0: 18, 1: 12}, 10),
        ({"prompts_per_class": 0}, {0: 18, 1: 12}, 30),
    ],
)
def test_the_prompt_has_alpha_n_k_virtual_nodes_up_to_a_cap(world, prepared, settings, counts, length):
    fitted = variant(prepared, ensemble=2, **settings).fit(first(world[1], counts))

    assert export_prompt(fitted).shape == (2, length, 32)


def test_many_labels_tune_on_a_share_that_has_every_class(world, prepared, monkeypatch):
    monkeypatch.setattr(tuning, "MOST_LABELS", 9)
    fitted = prepared.fit(first(world[1], {0: 15, 1: 15, 2: 1}), candidates=[])
    labels = fitted.task.labels

    assert sorted(tuning.tuning_share(labels, 0).counts) == [1, 3, 3]
    assert accuracy(fitted, world[1]) > 0.9


def test_candidates_refine_the_centres_but_not_in_the_papers_recipe(world, prepared):
    labels = first(world[1], {0: 1, 1: 1})
    queries = np.flatnonzero(world[1] < 2)

    def sureness(model, candidates):
        return model.fit(labels, candidates=candidates).predict(queries).confidence.mean()

    plain = variant(prepared, refine_centres=VNT(preset="paper").refine_centres)
    assert sureness(prepared, queries) > sureness(prepared, [])
    assert sureness(plain, queries) == sureness(plain, [])


def test_an_exported_prompt_is_reused_as_it_is_or_as_a_start(world, prepared):
    source, target = first(world[1], {0: 2, 1: 2}), first(world[1], {2: 1, 3: 1, 4: 1})
    fitted = prepared.fit(source)
    prompt = export_prompt(fitted)

    again, reused = (fit_with_prompt(prepared, labels, prompt) for labels in (source, target))
    tuned = fit_with_prompt(prepared, target, prompt, tune=True)

    assert_allclose(again.predict().probabilities, fitted.predict().probabilities, atol=1e-6)
    assert np.array_equal(export_prompt(reused), prompt)
    assert 0 < abs(export_prompt(tuned) - prompt).mean() < abs(prompt - prompt[:, ::-1]).mean()
    with pytest.raises(InputError, match=r"\(members, P, 32\)"):
        fit_with_prompt(prepared, target, prompt[0])
    with pytest.raises(InputError, match="no virtual nodes"):
        fit_with_prompt(make_method("poisson").prepare(world[0]), target, prompt)


@pytest.mark.parametrize("features", [True, False])
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_order_of_the_rows_does_not_matter(planted, preset, features):
    graph, classes = planted(features=features)
    order = np.random.default_rng(0).permutation(graph.n_nodes)
    matrix = graph.features[order] if features else None
    shuffled = Graph.from_arrays(graph.adjacency[order][:, order], matrix, ids=order.tolist())
    labels, nodes = first(classes, {0: 2, 1: 2, 2: 2}), range(graph.n_nodes)

    one, other = (
        VNT(**TINY, preset=preset).prepare(each).fit(labels).predict(nodes) for each in (graph, shuffled)
    )

    assert_allclose(one.probabilities, other.probabilities, atol=0.02)


@pytest.mark.parametrize("features", [True, False])
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_saved_model_classifies_a_grown_graph_with_the_same_weights(planted, preset, features, tmp_path):
    graph, classes = planted(size=40, features=features)
    matrix = graph.features[20:] if features else None
    small = Graph.from_arrays(graph.adjacency[20:, 20:], matrix, ids=list(range(20, 120)))
    fitted = VNT(**TINY, preset=preset).prepare(small).fit(first(classes, {0: 2, 1: 2, 2: 2}, skip=20))
    save(fitted, tmp_path / "model")

    grown = load(tmp_path / "model", graph)

    assert np.array_equal(export_prompt(grown), export_prompt(fitted))
    assert grown.predict(range(20)).to_frame().label.tolist() == classes[:20].tolist()


def test_one_numeric_column_separates_three_ranges():
    classes = np.arange(90) % 3
    column = classes[:, None] + 0.05 * np.random.default_rng(0).normal(size=(90, 1))
    prepared = VNT(**TINY).prepare(Graph.from_arrays(sp.csr_array((90, 90)), column + 1))

    assert accuracy(prepared.fit(first(classes, {0: 3, 1: 3, 2: 3})), classes) > 0.95


def test_variants_share_a_pretraining_only_when_asked_to(planted):
    graph, _ = planted(size=6)

    def pretrained(**settings):
        return VNT(**TINY, **settings).prepare(graph).encoding.backbone

    with backbone.shared_pretraining():
        one, same, other = pretrained(), pretrained(alpha=0, ensemble=3), pretrained(seed=1)

    assert one is same
    assert one is not other
    assert one is not pretrained()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"preset": "best"}, "preset must be one of 'default', 'paper', not 'best'"),
        ({"depth": 0}, "depth must be a whole number of at least 1"),
        ({"alpha": "1"}, "alpha must be a number of at least 0"),
        ({"frozen": "no"}, "frozen must be true or false"),
        ({"width": 30}, "multiple of the heads"),
        ({"encoder": "gcn"}, "Set alpha=0"),
        ({"position": "none"}, "set pretext=links"),
        ({"source_tasks": 1}, "0, or 2 up"),
        ({"frozen": False}, "frozen encoder"),
    ],
)
def test_bad_settings_say_what_would_do(settings, message):
    with pytest.raises(InputError, match=message):
        VNTGPPE(**settings)


def test_whole_graph_attention_refuses_a_large_graph():
    with pytest.raises(InputError, match="at most 5,000 nodes"):
        VNT(attention="graph").prepare(Graph.from_arrays(sp.csr_array((5001, 5001))))


class TestGPPE:
    @pytest.fixture
    def base(self, world):
        return first(world[1], {0: 8, 1: 8, 2: 8})

    def test_no_source_tasks_is_vnt(self, world, prepared, base):
        labels = first(world[1], {4: 2, 5: 2})
        gppe = VNTGPPE(**TINY, source_tasks=0).prepare(world[0], base_labels=base)

        assert np.array_equal(export_prompt(gppe.fit(labels)), export_prompt(prepared.fit(labels)))

    def test_it_refines_the_prompt_of_a_task_of_another_shape(self, world, prepared, base):
        labels = first(world[1], {3: 1, 4: 4, 5: 2})
        gppe = VNTGPPE(**TINY, **SOURCES).prepare(world[0], base_labels=base, ways=2, shots=1)
        before = deepcopy(gppe.encoding.evolution.state_dict())

        fitted = gppe.fit(labels)

        assert gppe.encoding.evolution.dictionary.shape == (6, 1, 32)
        assert abs(export_prompt(fitted) - export_prompt(prepared.fit(labels))).max() > 1e-3
        assert all(
            torch.equal(before[key], value) for key, value in gppe.encoding.evolution.state_dict().items()
        )
        assert accuracy(fitted, world[1]) > 0.9

    def test_validation_labels_choose_the_step_to_keep(self, world, base, monkeypatch):
        method = VNTGPPE(**TINY, **SOURCES)
        held = first(world[1], {3: 8, 4: 8})
        # Pretend that any refinement harms the validation tasks, which alone are scored without gradients.
        loss = SourceTasks.loss
        monkeypatch.setattr(
            SourceTasks,
            "loss",
            lambda self, p: loss(self, p) if p.requires_grad else (p - self.prompts).norm(),
        )

        checked = method.prepare(world[0], base_labels=base, validation_labels=held, ways=2)
        unchecked = method.prepare(world[0], base_labels=base, ways=2)

        assert not checked.encoding.evolution.transform.any()
        assert unchecked.encoding.evolution.transform.any()

    def test_the_papers_transfer_needs_tasks_of_one_shape(self, world, base):
        gppe = VNTGPPE(**TINY, **SOURCES, preset="paper").prepare(world[0], base_labels=base, ways=2, shots=2)

        assert accuracy(gppe.fit(first(world[1], {4: 2, 5: 2})), world[1]) > 0.9
        with pytest.raises(InputError, match="have 4 virtual nodes, and this task's has 2"):
            gppe.fit(first(world[1], {4: 1, 5: 1}))

    def test_too_few_base_labels_are_told_how_many_are_needed(self, world, base):
        with pytest.raises(InputError, match=r"2 classes with 11 labels each.*0 of their 3 classes"):
            VNTGPPE(**TINY).prepare(world[0], base_labels=base)
