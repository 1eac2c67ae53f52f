"""Run methods on the same draws."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fewnode.core.errors import InputError, some
from fewnode.datasets import Dataset, load_dataset
from fewnode.evaluation.draws import Draws
from fewnode.evaluation.job import Step, failed, run_job
from fewnode.evaluation.protocols import FewLabels, Protocol
from fewnode.evaluation.results import Cell, Results
from fewnode.evaluation.scoring import Score
from fewnode.evaluation.store import Store
from fewnode.methods.base import Method
from fewnode.methods.registry import make_method, method_name
from fewnode.ops.device import pick_device, wants_gpu
from fewnode.ops.parallel import cluster, run_jobs

Datasets = str | Dataset | Iterable[str | Dataset]
Methods = str | Method | Iterable[str | Method] | Mapping[str, str | Method]
Protocols = Protocol | Iterable[Protocol]


def benchmark(
    datasets: Datasets,
    methods: Methods,
    protocols: Protocols | None = None,
    *,
    cache: str | os.PathLike[str] | None = None,
    cached_only: bool = False,
    prepare_once: bool = False,
    ray_address: str | None = None,
) -> Results:
    """Score each method on each data set under each protocol (by default, five labels a class).

    `methods` are names or `Method` objects, or a mapping to them from the names to show.
    A method is prepared once for all the draws that can share that, and only if one of them is not in
    `cache`, a folder that keeps each score as it comes. `cached_only` runs nothing. With `prepare_once`,
    repeats that differ in the method's seed share a preparation too, and reseed only the fit.
    """
    named = named_methods(methods)
    loaded = [load_dataset(item) if isinstance(item, str) else item for item in listed(datasets, Dataset)]
    chosen = listed(protocols or FewLabels(), Protocol)
    _check_distinct(list(named), "methods")
    _check_distinct([dataset.name for dataset in loaded], "data sets")
    _check_distinct([protocol.name for protocol in chosen], "protocols")
    for method in named.values():
        # A cluster's GPUs are on its nodes.
        if wants_gpu(method.device) and ray_address is None:
            pick_device(method.device)
    runs = []
    for dataset in loaded:
        plans = [protocol.draw(dataset) for protocol in chosen]
        for name, method in named.items():
            store = None if cache is None else Store.under(Path(cache), dataset, method)
            runs.append(_Run(dataset, name, method, plans, store, prepare_once))
    jobs = [] if cached_only else [(run, steps) for run in runs for steps in run.pending()]
    arguments = [(run.dataset, run.method, run.title, steps, run.store) for run, steps in jobs]
    if jobs and cache is not None:
        Path(cache).mkdir(parents=True, exist_ok=True)
    with cluster(ray_address if jobs else None):
        outcomes = run_jobs(
            run_job,
            arguments,
            "Benchmark",
            lost=lambda job, error: failed(job[3], error),
            on_gpu=lambda job: wants_gpu(job[1].device),
        )
        for (run, _), outcome in zip(jobs, outcomes, strict=True):
            run.record(outcome.scores, outcome.errors)
    return Results(tuple(cell for run in runs for cell in run.cells()))


def named_methods(methods: Methods, make: Callable[[str], Method] = make_method) -> dict[str, Method]:
    """Methods by the name to show. `make` builds those that are given by name."""
    if not isinstance(methods, Mapping):
        items = listed(methods, Method)
        names = [item if isinstance(item, str) else method_name(item) for item in items]
        _check_distinct(names, "methods")
        methods = dict(zip(names, items, strict=True))
    return {name: make(item) if isinstance(item, str) else item for name, item in methods.items()}


@dataclass(eq=False)
class _Run:
    """One method on one data set, under every protocol. Building it checks that it can run."""

    dataset: Dataset
    name: str
    method: Method
    plans: list[Draws]
    store: Store | None
    prepare_once: bool
    errors: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.title = f"{self.name} on {self.dataset.name}"
        self.steps = [self._steps(plan) for plan in self.plans]
        self.scores = self.store.read() if self.store else {}

    def _steps(self, plan: Draws) -> list[Step]:
        uses_base = self.method.abilities.uses_base_labels
        if uses_base and any(draw.base is None for draw in plan.draws):
            raise InputError(
                f"{self.name} learns from labels of base classes, and the setting {plan.name!r} has none. "
                "Use episodes with class splits (`ways=2` and `splits=5`) and at least one source task."
            )
        # The first draw's seed stands for them all when they share one preparation.
        shared = plan.draws[0].seed if self.prepare_once else None
        return [
            Step(
                draw,
                plan.name,
                plan.pooled,
                draw.base if uses_base else None,
                draw.seed if shared is None else shared,
            )
            for draw in plan.draws
        ]

    def pending(self) -> list[list[Step]]:
        """The steps without a score, grouped by the preparation that they need."""
        groups = defaultdict(list)
        for step in (step for steps in self.steps for step in steps if step.key not in self.scores):
            groups[step.preparation].append(step)
        return list(groups.values())

    def record(self, scores: dict[str, Score], errors: dict[str, str]) -> None:
        self.scores |= scores
        self.errors |= errors
        if self.store and (missing := scores.keys() - self.store.read().keys()):
            self.store.add({key: scores[key] for key in missing})

    def cells(self) -> Iterable[Cell]:
        for plan, steps in zip(self.plans, self.steps, strict=True):
            scores = [self.scores.get(step.key) for step in steps]
            found = tuple(score for score in scores if score is not None)
            whole = found if len(found) == len(steps) else ()
            yield Cell(self.dataset, plan, self.name, self.method, whole, self.errors.get(plan.name))


def listed(items: Any, single: type) -> list[Any]:
    return [items] if isinstance(items, str | single) else list(items)


def _check_distinct(names: list[str], role: str) -> None:
    if not names:
        raise InputError(f"There are no {role} to run. Name at least one.")
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"Two {role} have the name {some(repeated)}. Drop one, or run them apart.")
