import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch.testing import assert_close

from fewnode import InputError
from fewnode.ops.cover import covering_points
from fewnode.ops.device import pick_device
from fewnode.ops.linalg import top_directions
from fewnode.ops.noise import random_signs, sample_rows
from fewnode.ops.propagate import propagate, propagate_in_place
from fewnode.ops.ridge import Ridge, ridge
from fewnode.ops.sparse import SparseMatrix, gcn_operator


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def test_sparse_product_equals_the_dense_one_to_second_order():
    matrix = sp.random_array((7, 5), density=0.3, rng=0, dtype=np.float32)
    sparse, dense = (
        SparseMatrix.from_scipy(matrix),
        torch.randn(5, 3, dtype=torch.float64, requires_grad=True),
    )
    assert_close(sparse @ dense, torch.tensor(matrix.toarray()).double() @ dense)
    assert torch.autograd.gradgradcheck(lambda x: (sparse @ x).sin(), dense)


def test_diffusion_equals_the_dense_series_whole_and_in_blocks(planted):
    graph, _ = planted()
    loops = torch.tensor(graph.adjacency.toarray()) + torch.eye(graph.n_nodes)
    step = 0.8 * loops / (loops.sum(0) * loops.sum(1, keepdim=True)).sqrt()
    series = step.matrix_power(4) + 0.2 * sum(step.matrix_power(k) for k in range(4))
    operator, signal = gcn_operator(graph.adjacency), torch.randn(graph.n_nodes, 70)
    assert_close(propagate(operator, signal, restart=0.2, steps=4), series @ signal)
    assert_close(propagate_in_place(operator, signal.clone(), restart=0.2, steps=4), series @ signal)


@pytest.mark.parametrize("width", [3, 20])
def test_leave_one_out_equals_refitting_without_each_point(width):
    points, targets, weights = (
        torch.randn(9, width).double(),
        torch.randn(2, 9).double(),
        torch.rand(9).double() + 0.5,
    )

    def refit(kept):
        weighted = points[kept] * weights[kept, None]
        return targets[:, kept] @ weighted @ torch.linalg.inv(points[kept].T @ weighted + torch.eye(width))

    solver, left_out = ridge(points, targets, weights)
    assert_close(targets @ solver, refit(slice(None)))
    assert_close(left_out, torch.stack([refit(torch.arange(9) != i) @ points[i] for i in range(9)], 1))


@pytest.mark.parametrize("width", [3, 20])
def test_the_intercept_is_that_of_a_constant_column_and_stays_when_a_point_is_left_out(width):
    points, targets, weights = torch.randn(9, width) + 1, torch.randn(2, 9) + 2, torch.rand(9) + 0.5
    slopes, intercept, left_out = Ridge(points, weights).fit(targets)
    solver, _ = ridge(torch.cat([points, torch.ones(9, 1)], 1), targets, weights)
    assert_close(torch.cat([slopes, intercept], 1), targets @ solver, atol=1e-3, rtol=0)
    assert_close(left_out, ridge(points, targets - intercept, weights)[1] + intercept)


def test_top_directions_span_the_exact_ones():
    matrix = torch.randn(200, 4) @ torch.randn(4, 60) + 0.01 * torch.randn(200, 60)
    found, exact = top_directions(matrix, 4, seed=0), torch.linalg.svd(matrix).Vh[:4]
    assert_close(found @ found.T, exact.T @ exact, atol=1e-3, rtol=0)


def test_randomness_follows_the_keys_and_the_seed():
    keys, order = np.arange(500, dtype=np.uint64), np.random.default_rng(0).permutation(500)
    assert (random_signs(keys, 70, 0)[order] == random_signs(keys[order], 70, 0)).all()
    assert abs((random_signs(keys, 70, 0) * random_signs(keys, 70, 1)).mean()) < 0.02
    assert (keys[order][sample_rows(keys[order], 20, 0)] == sample_rows(keys, 20, 0)).all()


def test_cover_takes_a_point_from_each_open_cluster_the_largest_first():
    clusters = torch.tensor([0] * 30 + [1] * 10 + [2] * 20)[torch.randperm(60)]
    points = torch.nn.functional.normalize(torch.eye(3)[clusters] + 0.05 * torch.randn(60, 3))
    assert clusters[covering_points(points, torch.eye(3)[:1], 2)].tolist() == [2, 1]


@pytest.mark.parametrize(
    ("name", "message"), [("gpu", "Use auto, cpu, cuda"), ("cuda:99", "finds no device")]
)
def test_a_missing_device_is_named(name, message):
    with pytest.raises(InputError, match=message):
        pick_device(name)
