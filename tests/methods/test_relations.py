from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
import torch

import fewnode
from fewnode import Graph
from fewnode.core.ids import NodeIds
from fewnode.core.labels import Labels
from fewnode.datasets.planted import Planted, generate_typed_graph
from fewnode.datasets.shop import generate_shop
from fewnode.methods.auto.relations import paths as paths_module
from fewnode.methods.auto.relations.far_labels import with_far_labels
from fewnode.methods.auto.relations.method import Auto
from fewnode.methods.auto.relations.paths import Mixture, find_paths
from fewnode.methods.auto.relations.projection import project
from fewnode.methods.auto.relations.selection import FOLDS, RESTART, STEPS, cross_validate
from fewnode.methods.auto.relations.steps import Schema
from fewnode.methods.explain import explain
from fewnode.ops.metapaths import sampled_product
from fewnode.tables.adjacency import Edges, build_adjacency, build_relations

CPU = torch.device("cpu")
PAPERS = {"author": 600, "paper": 1_500, "venue": 12, "tag": 200}
WRITTEN = [Planted("author", "paper", 3_000, 0.75), Planted("paper", "venue", 1_500, 0.9)]


def fit(data, shots=5, among=slice(600)):
    rows = np.arange(data.graph.n_nodes)[among]
    rows = np.concatenate([rows[data.targets[rows] == target][:shots] for target in range(data.n_classes)])
    return Auto().prepare(data.graph).fit(dict(zip(rows.tolist(), data.targets[rows].tolist(), strict=True)))


def accuracy(data, prediction):
    return (np.array([*prediction.classes, -1])[prediction.targets] == data.targets[prediction.rows]).mean()


def from_edges(kinds, sources, targets, types=None, directed=False):
    names, codes = np.unique([""] * len(sources) if types is None else types, return_inverse=True)
    edges = Edges(
        np.array(sources, dtype=int), np.array(targets, dtype=int), None, codes, tuple(names.tolist())
    )
    graph = Graph(NodeIds.numbered(len(kinds)), build_adjacency(edges, len(kinds), directed)[0], directed)
    graph = graph.with_kinds(kinds)
    return replace(graph, relations=build_relations(edges, graph.kinds, directed))


def mean_over_rows(dense):
    return dense / np.maximum(dense.sum(1, keepdims=True), 1e-12)


@pytest.fixture(scope="module")
def papers():
    data = generate_typed_graph(PAPERS, [*WRITTEN, Planted("author", "tag", 22_500)], 3)
    return data, fit(data)


@pytest.fixture(scope="module")
def tiny():
    sizes = {"author": 24, "paper": 30, "venue": 6}
    relations = [Planted("author", "paper", 60, 0.8), Planted("paper", "venue", 30, 0.8)]
    data = generate_typed_graph(sizes, [*relations, Planted("author", "author", 20)], 3)
    schema = Schema(data.graph, (0,), CPU)
    return data, schema, {path.name: path for path in find_paths(schema)}


def test_a_sampled_product_is_exact_for_short_rows_and_unbiased_for_long_ones():
    rng = np.random.default_rng(1)
    left, right = (sp.csr_array(rng.integers(2, size=shape).astype(float)) for shape in [(9, 7), (7, 20)])
    keys, exact = np.arange(left.nnz, dtype=np.uint64) << np.uint64(8), left @ mean_over_rows(right.toarray())
    assert np.allclose(sampled_product(left, right, keys, 20, 0).toarray(), exact)
    samples = [sampled_product(left, right, keys, 2, seed) for seed in range(400)]
    assert max(sample.nnz for sample in samples) <= 2 * left.nnz
    assert np.allclose(samples[0].sum(axis=1), left.sum(axis=1))
    assert np.abs(sum(samples).toarray() / 400 - exact).mean() < 0.1 * exact.mean()


def test_a_mixture_walks_as_the_dense_products_do(tiny):
    _, _, paths = tiny
    wrote, appeared = (step.matrix.toarray() for step in paths["author - paper - venue"].steps)
    knows = paths["author - author"].first.matrix.toarray()
    via_venue = wrote @ mean_over_rows(appeared) @ mean_over_rows(appeared.T) @ mean_over_rows(wrote.T)
    degrees = 0.5 * wrote.sum(1) + 2 * knows.sum(1)
    expected = (0.5 * via_venue + 2 * knows) / np.maximum(degrees, 1e-12)[:, None]
    walk = Mixture([paths["author - paper - venue"], paths["author - author"]], np.array([0.5, 2]))
    assert np.array_equal(knows, knows.T)
    assert np.allclose(walk @ torch.eye(24), expected, atol=1e-6)


