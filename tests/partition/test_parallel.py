"""Jobs in this process, and on a real Ray cluster that these tests start on loopback."""

import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from fewnode.core.errors import InputError
from fewnode.datasets.generated import generate_graph
from fewnode.evaluation import Episodes, FewLabels, benchmark
from fewnode.methods.baselines.classic.label_propagation import LabelPropagation
from fewnode.ops.parallel import cluster, run_jobs


def test_local_jobs_run_in_order_and_only_when_asked_for():
    started = []
    results = run_jobs(lambda a, b: started.append(a) or a * b, [(1, 10), (2, 10), (3, 10)], "Multiplying")

    assert next(results) == 10
    assert started == [1]
    assert list(results) == [20, 30]


def test_a_missing_ray_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(InputError, match="`ray` extra"), cluster("local"):
        pass


def check_shared_arguments_arrive_from_the_object_store():
    def total(matrix, column):
        return matrix[:, column].sum(), matrix.flags.writeable, os.getpid()

    matrix = np.arange(300_000.0).reshape(-1, 3)
    sums, writeable, pids = zip(*run_jobs(total, [(matrix, c) for c in range(3)], "Summing"), strict=True)
    assert list(sums) == matrix.sum(axis=0).tolist()
    assert not any(writeable)
    assert os.getpid() not in pids


def check_a_job_that_always_kills_its_worker_spares_the_rest():
    def work(fatal):
        return os.kill(os.getpid(), signal.SIGKILL) if fatal else "done"

    results = run_jobs(work, [(True,), (False,)], "Working", lost=lambda job, error: "lost")
    assert list(results) == ["lost", "done"]


def test_ray_gives_the_local_results_though_a_worker_is_killed(tmp_path, check_stays_on_loopback):
    """One test, so that parallel test runs start one cluster."""
    pytest.importorskip("ray")

    @dataclass(frozen=True, kw_only=True)
    class DiesOnce(LabelPropagation):
        marker: str

        def adapt(self, encoding, task):
            if task.labels.n_classes == 2 and not Path(self.marker).exists():
                Path(self.marker).write_text(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGKILL)
            return super().adapt(encoding, task)

    dataset, protocols = generate_graph(300, 1_500, 8, 3), [FewLabels(2, 3), Episodes(episodes=6)]
    marker = tmp_path / "killed"
    expected = benchmark(dataset, {"a": "label-propagation", "b": "poisson"}, protocols)
    methods = {"a": DiesOnce(marker=str(marker)), "b": "poisson"}

    with cluster("local"):
        check_shared_arguments_arrive_from_the_object_store()
        check_stays_on_loopback()
        found = benchmark(dataset, methods, protocols, cache=tmp_path / "cache")
        check_a_job_that_always_kills_its_worker_spares_the_rest()

    assert int(marker.read_text()) != os.getpid()
    cached = benchmark(dataset, methods, protocols, cache=tmp_path / "cache", cached_only=True)
    for results in (found, cached):
        assert results.failures == []
        assert [c.values().tolist() for c in results.cells] == [c.values().tolist() for c in expected.cells]
