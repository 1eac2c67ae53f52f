"""GIL's equations against slow dense versions."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from numpy.testing import assert_allclose

from fewnode.methods.contract import seeded
from fewnode.methods.gil import GIL
from fewnode.methods.gil.field import Operators
from fewnode.methods.gil.inference import Fit
from fewnode.methods.gil.network import Network
from fewnode.methods.gil.references import even_sample
from fewnode.methods.gil.training import Trainer, meta_gradient
from fewnode.tables.graph import Graph

N, CPU = 60, torch.device("cpu")
LABELS = {node: node % 3 for node in range(9)}
VALIDATION = {node: node % 3 for node in range(9, 15)}


def random_graph(directed=False, degree=1.5):
    features = sp.random_array((N, 20), density=0.3, rng=1, format="csr")
    return Graph.from_arrays(sp.random_array((N, N), density=degree / N, rng=0), features, directed=directed)


def shaken(weights):
    """No weight is zero, so that each has an effect and no ReLU sits on its corner."""
    generator = torch.Generator().manual_seed(0)
    return {k: v.detach() + 0.3 * torch.randn(v.shape, generator=generator) for k, v in weights.items()}


def trainer_for(graph, **settings):
    method = GIL(**{"preset": "paper", "width": 4, "dropout": 0.0, "device": "cpu", **settings})
    prepared = method.prepare(graph)
    with seeded(0):
        trainer = Trainer.of(
            Network(method), prepared.encoding, prepared.task(LABELS, validation=VALIDATION), 0
        )
    return replace(trainer, weights=shaken(trainer.weights)), prepared.encoding


def dense_representation(graph, features, weights, settings):
    edges = graph.undirected.toarray().astype(np.float64)
    scale = np.maximum(edges.sum(axis=1), 1e-30) ** -0.5
    laplacian = np.eye(N) - scale[:, None] * edges * scale
    values, vectors = np.linalg.eigh(laplacian - np.eye(N))
    around = edges + np.eye(N) * edges[edges > 0].mean()
    signal = features
    for layer in range(settings.layers):
        total = weights[f"conv{layer}.bias"].numpy()
        for k in range(settings.order):
            polynomial = vectors * np.cos(k * np.arccos(values.clip(-1, 1))) @ vectors.T
            total = total + polynomial @ signal @ weights[f"conv{layer}.{k}"].numpy()
        total = np.maximum(total, 0)
        if settings.pooling == "max":
            signal = np.stack([total[row > 0].max(axis=0) for row in around])
        else:
            mean = around / around.sum(axis=1, keepdims=True) @ total
            signal = settings.own_share * total + (1 - settings.own_share) * mean
    return signal


@pytest.mark.parametrize("sparse", [True, False])
@pytest.mark.parametrize(
    ("layers", "order", "pooling", "own_share"),
    [(1, 1, "mean", 0), (1, 4, "mean", 0.75), (2, 2, "mean", 0), (2, 3, "max", 0), (3, 2, "mean", 0)],
)
def test_the_convolution_equals_the_dense_chebyshev_sum(sparse, layers, order, pooling, own_share):
    graph = random_graph(degree=1.0)
    method = GIL(layers=layers, order=order, pooling=pooling, own_share=own_share, width=4)
    network, dense = Network(method), graph.features.toarray()
    operators = Operators.of(graph, graph.features if sparse else torch.tensor(dense), method, CPU)
    weights = shaken(network.initial_weights(20, 3, 0))
    expected, rows = dense_representation(graph, dense, weights, method), np.array([41, 3, 17])

    assert expected[rows].max() > 0.1
    assert_allclose(network.represent(weights, operators.whole()), expected, atol=1e-4)
    assert_allclose(network.represent(weights, operators.around(rows)), expected[rows], atol=1e-4)


def test_a_field_holds_only_the_rows_that_a_node_depends_on():
    chain = Graph.from_arrays(sp.eye_array(1000, k=1), sp.eye_array(1000))
    field = Operators.of(chain, chain.features, GIL(preset="paper"), CPU).around(np.array([500]))
    assert [sorted(part.indices.tolist()) for part in field.signal] == [
        [*range(497, 504)],
        [*range(496, 505)],
    ]


def test_a_hub_keeps_a_few_neighbours_that_stand_for_all():
    star = sp.coo_array((np.ones(99), (np.zeros(99, int), np.arange(1, 100))), shape=(100, 100))
    operators = Operators.of(Graph.from_arrays(star), torch.ones(100, 1), GIL(own_share=0.5), CPU)
    pool = operators.around(np.array([0]), max_neighbours=4).layers[0].pool.to_scipy().toarray()
    assert_allclose(pool, [[0.505, *[0.495 / 4] * 4]], atol=1e-6)


@pytest.mark.parametrize(("directed", "symmetric"), [(False, False), (True, False), (True, True)])
def test_scores_equal_equations_2_to_4_and_a_node_is_never_its_own_reference(directed, symmetric):
    graph = random_graph(directed, degree=3)
    trainer, encoding = trainer_for(graph, symmetric=symmetric)
    network, known = trainer.network, trainer.known
    # Chances are small, and must be magnified for the weights to differ much.
    weights = trainer.weights | {"path0": 10 * trainer.weights["path0"]}
    theta = {name: value.double().numpy() for name, value in weights.items()}
    nodes = network.represent(weights, encoding.operators.whole()).numpy()
    edges = graph.adjacency.toarray()
    walk = edges / np.maximum(edges.sum(axis=1, keepdims=True), 1e-30)
    paths = np.stack([np.linalg.matrix_power(walk, t + 1) for t in range(encoding.walks.steps)], axis=2)
    hidden = paths + symmetric * paths.transpose(1, 0, 2)
    for name in ("path0", "path1"):
        hidden = np.maximum(hidden @ theta[name].T + theta[f"{name}.bias"][:, 0], 0)
    w = (np.logaddexp(0, hidden @ theta["path2"][0] + theta["path2.bias"][0]) + 1e-6) * (1 - np.eye(N))
    expected = np.empty((N, 3))
    for c in range(3):
        members = [node for node, target in LABELS.items() if target == c]
        reference = w[members].T @ nodes[members] / w[members].sum(axis=0)[:, None]
        phi_r = np.concatenate([theta["reference"][c], theta["query"][c]])
        expected[:, c] = np.hstack([reference, nodes]) @ phi_r + theta["query.bias"][c]

    fit = Fit.of(network, encoding, known, weights)
    assert_allclose(fit.probabilities[9:], torch.tensor(expected[9:]).softmax(dim=1), atol=1e-5)
    rows = known.rows[known.deal(0, 9, network.settings)[0]]
    assert_allclose(trainer.batches.training[0].scores(network, weights), expected[rows], atol=1e-4)

    influence = fit.influence(network, encoding, torch.arange(15, N)).to_dense()
    shares = w[:9, 15:].T * (expected[15:].argmax(axis=1)[:, None] == np.arange(9) % 3)
    assert_allclose(influence[:, :9], shares / shares.sum(axis=1, keepdims=True), atol=1e-4)


def test_the_default_relation_is_the_same_in_training_and_in_prediction():
    trainer, encoding = trainer_for(
        random_graph(), preset="default", merge_validation=False, pseudo_queries=0
    )
    known, network = trainer.known, trainer.network
    rows = known.rows[known.deal(9, 15, network.settings)[0]]
    found = trainer.batches.meta[0].scores(network, trainer.weights).softmax(dim=1)
    assert_allclose(found, Fit.of(network, encoding, known, trainer.weights).probabilities[rows], atol=1e-5)


def in_double(batch):
    paths = replace(batch.paths, chances=batch.paths.chances.double())
    field = batch.field
    if torch.is_tensor(field.signal):
        field = field._replace(signal=field.signal.double())
    return replace(
        batch, field=field, paths=paths, others=batch.others.double(), members=batch.members.double()
    )


@pytest.mark.parametrize(
    "settings",
    [{}, {"pooling": "max", "inner_steps": 2}, {"preset": "default", "loss": "squared"}],
    ids=str,
)
def test_the_second_order_meta_gradient_matches_finite_differences(settings):
    trainer, _ = trainer_for(random_graph(), alpha=0.3, second_order=True, **settings)
    method = trainer.network.settings
    inner = partial(trainer.loss, in_double(trainer.batches.training[0]), None)
    outer = partial(trainer.loss, in_double(trainer.batches.meta[0]), None)
    weights = {name: value.double().requires_grad_() for name, value in trainer.weights.items()}
    direction = shaken({name: 0 * value for name, value in weights.items()})

    def objective(shift):
        theta = {name: value + shift * direction[name] for name, value in weights.items()}
        for _ in range(method.inner_steps):
            slopes = dict(zip(theta, torch.autograd.grad(inner(theta), list(theta.values())), strict=True))
            theta = {name: value - 0.3 * slopes[name] for name, value in theta.items()}
        return outer(theta).item()

    def slope(settings):
        gradient = meta_gradient(weights, inner, outer, settings)
        return sum((g * d).sum().item() for g, d in zip(gradient, direction.values(), strict=True))

    measured = (objective(1e-7) - objective(-1e-7)) / 2e-7
    assert slope(method) == pytest.approx(measured, rel=1e-5)
    assert slope(replace(method, second_order=False)) != pytest.approx(measured, rel=1e-2)


def test_the_final_update_is_a_step_of_equation_6_on_the_training_nodes():
    trainer, _ = trainer_for(random_graph(), alpha=0.1, layers=1)
    for value in trainer.weights.values():
        value.requires_grad_()
    bias = trainer.weights["query.bias"]
    (batch,) = trainer.batches.training
    errors = batch.scores(trainer.network, trainer.weights).softmax(dim=1) - torch.eye(3)[batch.targets]
    assert_allclose(
        trainer.final_update()["query.bias"], (bias - 0.1 * errors.mean(dim=0)).detach(), atol=1e-6
    )


@pytest.mark.parametrize(("cap", "counts"), [(0, [9, 2, 1]), (7, [4, 2, 1]), (2, [1, 1, 1])])
def test_a_cap_is_shared_among_the_classes_and_leaves_none_out(cap, counts):
    targets = np.repeat([0, 1, 2], [9, 2, 1])
    assert np.bincount(targets[even_sample(targets, np.arange(12), cap)]).tolist() == counts