def test_a_projection_shares_each_edge_among_the_others_at_its_far_end(tiny):
    _, schema, paths = tiny
    path = paths["author - paper - author"]
    wrote = path.first.matrix.toarray()
    others = np.maximum(wrote.sum(0) - wrote, 1e-12)
    expected = (wrote / others) @ wrote.T * (1 - np.eye(24))
    assert np.allclose(
        project(schema, [path], np.ones(1), 0).adjacency.toarray(), (expected + expected.T) / 2
    )


def test_cross_validation_equals_spreading_each_fold_apart(tiny):
    data, schema, paths = tiny
    walk = Mixture([paths["author - paper - venue"]], np.ones(1))
    step, degrees = (walk @ torch.eye(24)).double().numpy(), walk.degrees[:, 0].numpy()
    truth = data.targets[schema.home.rows]
    rows = np.concatenate([np.flatnonzero((truth == target) & (degrees > 0))[:4] for target in range(3)])
    reach = sum(np.linalg.matrix_power((1 - RESTART) * step, power) for power in range(STEPS + 1))
    folds, scores = np.arange(12) % FOLDS, []
    for row, fold in zip(rows, folds, strict=True):
        seen = rows[folds != fold]
        votes = np.array([(reach[row] / degrees.clip(1e-9))[seen[truth[seen] == k]].mean() for k in range(3)])
        scores.append((votes - votes.mean())[truth[row]] / (votes.std() + 1e-30))
    found, _ = cross_validate(walk, Labels(rows, truth[rows], (0, 1, 2)))
    assert found == pytest.approx(sum(scores) / 12**0.5, abs=1e-3)


def test_far_labels_reach_along_a_chain_and_keep_what_is_left_for_other_classes():
    chain = Graph.from_arrays(sp.eye_array(30, k=1))
    chances = with_far_labels(
        torch.tensor([[0.401, 0.399]] * 30), chain, Labels(np.array([0, 29]), np.arange(2), (0, 1))
    )
    assert chances[1:-1].argmax(1).tolist() == [0] * 14 + [1] * 14
    assert np.allclose(chances.sum(1), 0.8)


def test_a_noisy_relation_is_left_out_and_the_path_is_named(papers):
    data, fitted = papers
    note = fitted.predict().review.notes[0]
    assert note.startswith("Relied mostly on author - paper - venue")
    assert "Left out author - tag - author." in note
    merged = fit(replace(data, graph=data.graph.with_kinds(None))).predict(range(600))
    assert accuracy(data, fitted.predict()) > max(0.8, accuracy(data, merged) + 0.1)


def test_one_label_a_class_is_enough_to_leave_out_noise(papers):
    assert "Left out author - tag - author." in fit(papers[0], shots=1).predict().review.notes[0]


def test_the_labels_overrule_a_relation_that_is_coherent_but_beside_the_point():
    data = generate_typed_graph(PAPERS, [*WRITTEN, Planted("author", "tag", 22_500, 0.6, decoy=True)], 3)
    assert accuracy(data, fit(data, shots=10).predict()) > 0.8


def test_labels_that_were_asked_for_as_hard_do_not_drop_the_relation_that_carries_the_classes():
    shop = generate_shop()
    prepared = fewnode.prepare(Graph.from_frames(shop.edges, shop.nodes), seed=1)
    truth, labels = dict(shop.truth.to_numpy()), {}
    for count in (12, 6, 6, 6):
        labels |= {node: truth[node] for node in fewnode.suggest(prepared, labels or None, count)}
    found = fewnode.classify(prepared, labels).to_frame()
    assert (found.label == found.node.map(truth)).mean() > 0.75


def test_relations_within_one_kind_are_told_apart():
    relations = [Planted("a", "a", 2_400, 0.8, name="trusts"), Planted("a", "a", 12_000, name="saw")]
    data = generate_typed_graph({"a": 600}, relations, 3)
    prediction = fit(data).predict()
    assert prediction.review.notes[0].startswith("Relied mostly on node - node (trusts)")
    assert accuracy(data, prediction) > 0.9


def test_labels_on_one_kind_answer_for_another(papers):
    data, fitted = papers
    venues = fitted.predict(kind="venue")
    assert (len(venues), accuracy(data, venues)) == (12, 1)
    assert accuracy(data, fitted.predict(kind="paper")) > 0.55
    assert fitted.predict(kind="tag").confidence.mean() < 0.5 < venues.confidence.mean()


def test_a_relation_that_was_left_out_tells_other_kinds_nothing():
    relations = [
        Planted("item", "user", 3_000, 0.9, name="bought"),
        Planted("item", "user", 15_000, name="saw"),
    ]
    data = generate_typed_graph({"item": 600, "user": 300}, relations, 3)
    assert fit(data).predict(kind="user").confidence.mean() > 0.7


