"""The fast paths against plain transcriptions of the paper's equations."""

import math
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch.nn.functional import layer_norm
from torch.testing import assert_close

from fewnode.methods.vnt import VNT, transformer, tuning
from fewnode.methods.vnt.classifiers import vote
from fewnode.methods.vnt.evolution import Evolution
from fewnode.methods.vnt.positions import FURTHEST, role_numbers, subgraph_hops


def random_backbone(graph, **settings):
    """Layers start as the identity, which would hide most mistakes."""
    backbone = VNT(width=16, pretrain_steps=0, device="cpu", **settings).prepare(graph).encoding.backbone
    torch.manual_seed(0)
    for weight in backbone.encoder.double().parameters():
        weight.normal_(std=0.4)
    nodes = backbone.nodes
    return replace(
        backbone, nodes=replace(nodes, inputs=nodes.inputs.double(), closeness=nodes.closeness.double())
    )


def dense_layer(layer, states, bias):
    attention, heads = layer.self_attn, []
    queries, keys, values = (states @ attention.in_proj_weight.T + attention.in_proj_bias).chunk(3, dim=1)
    for q, k, v in zip(
        *(part.chunk(attention.num_heads, dim=1) for part in (queries, keys, values)), strict=True
    ):
        heads.append((q @ k.T / math.sqrt(q.shape[1]) + bias).softmax(1) @ v)
    states = layer.norm1(states + attention.out_proj(torch.cat(heads, dim=1)))
    return layer.norm2(states + layer.linear2(torch.nn.functional.gelu(layer.linear1(states))))


def dense_embedding(backbone, row, prompt):
    encoder, nodes = backbone.encoder, backbone.nodes
    members, place = (torch.arange(len(nodes.order)), row) if encoder.whole else (nodes.subgraphs[row], 0)
    if nodes.raw:
        real = (
            torch.tensor(nodes.attributes.toarray()).double()[members] @ encoder.raw
            + encoder.role[nodes.roles[members]]
        )
        real = layer_norm(real if encoder.whole else real + encoder.rank + encoder.hop[nodes.hops[row]], [16])
    else:
        real = nodes.inputs[members] @ encoder.embedding.weight.T
        real = (
            real if encoder.whole else real + encoder.rank + nodes.closeness[row, :, None] * encoder.closeness
        )
    states = torch.cat([real, prompt])
    bias = torch.zeros(len(states), dtype=torch.float64)
    bias[len(real) :] = -math.log(max(len(prompt), 1)) * encoder.pooled
    for layer in encoder.layers:
        states = dense_layer(layer, states, bias)
    return states[place]


@pytest.mark.parametrize("attention", ["subgraph", "graph"])
@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize(("preset", "count"), [("paper", 3), ("default", 3), ("default", 0)])
def test_the_encoder_follows_equations_1_to_4(planted, attention, depth, preset, count, monkeypatch):
    monkeypatch.setattr(transformer, "QUERIES_AT_ONCE", 2)
    backbone = random_backbone(planted(size=6)[0], attention=attention, depth=depth, preset=preset)
    rows = torch.tensor([[4, 0, 17], [9, 4, 2]])
    prompts = torch.randn(2, 2, count, 16, dtype=torch.float64, requires_grad=True)
    weights = backbone.encoder.requires_grad_().layers[0].self_attn.in_proj_weight

    fast = backbone.encoder.reader(backbone.nodes, rows)(prompts)
    slow = [
        dense_embedding(backbone, row, prompt) for b in (0, 1) for prompt in prompts[b] for row in rows[b]
    ]
    slow = torch.stack(slow).view(2, 2, 3, 16)

    assert_close(fast, slow)
    direction = torch.randn_like(fast)
    assert_close(*(torch.autograd.grad(each, [prompts, weights], direction) for each in (fast, slow)))


