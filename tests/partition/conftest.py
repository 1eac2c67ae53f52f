import sys
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from threading import Barrier, BrokenBarrierError

import pytest


class ThreadLink:
    """Shards as threads. Those that do not exchange from the same line of code fail at once."""

    def __init__(self, rank, size, board, barrier):
        self.rank, self.size, self.board, self.barrier = rank, size, board, barrier

    def share(self, value):
        caller = sys._getframe(1)
        while caller.f_code.co_filename.endswith("shards.py"):
            caller = caller.f_back
        self.board[self.rank] = f"{caller.f_code.co_filename}:{caller.f_lineno}", deepcopy(value)
        self.barrier.wait()
        places, values = zip(*self.board, strict=True)
        self.barrier.wait()
        assert len(set(places)) == 1, f"The shards are out of step, at {places}"
        return list(values)

    def swap(self, values):
        return [sent[self.rank] for sent in self.share(values)]


def cached_without_lock(self, instance, owner=None):
    return self if instance is None else vars(instance).setdefault(self.attrname, self.func(instance))


@pytest.fixture
def on_threads(monkeypatch):
    """Gives `work(link)` of each of `size` threads."""
    # In Python 3.11, all instances share a property's lock, so a waiting thread would shut the others out.
    monkeypatch.setattr("functools.cached_property.__get__", cached_without_lock)

    def run(work, size):
        board, barrier = [None] * size, Barrier(size, timeout=30)

        def one(rank):
            link = ThreadLink(rank, size, board, barrier)
            try:
                result = work(link)
                link.share("done")
            except BaseException:
                barrier.abort()
                raise
            return result

        with ThreadPoolExecutor(size) as pool:
            futures = [pool.submit(one, rank) for rank in range(size)]
        for error in filter(None, (future.exception() for future in futures)):
            if not isinstance(error, BrokenBarrierError):
                raise error
        return [future.result() for future in futures]

    return run
