"""What only a large graph does, forced on a small one, gives what the plain way gives."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch.testing import assert_close

import fewnode
from fewnode.methods.auto.views import maps
from fewnode.ops.memory import large_empty, release
from fewnode.ops.sparse import SparseMatrix

LARGE = {
    "ops.memory.HUGE": 1,
    "ops.sparse.ROWS_AT_ONCE": 70,
    "ops.linalg.ROWS_AT_ONCE": 50,
    "ops.propagate.BYTES_A_ROW": 72,
    "methods.auto.views.store.ROWS_AT_ONCE": 90,
    "methods.auto.views.store.KEPT_ROWS": 0,
    "methods.auto.views.build.KEPT_ROWS": 0,
    "methods.auto.views.build.FEW_LINKS": 1.0,
}


@pytest.fixture(scope="module")
def data():
    return fewnode.generate_graph(400, 1200, 20, n_classes=3)


def test_blocks_change_no_chance(data, monkeypatch):
    labels = {int(row): number for number, rows in enumerate(data.members) for row in rows[:3]}
    expected = fewnode.classify(data.graph, labels).probabilities
    for name, value in LARGE.items():
        monkeypatch.setattr(f"fewnode.{name}", value)
    assert_close(fewnode.classify(data.graph, labels).probabilities, expected, atol=1e-4, rtol=0)


def test_episodes_answer_for_their_own_nodes_and_for_all_others(data):
    prepared = fewnode.prepare(data.graph)
    tasks = [prepared.task({k: "a", k + 1: "b"}, candidates=range(k + 2, k + 9)) for k in (0, 40)]
    for task, together in zip(tasks, prepared.fit_many(tasks), strict=True):
        (alone,) = prepared.fit_many([task])
        assert together.fit.scored is not None
        for rows in (task.candidates, np.arange(400)):
            assert_close(together.chances(rows), alone.chances(rows), atol=1e-4, rtol=0)


@pytest.mark.parametrize("rows", [slice(3, 9), slice(25, 99), np.array([7, 0, 7, 29]), np.array([], int)])
def test_some_rows_of_a_sparse_matrix(rows):
    matrix = sp.random_array((30, 12), density=0.1, format="csr", dtype=np.float32, rng=0)
    assert_close(SparseMatrix.from_scipy(matrix)[rows].to_scipy().toarray(), matrix.toarray()[rows])


def test_the_best_anchors_of_the_groups():
    scores = torch.randn(50, maps.ANCHORS, generator=torch.Generator().manual_seed(0))
    expected = scores.view(50, -1, maps.GROUPS).amax(1).topk(5).values
    found = scores.gather(1, maps._best_of_groups(scores.clone())).sort(descending=True).values
    assert_close(found, expected, atol=1e-3, rtol=0)


def test_views_that_spill_over_a_cache_line_still_classify(data, monkeypatch):
    monkeypatch.setattr("fewnode.methods.auto.views.store.HALF_PRECISION_NODES", 0)
    monkeypatch.setattr("fewnode.methods.auto.views.store.CELLS_A_VIEW", 40 * 400)
    labels = {int(row): number for number, rows in enumerate(data.members) for row in rows[:20]}
    prepared = fewnode.prepare(data.graph)
    assert prepared.encoding[0].values.any(0).sum(1)[0] == 32
    assert (prepared.fit(labels).predict().to_frame().label == data.targets).mean() > 0.75


def test_a_large_array_starts_on_a_cache_line():
    assert large_empty(2**20, 3, dtype=torch.float16, device=torch.device("cpu")).data_ptr() % 64 == 0


def test_releasing_a_mapped_file_loses_no_change(tmp_path):
    np.save(path := tmp_path / "ones.npy", np.ones(10_000))
    changed, fixed = (np.asarray(np.load(path, mmap_mode=mode)) for mode in "cr")
    changed += 1
    release(changed), release(fixed)
    assert (changed.sum(), fixed.sum()) == (20_000, 10_000)
