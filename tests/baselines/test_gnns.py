import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.testing import assert_close

from fewnode.core.labels import Labels
from fewnode.methods.baselines.gnn.dgcn import positive_pmi
from fewnode.methods.registry import make_method
from fewnode.nn.inputs import edge_index
from fewnode.ops.sparse import with_self_loops

geometric = pytest.importorskip("torch_geometric.nn")
LABELS = Labels(np.array([30, 4, 17]), np.arange(3), ("a", "b", "c"))


@pytest.fixture
def features(dense):
    return dense[1] / dense[1].sum(1, keepdim=True)


def build(name, inputs, **settings):
    method = make_method(name, **settings)
    encoding = method.encode(inputs)
    return method, encoding, method.network(encoding, 3).eval()


@pytest.mark.parametrize("name", ["chebnet", "tagcn"])
def test_polynomial_layers_equal_pytorch_geometrics(name, small, features):
    _, encoding, network = build(name, small[0], order=3)
    ours = network.layers[0]
    theirs = geometric.ChebConv(48, 16, K=4) if name == "chebnet" else geometric.TAGConv(48, 16, K=3)
    for number, linear in enumerate(theirs.lins):
        linear.weight.data = ours.weight.data[:, number].T
    options = {"lambda_max": torch.tensor(2.0)} if name == "chebnet" else {}

    expected = theirs(features, edge_index(small[0].graph.adjacency, "cpu"), **options)

    assert_close(ours(encoding.features, encoding.matrices[0]), expected)


@pytest.mark.parametrize("name", ["gat", "agnn", "monet"])
def test_a_patch_gives_the_whole_graphs_logits(name, small):
    method, encoding, network = build(name, small[0])

    assert encoding.around(LABELS.rows, 2).features.shape[0] < 48
    assert_close(method.focus(encoding, LABELS)(network), method.logits(network, encoding)[LABELS.rows])


def test_gat_is_a_masked_softmax(small, dense, features):
    method, encoding, network = build("gat", small[0], layers=1)
    (sent, received), projected = network.attention[0], 20 * features @ network.weights[0]
    network.weights[0].data.mul_(20)
    scores = projected @ received.T + (projected @ sent.T).T
    scores = torch.nn.functional.leaky_relu(scores, 0.2).masked_fill(
        dense[0] + torch.eye(48) == 0, -torch.inf
    )

    assert_close(method.logits(network, encoding), scores.softmax(1) @ projected)


def test_monet_weighs_neighbours_by_gaussians_of_their_degrees(small, dense, features):
    method, encoding, network = build("monet", small[0], layers=1)
    looped = dense[0] + torch.eye(48)
    scale = looped.sum(1).rsqrt()
    places = network.coordinates[0](torch.stack([scale.expand(48, 48), scale[:, None].expand(48, 48)], dim=2))

    expected = sum(
        (looped * (-(places - mean).square().sum(2) / 2).exp()) @ features @ weight
        for mean, weight in zip(network.means[0], network.weights[0].chunk(3, dim=1), strict=True)
    )

    assert_close(method.logits(network, encoding), expected / looped.sum(1, keepdim=True))


def test_n_gcn_mixes_gcns_on_powers_of_the_operator(small, dense, features, a_hat):
    method, encoding, network = build("n-gcn", small[0], powers=3, copies=2)
    network.attention.data.normal_()
    outputs = []
    for power in range(3):
        operator = a_hat(dense[0]).matrix_power(power)
        for first, second in zip(network.first[power].chunk(2, dim=1), network.second[power], strict=True):
            outputs.append(operator @ (operator @ features @ first).relu() @ second)

    expected = (network.attention.softmax(0)[..., None] * torch.stack(outputs)).sum(0)

    assert_close(method.logits(network, encoding), expected)


def test_positive_pmi_follows_the_definition(small):
    looped = with_self_loops(small[0].graph.adjacency)
    steps = looped.toarray() / looped.sum(axis=1)[:, None]
    joint = (steps + steps.T) / (2 * 48)

    expected = np.log(np.maximum(joint / np.outer(joint.sum(1), joint.sum(0)), 1))

    assert_allclose(positive_pmi(looped).toarray(), expected, atol=1e-5)


def test_dgcn_ramps_up_the_agreement_of_its_two_outputs(small):
    method, encoding, network = build("dgcn", small[0], agreement=15.0)
    network.weights[0].data.mul_(100)
    local, wide = (network(encoding.features, matrix).softmax(1) for matrix in encoding.matrices)
    fit, gap = (local[LABELS.rows] - torch.eye(3)).square().sum() / 3, (local - wide).square().sum() / 48

    loss = method.objective(encoding, LABELS, "cpu")

    assert_close(loss(network, 0), fit + 15 * np.exp(-5) * gap)
    assert_close(loss(network, 200), fit + 15 * gap)
