"""Which nodes ask and which answer in training, and each batch's field and walks, made once."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fewnode.core.labels import Task
from fewnode.methods.gil.encoding import Encoding
from fewnode.methods.gil.field import Field
from fewnode.methods.gil.network import Network, Weights
from fewnode.methods.gil.references import Paths, even_sample
from fewnode.methods.gil.settings import Settings
from fewnode.ops.noise import sample_rows, scramble


@dataclass(frozen=True, eq=False)
class Known:
    """The task's labels, then its validation labels. The first `n_training` make up V_tr.

    `references` are positions among them. `lots` are random numbers that follow the nodes' ids.
    """

    rows: np.ndarray
    targets: np.ndarray
    lots: np.ndarray
    n_training: int
    n_classes: int
    references: np.ndarray

    @classmethod
    def of(cls, task: Task, keys: np.ndarray, settings: Settings, seed: int) -> "Known":
        parts = [task.labels, *filter(None, [task.validation])]
        rows = np.concatenate([labels.rows for labels in parts])
        targets = np.concatenate([labels.targets for labels in parts])
        lots, count = scramble(keys[rows], seed), len(rows if settings.merge_validation else task.labels)
        references = even_sample(targets[:count], lots[:count], settings.max_references)
        references = references if settings.relation else references[:0]
        return cls(rows, targets, lots, count, task.labels.n_classes, references)

    def deal(self, start: int, stop: int, settings: Settings, at_least: int = 1) -> list[np.ndarray]:
        """The labels from `start` to `stop`, dealt into batches that have the same mix of classes."""
        chosen = start + even_sample(self.targets[start:stop], self.lots[start:stop], settings.max_queries)
        chosen = chosen[np.lexsort((self.lots[chosen], self.targets[chosen]))]
        count = max(-(-len(chosen) // settings.batch_size), at_least)
        return [chosen[first::count] for first in range(count)]


@dataclass(frozen=True, eq=False)
class Batch:
    """Queries, the labelled ones first. The field's first rows are the references.

    `queries` are places in the field. `others` is (queries, references), and 0 where a query would be
    its own reference. `members` is (references, classes), one-hot.
    """

    field: Field
    queries: Tensor
    targets: Tensor
    paths: Paths
    others: Tensor
    members: Tensor

    def scores(self, network: Network, weights: Weights, training: bool = False) -> Tensor:
        """Equation 2, (queries, classes)."""
        nodes = network.represent(weights, self.field, training)
        scores = network.query_term(weights, nodes.index_select(0, self.queries))
        if not len(self.members):
            return scores
        shares = network.weigh(weights, self.paths) * self.others
        nodes = network.compared(weights, self.field, nodes)
        queries = nodes.index_select(0, self.queries)
        votes = network.votes(weights, queries, nodes[: len(self.members)], self.members.argmax(dim=1))
        counts = self.others @ self.members
        term = network.class_term(weights, (shares * votes) @ self.members, shares @ self.members, counts)
        # The only label of a class has no reference of its class (equation 4 is 0/0). That gap would
        # give its class away, so such a query is judged by its own representation alone.
        return scores + term * counts.all(dim=1, keepdim=True)


@dataclass(frozen=True, eq=False)
class Batches:
    """`training` serve pretraining and equation 6. `meta[i]` serves equation 7 after `training[i]`."""

    training: list[Batch]
    meta: list[Batch]

    @classmethod
    def of(
        cls, settings: Settings, encoding: Encoding, known: Known, candidates: np.ndarray, seed: int
    ) -> "Batches":
        if known.n_training < len(known.rows):
            training = known.deal(0, known.n_training, settings)
            held = known.deal(known.n_training, len(known.rows), settings)
        else:
            training = known.deal(0, known.n_training, settings, at_least=2)
            # With no validation labels, each batch is in turn the validation set of the one before.
            # A class's only label cannot be split, and is on both sides.
            single = np.flatnonzero(np.bincount(known.targets)[known.targets] == 1)
            training = [np.union1d(part, single) for part in training]
            held = training[1:] + training[:1]
        pool = candidates[sample_rows(encoding.operators.keys[candidates], settings.pseudo_queries, seed)]
        rounds = -(-len(pool) // (settings.batch_size * len(held))) or 1
        held = held * rounds if settings.meta_steps else []
        parts = [(part, pool[:0]) for part in training]
        parts += [(part, pool[number :: len(held)]) for number, part in enumerate(held)]
        batches = _build(settings, encoding, known, parts)
        return cls(batches[: len(training)], batches[len(training) :])


def _build(
    settings: Settings, encoding: Encoding, known: Known, parts: list[tuple[np.ndarray, np.ndarray]]
) -> list[Batch]:
    """A batch for each pair of labels (positions in `known`) and unlabelled rows."""
    device, references = encoding.operators.device, known.rows[known.references]
    asked = [np.concatenate([known.rows[labels], unlabelled]) for labels, unlabelled in parts]
    everyone = np.unique(np.concatenate(asked))
    sources = torch.as_tensor(references, device=device)
    table = encoding.walks.table(sources, torch.as_tensor(everyone, device=device))
    members = torch.eye(known.n_classes, device=device)[known.targets[known.references]]
    batches = []
    for (labels, _), queries in zip(parts, asked, strict=True):
        rows = np.concatenate([references, queries[~np.isin(queries, references)]])
        order = np.argsort(rows)
        batch = Batch(
            encoding.operators.around(rows, settings.max_neighbours),
            torch.as_tensor(order[np.searchsorted(rows, queries, sorter=order)], device=device),
            torch.as_tensor(known.targets[labels], device=device),
            Paths.of(table[:, np.searchsorted(everyone, queries)]),
            torch.as_tensor(queries[:, None] != references, dtype=torch.float32, device=device),
            members,
        )
        batches.append(batch)
    return batches
