"""What a study works with: data, methods and runs, cached in the output folder and tiny in quick mode."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from fewnode import __version__
from fewnode.datasets import Dataset, Split, load_dataset
from fewnode.datasets.catalogue import canonical_name
from fewnode.datasets.generated import generate_graph
from fewnode.evaluation import Cell, Protocol, Results, benchmark
from fewnode.evaluation.draws import fingerprint
from fewnode.evaluation.runner import Datasets, Methods, Protocols, listed, named_methods
from fewnode.io.write import atomic
from fewnode.methods.base import Method
from fewnode.methods.registry import make_method, method_class

T = TypeVar("T")
# The most that quick mode allows of each of a protocol's counts.
QUICK_COUNTS = {"repeats": 2, "splits": 1, "episodes": 2}


@dataclass(eq=False)
class Lab:
    """`chosen_datasets` take the place of a study's own. With `chosen_methods`, no others are run.

    `failures` gathers the errors of methods, which stop neither the study nor the other methods.
    """

    cache: Path
    quick: bool = False
    cached_only: bool = False
    chosen_datasets: Sequence[str] = ()
    chosen_methods: Sequence[str] = ()
    device: str = "auto"

    def __post_init__(self) -> None:
        self.failures: list[str] = []
        self.chosen_datasets = [canonical_name(name) for name in self.chosen_datasets]
        self._chosen_kinds = {method_class(name) for name in self.chosen_methods}
        self._load = cache(load_dataset)

    def size(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    def dataset_names(self, *usual: str) -> list[str]:
        """The data sets to cover: the study's `usual` ones, unless the user chose others."""
        return list(self.chosen_datasets or usual)

    def dataset(self, name: str) -> Dataset:
        return replace(_tiny_dataset(), name=name) if self.quick else self._load(name)

    def method(self, name: str, **settings: Any) -> Method:
        """In quick mode the method's tiny settings apply, except where `settings` give others."""
        tiny = method_class(name).tiny_settings if self.quick else {}
        return make_method(name, **{"device": self.device, **tiny, **settings})

    def protocol(self, protocol: Any) -> Protocol:
        """In quick mode, the same with fewer repeats, splits and episodes. Its name does not change."""
        counts = {each.name: getattr(protocol, each.name) for each in fields(protocol)} if self.quick else {}
        fewer = {name: min(counts[name], most) for name, most in QUICK_COUNTS.items() if counts.get(name)}
        return replace(protocol, **fewer)

    def benchmark(
        self, datasets: Datasets, methods: Methods, protocols: Protocols, *, prepare_once: bool = False
    ) -> Results:
        """`fewnode.benchmark`, with names resolved by this lab and every score cached."""
        named = named_methods(methods, self.method)
        loaded = [self.dataset(item) if isinstance(item, str) else item for item in listed(datasets, Dataset)]
        plans = [self.protocol(protocol) for protocol in listed(protocols, Protocol)]
        options: dict[str, Any] = {"cache": self.cache, "prepare_once": prepare_once}
        wanted = {name: method for name, method in named.items() if self._runs(method)}
        ran: list[Cell] = []
        # In quick mode every data set is the same graph, so the first one's scores serve for all.
        for group in [[dataset] for dataset in loaded] if self.quick else [loaded]:
            ran += benchmark(group, wanted, plans, **options).cells if wanted else ()
        self.failures += Results(tuple(ran)).failures
        if others := {name: method for name, method in named.items() if name not in wanted}:
            ran += benchmark(loaded, others, plans, cached_only=True, **options).cells
        return Results(tuple(ran))

    def cached(self, name: str, function: Callable[..., T], *arguments: Any) -> T | None:
        """`function(*arguments)`, which must be JSON, kept under `name` and the arguments.

        The arguments are data sets, methods, protocols and plain values. The result is None if it is
        not in the cache and this run may not compute it.
        """
        keys = (_identity(argument) for argument in arguments)
        path = self.cache / f"{name}-{fingerprint(__version__, *keys)}.json"
        if not path.exists():
            if self.cached_only or not all(
                self._runs(each) for each in arguments if isinstance(each, Method)
            ):
                return None
            text = json.dumps(function(*arguments), default=lambda array: array.tolist())
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic(path) as draft:
                draft.write_text(text)
        return json.loads(path.read_text())

    def _runs(self, method: Method) -> bool:
        return not self.cached_only and (not self._chosen_kinds or type(method) in self._chosen_kinds)


def _identity(argument: Any) -> Any:
    if isinstance(argument, Method):
        return replace(argument, device="auto")
    return argument.fingerprint if isinstance(argument, Dataset) else argument


@cache
def _tiny_dataset() -> Dataset:
    """Just large enough for 5-way episodes on a class split, and for 20 labels a class."""
    dataset = generate_graph(600, 2_400, 24, n_classes=15, signal=0.8)
    parts = zip(*(np.split(rows, [4, 10, 20])[:3] for rows in dataset.members), strict=True)
    return replace(dataset, split=Split(*map(np.concatenate, parts)), class_split=(5, 5, 5))
