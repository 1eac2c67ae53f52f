import numpy as np
import pytest
import scipy.sparse as sp
import torch
from numpy.testing import assert_allclose
from torch.nn.functional import logsigmoid, normalize
from torch.testing import assert_close

from fewnode.core.labels import Labels, Task
from fewnode.methods.baselines.classic.planetoid import same_label
from fewnode.methods.baselines.classic.skip_gram import FeatureSkipGram, Walker, skip_gram_loss
from fewnode.methods.registry import make_method
from fewnode.nn.probe import fit_probes
from fewnode.tables.graph import Graph

LABELS = Labels(np.array([30, 4, 17, 8]), np.array([0, 1, 2, 1]), ("a", "b", "c"))


def test_walks_follow_edges_by_weight_and_an_isolated_node_stays():
    adjacency = sp.csr_array(np.array([[0, 1, 3, 0], [1, 0, 0, 0], [3, 0, 0, 0], [0, 0, 0, 0]], np.float32))

    paths = Walker(adjacency, np.random.default_rng(0)).walk(np.repeat(np.arange(4), 2000), 3)

    steps = np.zeros((4, 4))
    np.add.at(steps, (paths[:, :-1], paths[:, 1:]), 1)
    expected = [[0, 0.25, 0.75, 0], [1, 0, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1]]
    assert_allclose(steps / steps.sum(1, keepdims=True), expected, atol=0.02)


def test_the_skip_gram_loss_is_the_mean_over_random_windows():
    centres, contexts, negatives = torch.randn(1, 6, 3), torch.randn(1, 6, 3), torch.randn(1, 4, 3)

    def pair(i, j):
        return (
            logsigmoid(centres[0, i] @ contexts[0, j]) + 5 * logsigmoid(-negatives[0] @ centres[0, i]).mean()
        )

    terms = [pair(i, j) for reach in (1, 2, 3) for i in range(6) for j in range(6) if 0 < abs(i - j) <= reach]
    assert_close(skip_gram_loss(centres, contexts, negatives, window=3), -sum(terms) / 3)


def test_inductive_embeddings_place_an_unlinked_node_by_its_features():
    links = np.pad(np.kron(np.eye(2), np.ones((6, 6)) - np.eye(6)), (0, 2)).astype(np.float32)
    # Each clique has words of its own, and each unlinked node one word of a clique.
    features = sp.csr_array(np.eye(12, dtype=np.float32)[[*range(12), 2, 9]])
    model = FeatureSkipGram(features, sp.csr_array(links), 8, 3, 0, torch.device("cpu"))
    for paths in model.batches(5, 10):
        model.learn(paths)

    points = model.embeddings()

    nearness = (points[12:] @ points[:12].T).view(2, 2, 6)
    assert nearness[0, 0].min() > nearness[0, 1].max()
    assert nearness[1, 1].min() > nearness[1, 0].max()


def test_label_contexts_stay_within_a_class():
    lines = same_label(LABELS, 50, 20, np.random.default_rng(0))

    assert {frozenset(line) for line in lines.tolist()} == {
        frozenset({30}),
        frozenset({17}),
        frozenset({4, 8}),
    }


def test_a_community_without_labels_follows_its_neighbour_and_an_island_has_no_answer():
    links = np.kron(np.eye(4), np.ones((5, 5)))
    links[4, 5] = links[9, 10] = 1

    fitted = make_method("modularity").prepare(Graph.from_arrays(links)).fit({0: "a", 1: "a", 2: "b", 6: "b"})

    frame = fitted.predict([3, 7, 12, 17]).to_frame()
    assert frame.label[:3].tolist() == ["a", "b", "b"]
    assert frame.status[3] == "no_evidence"


def test_correct_and_smooth_follows_the_paper(small, dense):
    method = make_method("correct-and-smooth", steps=8)
    encoding, truth = method.encode(small[0]), torch.eye(3)[LABELS.targets]
    scale = dense[0].sum(1).clamp_min(1).rsqrt()

    def spread(start, rate, low):
        state = start
        for _ in range(8):
            state = (rate * (scale[:, None] * dense[0] * scale) @ state + (1 - rate) * start).clamp(low, 1)
        return state

    probe = fit_probes([(encoding.points[LABELS.rows], torch.tensor(LABELS.targets))], method.penalty)[0]
    base, errors = probe.logits(encoding.points).softmax(1), torch.zeros(48, 3)
    errors[LABELS.rows] = truth - base[LABELS.rows]
    diffused = spread(errors, method.correction, -1)
    factors = errors.abs().sum() / 4 / diffused.abs().sum(1, keepdim=True)
    corrected = base + torch.where(factors > 1000, 1, factors) * diffused
    corrected[LABELS.rows] = truth

    assert_close(method.adapt(encoding, Task(LABELS)), normalize(spread(corrected, method.smoothing, 0), p=1))


def test_gppt_starts_its_class_tokens_at_the_means_of_node_and_neighbour_pairs(small, dense):
    method = make_method("gppt", width=8, steps=2, tuning_steps=0)
    encoding, looped = method.encode(small[0]), normalize(dense[0] + torch.eye(48), p=1)
    first, second, biases = encoding.weights
    nodes = looped @ (looped @ dense[1] @ first + biases[0]).relu() @ second + biases[1]
    tokens = torch.cat([nodes, normalize(dense[0], p=1) @ nodes], dim=1)
    means = torch.stack([tokens[LABELS.rows[LABELS.targets == number]].mean(0) for number in range(3)])

    found = method.score(encoding, method.adapt(encoding, Task(LABELS)), torch.arange(48))

    assert_close(found, (tokens @ means.T).softmax(1))


def test_a_prompt_learns_to_mute_a_misleading_column():
    points = torch.tensor([[1.0, 0, 3], [1, 0, -2], [0, 1, 2], [0, 1, -3], [1, 0, -4], [0, 1, 4]])
    task = Task(Labels(np.arange(4), np.array([0, 0, 1, 1]), ("a", "b")))

    def answers(steps):
        method = make_method("graphprompt", prompt_steps=steps)
        return method.score(points, method.adapt(points, task), torch.tensor([4, 5])).argmax(1).tolist()

    assert (answers(0), answers(100)) == ([1, 0], [0, 1])


@pytest.mark.parametrize("name", ["gppt", "graphprompt"])
def test_link_pretraining_draws_neighbours_together(name, planted):
    graph = planted(n_classes=6, size=15)[0]
    linked = graph.adjacency.toarray() > 0

    def separation(steps):
        points = normalize(torch.tensor(make_method(name, width=16, steps=steps).prepare(graph).embed()))
        similarity = (points @ points.T).numpy()
        return similarity[linked].mean() - similarity[~linked].mean()

    assert separation(40) > separation(0) + 0.02
