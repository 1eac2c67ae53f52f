import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from ipaddress import ip_address
from threading import Barrier, BrokenBarrierError
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest

from fewnode.datasets.generated import generate_graph
from fewnode.partition.worker import Worker


def as_received(value):
    """A copy whose arrays are read-only, as Ray's are."""
    buffers = []
    content = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return pickle.loads(content, buffers=[bytes(buffer.raw()) for buffer in buffers])


class ThreadLink:
    """Shards as threads. Those that do not exchange from the same line of code fail at once."""

    def __init__(self, rank, size, board, barrier):
        self.rank, self.size, self.board, self.barrier = rank, size, board, barrier

    def share(self, value):
        caller = sys._getframe(1)
        while caller.f_code.co_filename.endswith("shards.py"):
            caller = caller.f_back
        self.board[self.rank] = f"{caller.f_code.co_filename}:{caller.f_lineno}", as_received(value)
        self.barrier.wait()
        places, values = zip(*self.board, strict=True)
        self.barrier.wait()
        assert len(set(places)) == 1, f"The shards are out of step, at {places}"
        return list(values)

    def swap(self, values):
        return [sent[self.rank] for sent in self.share(values)]


def cached_without_lock(self, instance, owner=None):
    return self if instance is None else vars(instance).setdefault(self.attrname, self.func(instance))


class ThreadGang:
    def __init__(self, size):
        board, self.barrier = [None] * size, Barrier(size, timeout=30)
        self.links = [ThreadLink(rank, size, board, self.barrier) for rank in range(size)]

    def run(self, work):
        """`work(link)` of each thread."""

        def one(link):
            try:
                result = work(link)
                link.share("done")
            except BaseException:
                self.barrier.abort()
                raise
            return result

        with ThreadPoolExecutor(len(self.links)) as pool:
            futures = [pool.submit(one, link) for link in self.links]
        for error in filter(None, (future.exception() for future in futures)):
            if not isinstance(error, BrokenBarrierError):
                raise error
        return [future.result() for future in futures]


@pytest.fixture
def on_threads(monkeypatch):
    """Gives `work(link)` of each of `size` threads."""
    # A thread that waits for the others must hold no lock. In Python 3.11, a cached property has one.
    monkeypatch.setattr("functools.cached_property.__get__", cached_without_lock)
    monkeypatch.setattr("fewnode.methods.contract._GENERATORS", nullcontext())
    return lambda work, size: ThreadGang(size).run(work)


@pytest.fixture
def threads_as_cluster(on_threads, monkeypatch):
    """Three threads stand in for Ray's workers, and cut even small files into blocks."""
    pytest.importorskip("ray")

    def with_workers(job, size, gpu):
        gang = ThreadGang(size or 3)
        workers = [Worker(link) for link in gang.links]
        return job(lambda *step: gang.run(lambda link: workers[link.rank].take(*step))[0])

    monkeypatch.setattr("fewnode.partition.gang.with_workers", with_workers)
    monkeypatch.setattr("fewnode.partition.classify.cluster", nullcontext)
    monkeypatch.setattr("fewnode.partition.stretches.OPENING_BYTES", 1_500)
    monkeypatch.setattr("fewnode.partition.stretches.BLOCK_BYTES", 4_000)
    monkeypatch.setattr("fewnode.partition.excerpt.SAMPLE", 50)
    monkeypatch.setattr("fewnode.partition.part.RECORDS_A_TURN", 300)


@pytest.fixture
def check_stays_on_loopback():
    """Of this process and its children, but for what earlier tests left open, such as a model's download."""

    def ours():
        for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
            # Ray's workers come and go.
            with suppress(psutil.NoSuchProcess):
                yield " ".join(process.cmdline()), {(s.laddr, s.raddr) for s in process.net_connections()}

    def check():
        commands, sockets = zip(*ours(), strict=True)
        hosts = [ip_address(end.ip) for ends in set().union(*sockets) - earlier for end in ends if end]
        assert hosts
        assert all((getattr(host, "ipv4_mapped", None) or host).is_loopback for host in hosts)
        assert not any("dashboard.py" in command for command in commands)

    earlier = set().union(*(sockets for _, sockets in ours()))
    return check


@pytest.fixture
def files(tmp_path, monkeypatch):
    """The frames of a graph of 400 nodes, which also lie in the working folder, beside its features."""
    monkeypatch.chdir(tmp_path)
    data, rng = generate_graph(400, 1_600, 12, n_classes=3, signal=0.4), np.random.default_rng(0)
    ids, links = np.array([f"n{row}" for row in rng.permutation(400)]), data.graph.edge_list()
    order = rng.permutation(links.nnz)
    classes = np.array(["red", "green", "blue"])[data.targets]
    frames = SimpleNamespace(
        edges=pd.DataFrame({"source": ids[links.row[order]], "target": ids[links.col[order]]}),
        nodes=pd.DataFrame({"id": ids}),
        labels=pd.DataFrame({"node": ids, "label": classes})[::17],
    )
    for name, frame in vars(frames).items():
        frame.to_csv(f"{name}.csv", index=False)
    np.save("features.npy", data.graph.features)
    return SimpleNamespace(**vars(frames), classes=classes, targets=data.targets, rng=rng)