def test_a_kind_without_features_has_its_neighbours():
    relations = [Planted("author", "paper", 1_500, 1.0)]
    data = generate_typed_graph({"author": 300, "paper": 30_000}, relations, 3, signals={"paper": 0.5})
    assert accuracy(data, fit(data, among=slice(300)).predict()) > 0.9


def test_relations_past_the_budget_are_pooled(monkeypatch):
    monkeypatch.setattr(paths_module, "VALUES_AT_LEAST", 0)
    relations = [Planted("item", "tag", 200, 0.8, name=f"r{number}") for number in range(100)]
    graph = generate_typed_graph({"item": 2_000, "tag": 100}, relations).graph
    paths = find_paths(Schema(graph, (0,), CPU))
    assert len(paths) < 50
    assert sum(path.cost for path in paths) <= paths_module.VALUES_AN_EDGE * graph.n_edges
    assert sum(path.first.links.nnz for path in paths) > 0.95 * graph.n_edges


def test_the_order_of_the_rows_does_not_matter(papers):
    data, fitted = papers
    order = np.random.default_rng(0).permutation(data.graph.n_nodes)
    graph = Graph.from_arrays(data.graph.adjacency[order][:, order], ids=order.tolist())
    graph = graph.with_kinds(np.array(data.graph.kinds.names)[data.graph.kinds.codes[order]])
    shuffled = Auto().prepare(graph).fit(fitted.task.labels.to_dict(data.graph.ids)).predict(range(600))
    assert np.allclose(shuffled.probabilities, fitted.predict().probabilities, atol=1e-3)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    ("kinds", "sources", "targets", "types", "expected"),
    [
        ("aaaabb", [0, 1, 2, 3], [4, 4, 5, 5], None, {1: "x", 3: "y", 4: "x", 5: "y"}),
        ("aaaabb", [0, 2, 4], [1, 3, 5], None, {1: "x", 3: "y", 4: None}),
        ("aaaaaa", [0, 2], [1, 3], ["p", "q"], {1: "x", 3: "y", 4: None}),
        ("abbabb", [0, 2], [1, 3], None, {1: "x", 3: "y", 4: None}),
        ("ababcc", [0, 2, 1], [1, 3, 4], None, {1: "x", 3: "y", 4: "x", 5: None}),
        ("aaaabb", [4], [5], None, {1: None, 4: None}),
    ],
)
def test_the_smallest_graphs(kinds, sources, targets, types, expected, directed):
    prepared = Auto().prepare(from_edges(list(kinds), sources, targets, types, directed))
    fitted = prepared.fit({0: "x", 2: "y"})
    assert fitted.predict(expected).to_frame().label.tolist() == list(expected.values())
    assert np.isfinite(prepared.embed()).all()
    assert np.isfinite(fitted.embed()).all()


def test_an_explanation_names_a_node_that_both_reach_along_a_path_in_use(papers):
    data, fitted = papers
    frame = fitted.explain().dropna(subset="via")
    names, links = np.array(data.graph.kinds.names)[data.graph.kinds.codes], data.graph.adjacency
    via = frame.via.to_numpy(dtype=int)
    assert len(frame) > 500
    assert set(names[via]) <= {"venue", "paper"}
    reach = links[:600] @ sp.diags_array((names == "paper") * 1.0) @ (links + sp.eye_array(len(names)))
    assert (reach[frame.node, via] * reach[frame.source, via]).all()
    first = frame.query("rank == 1").iloc[0]
    assert explain(fitted, [first.node]).to_text()[0].as_py().startswith(f"{first.source} (via {first.via})")


@pytest.mark.parametrize("writers_a_film", [1, 3])
def test_labels_pass_between_roles(writers_a_film):
    # People 0 to 99 act and 100 to 199 write. Even ones work on even films, and odd ones on odd films.
    rng, roles = np.random.default_rng(0), np.repeat([0, 1], [3, writers_a_film])
    films, roles = np.repeat(np.arange(200, 500), len(roles)), np.tile(roles, 300)
    people = 100 * roles + 2 * rng.integers(50, size=len(films)) + films % 2
    graph = from_edges(["person"] * 200 + ["film"] * 300, people, films, np.array(["acts", "writes"])[roles])
    writers = np.unique(people[roles == 1])
    prediction = Auto().prepare(graph).fit({person: person % 2 for person in range(6)}).predict(writers)
    assert (prediction.to_frame().label == writers % 2).mean() > 0.95


def test_many_small_relations_that_agree_are_all_kept():
    relations = [Planted("a", "a", 40, 0.8, name=f"r{number}") for number in range(100)]
    data = generate_typed_graph({"a": 600}, relations, 3)
    assert "Left out" not in fit(data).predict().review.notes[0]
