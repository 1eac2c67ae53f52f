"""One worker's share of `classify`, a step at a time. All workers take each step together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from fewnode.core import shards
from fewnode.core.labels import Task
from fewnode.core.prediction import Prediction
from fewnode.core.shards import Link, Shard
from fewnode.features.encoder import Encoder
from fewnode.features.guess import Use, guess_uses
from fewnode.io.write import prediction_table, write_table
from fewnode.labels.guard import protect_labels
from fewnode.methods.base import Method
from fewnode.methods.contract import Inputs
from fewnode.methods.model import Prepared
from fewnode.ops.device import pick_device
from fewnode.partition.errors import NeedsWholeGraph
from fewnode.partition.excerpt import Excerpt
from fewnode.partition.part import read_part
from fewnode.partition.plan import Plan
from fewnode.report.summary import Summary, summarise
from fewnode.tables.graph import Graph

# What a larger column holds is guessed from a sample of this many bytes.
GUESSED_BYTES = 2**28


@dataclass(frozen=True)
class Output:
    """The table of results, with the options of `classify` that shape it."""

    path: Path
    other: bool = False
    min_confidence: float = 0
    precision: float | None = None
    probabilities: bool = False
    columns: Sequence[str] = ()


class Worker:
    def __init__(self, link: Link) -> None:
        self.link = link
        self.shard: Shard | None = None

    def take(self, step: str, *arguments: Any) -> Any:
        """Call the method `step`. All workers have the same result, so only the first returns it."""
        with shards.as_shard(self.shard):
            result = getattr(self, step)(*arguments)
        return None if self.link.rank else result

    def read(self, plan: Plan, drafts: Path) -> None:
        if not drafts.is_dir():
            raise NeedsWholeGraph(f"a worker does not see the folder {drafts.parent}")
        self.drafts = drafts
        self.graph, self.shard = read_part(plan, self.link)

    def excerpt(self, spellings: pa.Array, label_column: str | None) -> Excerpt:
        return Excerpt.of(self.graph, spellings, label_column)

    def protect(self, path: Path, excerpt: Graph) -> list[str]:
        """Not the caller's work, as an earlier output has a row for every node."""
        with shards.as_shard(None):
            return [] if self.link.rank else protect_labels(path, excerpt)

    def encode(self, hidden: list[str]) -> tuple[list[Use], list[str]]:
        """How each column that is not `hidden` is used, and notes."""
        self.shown = self.graph.without_columns(hidden)
        uses, notes = self._guess_uses(self.shown)
        self.encoder, self.features = Encoder.fit_transform(self.shown, uses=uses)
        return uses, [*self.features.notes, *notes]

    def prepare(self, method: Method) -> None:
        inputs = Inputs(self.shown, self.features, pick_device(method.device))
        self.prepared = Prepared.encoded(method, self.encoder, inputs, None, type(method).encode)

    def fit(self, task: Task) -> None:
        self.fitted = self.prepared.fit_many([task])[0]

    def write(self, output: Output, listed: np.ndarray | None) -> tuple[list[Path], Summary]:
        """Each worker's file of predictions, for its nodes among the `listed` rows, and the summary."""
        graph, nodes = self.graph, None
        if listed is not None:
            nodes = graph.ids.values(listed[shards.holds(listed, graph.n_nodes)] - shards.first_row())
        prediction = self.fitted.decide(nodes, other=output.other, min_confidence=output.min_confidence)
        if output.precision is not None:
            prediction = self._with_precision(prediction, output.precision)
        table = prediction_table(prediction, output.probabilities)
        for name, cells in replace(prediction, columns=graph.columns).node_columns(output.columns).items():
            table = table.append_column(name, cells)
        draft = self.drafts / f"{self.link.rank}-{output.path.name.lower().removesuffix('.gz')}"
        write_table(table, draft)
        return shards.each(draft), summarise(self.fitted, prediction)

    def _guess_uses(self, graph: Graph) -> tuple[list[Use], list[str]]:
        """The workers take turns to judge a whole column."""
        own, notes = {}, []
        for number, name in enumerate(graph.columns.column_names):
            column = graph.columns.select([name])
            if graph.column_types.get(name) == "ignore":
                column = column[:0]
            elif (step := shards.total(column.nbytes) // GUESSED_BYTES + 1) > 1:
                column = column.take(np.arange(-shards.first_row() % step, len(column), step))
                notes.append(f"{name}: its type was judged on one row in {step:,} (`types=` sets it)")
            judge = number % self.link.size
            parts = self.link.swap([column if rank == judge else None for rank in range(self.link.size)])
            if judge == self.link.rank:
                with shards.as_shard(None):
                    own[number] = guess_uses(replace(graph, columns=shards.stacked(parts)))[0]
        uses = {number: use for judged in shards.each(own) for number, use in judged.items()}
        return [uses[number] for number in sorted(uses)], notes

    def _with_precision(self, prediction: Prediction, precision: float) -> Prediction:
        """The surest answers are those of the whole graph."""
        start = shards.before(len(prediction))
        whole, own = (
            prediction.of_all_shards().with_precision(precision),
            slice(start, start + len(prediction)),
        )
        return replace(prediction, targets=whole.targets[own], status=whole.status[own])
