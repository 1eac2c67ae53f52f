"""One preparation of one method, and all the draws that can share it."""

import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from types import TracebackType

import psutil

from fewnode.core.errors import InputError
from fewnode.core.progress import track
from fewnode.datasets import Dataset
from fewnode.evaluation.draws import Base, Draw, fingerprint
from fewnode.evaluation.scoring import Cost, Score, score
from fewnode.evaluation.store import Store
from fewnode.methods.base import Method
from fewnode.methods.model import Prepared

TASKS_AT_ONCE = 128
# A fit may hold a few numbers for each node, so large graphs get smaller batches.
NODES_AT_ONCE = 4_000_000


@dataclass(frozen=True, eq=False)
class Step:
    """A draw as one method meets it: `base` only if it uses base labels, and the seed to prepare with."""

    draw: Draw
    protocol: str
    pooled: bool
    base: Base | None
    prepare_seed: int

    @property
    def preparation(self) -> tuple[str | None, int]:
        return self.base.fingerprint if self.base else None, self.prepare_seed

    @cached_property
    def key(self) -> str:
        return fingerprint(self.draw.fingerprint, self.preparation, self.pooled)


@dataclass(frozen=True)
class Outcome:
    """Scores by step key, and by protocol the error that stopped it."""

    scores: dict[str, Score]
    errors: dict[str, str]


def run_job(dataset: Dataset, method: Method, title: str, steps: list[Step], store: Store | None) -> Outcome:
    """A method that fails keeps the scores that it has, and still meets the other protocols."""
    outcome = Outcome({}, {})
    with Meter() as meter:
        try:
            prepared = prepare_for(dataset, _reseeded(method, steps[0].prepare_seed), steps[0].base)
        except Exception as error:
            return failed(steps, error)
        preparing = meter.lap()
        for batch in track(list(_batches(steps, method, dataset)), title):
            if batch[0].protocol in outcome.errors:
                continue
            seeded = replace(prepared, method=_reseeded(method, batch[0].draw.seed))
            try:
                scores = _run_batch(dataset, seeded, batch, meter, preparing)
            except Exception as error:
                outcome.errors[batch[0].protocol] = _describe(error)
                continue
            outcome.scores.update(scores)
            # A worker on another machine may lack the folder; the runner then saves the scores.
            if store is not None and store.path.parent.is_dir():
                store.add(scores)
    return outcome


def failed(steps: list[Step], error: Exception) -> Outcome:
    return Outcome({}, {step.protocol: _describe(error) for step in steps})


def _reseeded(method: Method, offset: int) -> Method:
    return replace(method, seed=method.seed + offset) if offset else method


def prepare_for(dataset: Dataset, method: Method, base: Base | None) -> Prepared:
    if base is None:
        return method.prepare(dataset.graph)
    labels, validation = dataset.labels(base.rows), dataset.labels(base.validation)
    return method.prepare(
        dataset.graph, base_labels=labels, validation_labels=validation, ways=base.ways, shots=base.shots
    )


def _batches(steps: list[Step], method: Method, dataset: Dataset) -> Iterator[list[Step]]:
    """A method that does not batch its tasks takes them one by one, so each is saved as it ends."""
    size = min(TASKS_AT_ONCE, max(NODES_AT_ONCE // dataset.graph.n_nodes, 1))
    if type(method).adapt_many is Method.adapt_many:
        size = 1
    for _, group in groupby(steps, lambda step: (step.protocol, step.draw.seed)):
        alike = list(group)
        yield from (alike[start : start + size] for start in range(0, len(alike), size))


def _run_batch(
    dataset: Dataset, prepared: Prepared, batch: list[Step], meter: "Meter", preparing: Cost
) -> dict[str, Score]:
    tasks = [step.draw.task(dataset, prepared.method.abilities) for step in batch]
    queries = [step.draw.query_rows(dataset) for step in batch]
    meter.lap()
    fits = prepared.fit_many(tasks)
    predictions = [fitted.predict_rows(rows) for fitted, rows in zip(fits, queries, strict=True)]
    fitting = meter.lap(shared_by=len(batch))
    return {
        step.key: score(dataset, prediction, step.pooled, preparing, fitting)
        for step, prediction in zip(batch, predictions, strict=True)
    }


def _describe(error: Exception) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


class Meter:
    """A stopwatch with a thread that samples resident memory, whose peak the system cannot reset."""

    SAMPLE_SECONDS = 0.02

    def __enter__(self) -> "Meter":
        self._process, self._stopped = psutil.Process(), threading.Event()
        self._peak = self._resident = self._process.memory_info().rss
        self._started = time.perf_counter(), time.process_time()
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._stopped.set()

    def lap(self, shared_by: int = 1) -> Cost:
        """The cost since the last lap."""
        before, self._started = self._started, (time.perf_counter(), time.process_time())
        seconds, cpu_seconds = (
            (end - start) / shared_by for start, end in zip(before, self._started, strict=True)
        )
        peak, self._peak = self._peak, self._resident
        return Cost(seconds, cpu_seconds, peak)

    def _watch(self) -> None:
        while not self._stopped.wait(self.SAMPLE_SECONDS):
            self._resident = self._process.memory_info().rss
            self._peak = max(self._peak, self._resident)
