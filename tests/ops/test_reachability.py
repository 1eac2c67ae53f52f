import numpy as np
import pytest
import scipy.sparse as sp
import torch
from scipy.sparse.csgraph import shortest_path

from fewnode.ops import reachability
from fewnode.ops.reachability import (
    NO_PATH,
    TOO_FAR,
    mean_path_length,
    nearest_source,
    steps_between,
    walk_chances,
)
from fewnode.ops.sparse import SparseMatrix, normalize_rows
from fewnode.tables.graph import Graph


def scattered(n, degree, directed=False, seed=0):
    """Weighted, and sparse enough to have isolated nodes and several components."""
    return Graph.from_arrays(sp.random_array((n, n), density=degree / n, rng=seed), directed=directed)


def chain(n):
    return Graph.from_arrays(sp.eye_array(n, k=1))


def all_steps(graph):
    steps = shortest_path(graph.adjacency, unweighted=True)
    return np.where(np.isfinite(steps), steps, NO_PATH)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("both_ways", [False, True])
def test_walk_chances_equal_dense_matrix_powers(directed, both_ways):
    graph = scattered(40, 1.5, directed)
    dense = graph.adjacency.toarray().astype(np.float64)
    dense /= np.maximum(dense.sum(axis=1, keepdims=True), 1e-30)
    powers = np.stack([np.linalg.matrix_power(dense, t) for t in range(1, 6)], axis=2)
    if both_ways:
        powers = powers + powers.transpose(1, 0, 2)
    sources, rows = torch.tensor([3, 30, 7]), torch.arange(39, 4, -1)

    transition = SparseMatrix.from_scipy(normalize_rows(graph.adjacency))
    found = walk_chances(transition, sources, 5, rows, both_ways=both_ways)

    assert found.max() > 0.1
    np.testing.assert_allclose(found, powers[sources][:, rows].transpose(2, 1, 0), atol=1e-6)


@pytest.mark.parametrize("directed", [False, True])
def test_mean_path_length_counts_only_joined_pairs(directed):
    graph = scattered(100, 1.0, directed)
    steps = all_steps(graph)
    assert (steps == NO_PATH).any()
    assert mean_path_length(graph.adjacency, graph.ids.keys, 0) == pytest.approx(steps[steps > 0].mean())


def test_sampled_mean_path_length_is_not_dragged_down_by_small_components():
    pairs = sp.kron(sp.eye_array(300), np.array([[0, 1], [1, 0]]))
    graph = Graph.from_arrays(sp.block_diag([scattered(500, 2).adjacency, pairs]))
    steps = all_steps(graph)
    found = mean_path_length(graph.adjacency, graph.ids.keys, 0)
    assert found == pytest.approx(steps[steps > 0].mean(), rel=0.05)


def test_a_graph_without_edges_has_no_paths():
    graph = Graph.from_arrays(sp.csr_array((5, 5)))
    assert mean_path_length(graph.adjacency, graph.ids.keys, 0) == 0


@pytest.mark.parametrize("graph", [scattered(300, 0.8), scattered(300, 4), chain(150)], ids=repr)
@pytest.mark.parametrize(("n_sources", "n_targets"), [(150, 150), (100, 2), (1, 100)])
def test_steps_between_equal_shortest_paths(graph, n_sources, n_targets):
    rng = np.random.default_rng(0)
    sources, targets = rng.integers(n_sources, size=600), rng.integers(n_targets, size=600)
    found = steps_between(graph.adjacency, graph.components, sources, targets)
    np.testing.assert_array_equal(found, all_steps(graph)[sources, targets])


def test_long_paths_are_left_unmeasured_past_the_budget(monkeypatch):
    monkeypatch.setattr(reachability, "SEARCH_BUDGET", 0)
    graph = chain(100)
    found = steps_between(graph.adjacency, graph.components, np.array([0, 0]), np.array([32, 33]))
    assert found.tolist() == [32, TOO_FAR]


def test_nearest_source():
    graph = Graph.from_arrays(sp.block_diag([chain(6).adjacency, [[0]]]))
    nearest, steps = nearest_source(graph.adjacency, np.array([0, 5]))
    assert nearest.tolist() == [0, 0, 0, 5, 5, 5, NO_PATH]
    assert steps.tolist() == [0, 1, 2, 2, 1, 0, NO_PATH]
