"""`classify` on a real cluster of several Ray nodes, which these tests start on loopback."""

import socket
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from time import sleep

import pandas as pd
import pytest

import fewnode
from fewnode.cli.main import run
from fewnode.core.errors import InputError
from fewnode.core.progress import listener
from fewnode.ops.parallel import cluster, loopback_cluster, run_jobs

ray = pytest.importorskip("ray")
GRAPH = ("edges.csv", "nodes.csv", "features.npy")
COMMAND = [
    "classify",
    "edges.csv",
    "--nodes",
    "nodes.csv",
    "--features",
    "features.npy",
    "--labels",
    "labels.csv",
    "--probabilities",
]


def check_equals_local(name):
    pd.testing.assert_frame_equal(pd.read_csv(name), pd.read_csv("local.csv"), atol=1e-4)


def check_a_killed_node_loses_nothing(nodes, folder):
    @dataclass(frozen=True, kw_only=True)
    class Watched(fewnode.Auto):
        """Each worker reports where it is and what it holds. The first time, it then waits for the blow."""

        def adapt_many(self, encoding, tasks):
            again = (folder / "killed").exists()
            (folder / f"{again}-{ray.get_runtime_context().get_node_id()}").write_text(
                str(len(encoding[0].values))
            )
            sleep(0 if again else 60)
            return super().adapt_many(encoding, tasks)

    def kill():
        for _ in range(600):
            if len(list(folder.glob("False-*"))) == 3:
                (folder / "killed").write_bytes(Path("out.csv").read_bytes())
                return nodes.remove_node(next(iter(nodes.worker_nodes)), allow_graceful=False)
            sleep(0.1)

    earlier, notes = Path("out.csv").read_bytes(), []
    (killer := Thread(target=kill)).start()
    token = listener.set(notes.extend)
    options = {"labels": "labels.csv", "probabilities": True, "method": Watched()}
    fewnode.classify_on_cluster(*GRAPH, out="out.csv", ray_address=nodes.address, **options)
    listener.reset(token)
    killer.join()

    held = [sorted(int(path.read_text()) for path in folder.glob(f"{again}-*")) for again in (False, True)]
    assert held == [[133, 133, 134], [200, 200]]
    assert any("lost a worker" in note for note in notes)
    assert (folder / "killed").read_bytes() == earlier
    check_equals_local("out.csv")
    assert not list(folder.glob(".fewnode-*"))


def check_gpus_are_asked_for(nodes):
    with cluster(nodes.address):
        with pytest.raises(InputError, match="No node of the Ray cluster has a GPU"):
            fewnode.classify_on_cluster(
                *GRAPH,
                labels="labels.csv",
                out="gpu.csv",
                ray_address=nodes.address,
                method=fewnode.Auto(device="cuda"),
            )
        # Ray counts GPUs without looking at them.
        nodes.add_node(num_gpus=1)
        given = run_jobs(
            lambda _: len(ray.get_gpu_ids()), [(True,), (False,)], "Asking", on_gpu=lambda job: job[0]
        )
        assert list(given) == [1, 0]


def test_three_ray_nodes_give_the_local_result_though_one_is_killed(
    files, tmp_path, capsys, monkeypatch, check_stays_on_loopback
):
    """One test, so that parallel test runs start one cluster."""
    # Ray would take a quarter of a minute to give a node up.
    for name, value in {"initial_delay_ms": 0, "period_ms": 500, "failure_threshold": 3}.items():
        monkeypatch.setenv(f"RAY_health_check_{name}", str(value))
    files.edges.to_parquet("edges.parquet", row_group_size=200)
    assert run([*COMMAND, "--out", "local.csv"]) == 0

    with loopback_cluster(3) as nodes:
        assert (
            run(
                [
                    COMMAND[0],
                    "edges.parquet",
                    *COMMAND[2:],
                    "--out",
                    "out.csv",
                    "--ray-address",
                    nodes.address,
                ]
            )
            == 0
        )
        assert "among the cluster's workers (3)" in capsys.readouterr().err
        check_equals_local("out.csv")
        check_stays_on_loopback()
        check_a_killed_node_loses_nothing(nodes, tmp_path)
        check_gpus_are_asked_for(nodes)


@pytest.mark.parametrize(("listens", "cause"), [(False, "Connection refused"), (True, "timed out")])
def test_an_address_that_does_not_answer_is_named(listens, cause, files, capsys, monkeypatch):
    monkeypatch.setattr("fewnode.ops.parallel.SECONDS_TO_ANSWER", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listens:
            silent.listen()
        address = "{}:{}".format(*silent.getsockname())
        assert run([*COMMAND, "--out", "out.csv", "--ray-address", address]) == 2
    assert f"No Ray cluster answers at {address!r} ({cause})" in capsys.readouterr().err
    assert not Path("out.csv").exists()


def test_an_address_needs_a_port():
    with pytest.raises(InputError, match="lacks a host or a port"), cluster("localhost"):
        pass
