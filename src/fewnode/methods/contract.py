"""What a method implements. `model.py` turns these hooks into `fit` and `predict`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from threading import RLock
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from fewnode.core.labels import Labels, Task
from fewnode.core.prediction import Review
from fewnode.features.blocks import Features
from fewnode.methods.settings import Checked
from fewnode.tables.graph import Graph

Encoding = TypeVar("Encoding")
Fit = TypeVar("Fit")
State = dict[str, Tensor]

_GENERATORS = RLock()


@dataclass(frozen=True, kw_only=True)
class Abilities:
    """What a method uses and offers. Shared code reads these, never a method's name."""

    uses_features: bool = True
    uses_base_labels: bool = False
    uses_candidates: bool = False
    trains_on_validation: bool = False
    finds_other_classes: bool = False
    uses_shares: bool = False
    calibrated: bool = False
    savable: bool = False
    # Its hooks keep the rules of `core/shards.py`, so a cluster can divide its nodes.
    runs_on_shards: bool = False


@dataclass(frozen=True, eq=False)
class Inputs:
    """What `encode` may see. Labels of other classes come only to a method that declares their use."""

    graph: Graph
    features: Features
    device: torch.device
    base_labels: Labels | None = None
    validation_labels: Labels | None = None
    ways: int | None = None
    shots: int | None = None


@dataclass(frozen=True, kw_only=True)
class Hooks(Checked, ABC, Generic[Encoding, Fit]):
    """A method's settings, all of them JSON values. What it learns lives in what its hooks return.

    No hook may change its arguments. `encode` and `adapt` run with PyTorch's global generator set
    from `seed`, and the caller's is put back afterwards.
    """

    abilities: ClassVar[Abilities] = Abilities()
    # Settings that finish in a moment on a toy graph, for the contract tests and quick studies.
    tiny_settings: ClassVar[Mapping[str, Any]] = {}
    # CPU seconds to prepare, fit and predict on Cora, from `fewnode reproduce costs`, if that is over ten.
    seconds_on_cora: ClassVar[int | None] = None

    seed: int = 0
    device: str = "auto"

    @abstractmethod
    def encode(self, inputs: Inputs) -> Encoding:
        """The slow part, done once for a graph."""

    @abstractmethod
    def adapt(self, encoding: Encoding, task: Task) -> Fit:
        """Fit one task."""

    @abstractmethod
    def score(self, encoding: Encoding, fit: Fit, rows: Tensor) -> Tensor:
        """Class probabilities (len(rows), classes). A flat row, zeros too, means no evidence.

        If the method `finds_other_classes`, what a row lacks of 1 is the chance of a class with no label.
        """

    def adapt_many(self, encoding: Encoding, tasks: Sequence[Task]) -> list[Fit]:
        """Override to batch the tasks; each must get what `adapt` gives it alone."""
        fits = []
        for task in tasks:
            with seeded(self.seed):
                fits.append(self.adapt(encoding, task))
        return fits

    def embed(self, encoding: Encoding, fit: Fit | None, rows: Tensor) -> Tensor | None:
        """Embeddings (len(rows), d), or None if the method has none (before a fit, or at all)."""
        return None

    def views(self, encoding: Encoding, rows: Tensor) -> Tensor | None:
        """Label-free embeddings (len(rows), views, width), any of which may hold the classes."""
        embeddings = self.embed(encoding, None, rows)
        return None if embeddings is None else embeddings[:, None]

    def influence(self, encoding: Encoding, fit: Fit, rows: Tensor) -> Tensor | None:
        """How much each label weighed for each node, if the method knows.

        Dense or sparse COO, (len(rows), labels): the task's labels, then validation labels if trained on.
        """
        return None

    def shared_neighbours(
        self, encoding: Encoding, fit: Fit, rows: np.ndarray, sources: np.ndarray
    ) -> np.ndarray | None:
        """For each pair of rows, a node through which the method linked the two, or -1. None if unknown."""
        return None

    def review(self, encoding: Encoding, fit: Fit) -> Review:
        return Review()

    def state(self, encoding: Encoding, fit: Fit | None) -> State:
        """The trained weights of a savable method. None may be keyed to row numbers."""
        return {}

    def restore(self, inputs: Inputs, state: State) -> Encoding:
        """Encode a graph, perhaps a grown one, with saved weights and no training."""
        return self.encode(inputs)

    def keep(self, encoding: Encoding) -> State:
        """What `restore` would take long to work out again for the very same graph. It is keyed to rows."""
        return {}

    def resume(self, inputs: Inputs, kept: State) -> Encoding:
        """The encoding that `kept` was taken from, given the same `inputs`. It copies what it holds."""
        raise NotImplementedError

    def restore_fit(self, encoding: Encoding, task: Task, state: State) -> Fit:
        """The fit that `state` was saved with, given the same labels on the new rows."""
        return self.adapt(encoding, task)


def prefixed(prefix: str, state: State) -> State:
    return {f"{prefix}.{key}": value for key, value in state.items()}


def section(state: State, prefix: str) -> State:
    """The inverse of `prefixed`."""
    return {key.partition(".")[2]: value for key, value in state.items() if key.startswith(f"{prefix}.")}


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed PyTorch's global generators, which dropout and layers' initial weights draw from.

    They belong to the whole process, so threads take turns.
    """
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_available() else ()
    with _GENERATORS, torch.random.fork_rng(devices=gpus):
        # torch.manual_seed would also format a stack trace for each absent accelerator.
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed_all(seed)
        yield