def test_graph_berts_positions_equal_networkxs():
    graph = nx.disjoint_union(nx.random_labeled_tree(25, seed=0), nx.cycle_graph(5))
    adjacency = sp.csr_array(nx.to_scipy_sparse_array(graph))
    nx.set_node_attributes(graph, 0, "start")
    colours = nx.weisfeiler_lehman_subgraph_hashes(graph, node_attr="start", iterations=2)
    pairs = {(colours[node][-1], role) for node, role in enumerate(role_numbers(adjacency))}
    subgraphs = np.array([np.random.default_rng(seed).permutation(30)[:20] for seed in range(20)])
    steps = [nx.shortest_path_length(graph.subgraph(members), members[0]) for members in subgraphs]

    # Each colour has one role, and few colours share theirs.
    assert len(pairs) == len(dict(pairs)) <= len({role for _, role in pairs}) + 2
    assert subgraph_hops(adjacency, subgraphs).tolist() == [
        [min(found.get(node, FURTHEST), FURTHEST) for node in members]
        for found, members in zip(steps, subgraphs, strict=True)
    ]


def test_the_dense_layer_is_pytorchs_own(planted):
    layer = random_backbone(planted(size=6)[0]).encoder.layers[0]
    states = torch.randn(5, 16, dtype=torch.float64)

    assert_close(dense_layer(layer, states, 0), layer(states[None])[0])


def test_the_gcn_is_two_convolutions(planted):
    graph, _ = planted(size=6)
    backbone = (
        VNT(encoder="gcn", alpha=0, width=16, pretrain_steps=2, device="cpu").prepare(graph).encoding.backbone
    )
    links = torch.tensor(graph.adjacency.toarray()) + torch.eye(18)
    operator = links / (links.sum(0) * links.sum(1, keepdim=True)).sqrt()
    encoder, rows = backbone.encoder, torch.tensor([[3, 1], [1, 9]])

    expected = operator @ (operator @ backbone.nodes.inputs[:, :64] @ encoder.first).relu() @ encoder.second

    assert_close(encoder.reader(backbone.nodes, rows)(torch.zeros(2, 1, 0, 16))[:, 0], expected[rows])


def test_the_held_out_loss_equals_refitting_without_each_label():
    points = torch.randn(6, 4, generator=torch.Generator().manual_seed(0))
    support = tuning.Support.of(np.arange(6)[None], np.array([[0, 1, 2, 0, 1, 2]]), torch.device("cpu"))
    targets, expected = support.classes[0] - 1 / 3, 0
    for left_out in range(6):
        x, y = points[torch.arange(6) != left_out], targets[torch.arange(6) != left_out]
        weight = torch.linalg.solve(x.T @ x + tuning.RIDGE * torch.eye(4), x.T @ y)
        expected -= (tuning.RIDGE_SHARPNESS * points[left_out] @ weight).log_softmax(0)[left_out % 3]

    loss, _ = tuning._leave_one_out_objective(support)

    assert_close(loss(points[None, None]), expected, rtol=1e-4, atol=1e-4)


@pytest.fixture(params=[1, 3], ids=["pooled", "slots"])
def evolution(request):
    torch.manual_seed(0)
    module = Evolution(torch.randn(5, request.param, 8), torch.eye(8)).requires_grad_(False)
    module.transform.normal_()
    return module


def test_evolution_follows_equations_7_to_9_without_the_targets_own_entry(evolution):
    prompt, others = torch.randn(3, 8), evolution.dictionary[[0, 1, 3, 4]]
    asking = evolution.theta((prompt if others.shape[1] == 3 else prompt.mean(0)).flatten())
    relations = torch.stack(
        [torch.cosine_similarity(asking, evolution.theta(p.flatten()), 0) for p in others]
    )
    attention = relations.exp() / relations.exp().sum()

    expected = prompt + sum(a * p @ evolution.transform for a, p in zip(attention, others, strict=True))

    assert_close(evolution(prompt[None, None], torch.tensor([2]))[0, 0], expected)


def test_evolution_does_not_depend_on_the_dictionarys_order(evolution):
    prompts = torch.randn(2, 2, 3, 8)
    expected = evolution(prompts)

    evolution.dictionary = evolution.dictionary[[3, 0, 4, 2, 1]]

    assert_close(evolution(prompts), expected)
    assert not torch.allclose(expected, prompts)


def test_the_majority_beats_a_sure_minority_and_the_mean_breaks_ties():
    unsure, sure = [[0.51, 0.49]], [[0.0, 1.0]]

    assert vote(torch.tensor([unsure] * 3 + [sure] * 2)).argmax() == 0
    assert vote(torch.tensor([unsure] * 2 + [sure] * 2)).argmax() == 1
    assert vote(torch.tensor([unsure, sure])).sum() == pytest.approx(1)
