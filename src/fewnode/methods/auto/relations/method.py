"""`auto` on any graph: a typed one is projected onto the labelled kind first."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from fewnode.core.labels import Labels, Task
from fewnode.core.prediction import Review
from fewnode.methods.auto import method
from fewnode.methods.auto.relations.far_labels import with_far_labels
from fewnode.methods.auto.relations.other_kinds import OtherKinds
from fewnode.methods.auto.relations.review import shared_neighbours, typed_review
from fewnode.methods.auto.relations.selection import Choice, choose_paths
from fewnode.methods.auto.relations.viewpoint import Projection, Viewpoint
from fewnode.methods.contract import Inputs, State
from fewnode.ops.batching import in_batches


@dataclass(frozen=True, eq=False)
class TypedGraph:
    """Which kind will be labelled is not known when a graph is prepared, so the work waits until it is."""

    inputs: Inputs
    viewpoints: dict[tuple[int, ...], Viewpoint] = field(default_factory=dict)

    def kinds_of(self, rows: np.ndarray) -> np.ndarray:
        kinds = self.inputs.graph.kinds
        return kinds.codes[rows] if kinds else np.zeros_like(rows)


@dataclass(frozen=True, eq=False)
class TypedFit:
    """`labels` are in the rows of the projection, and `chances` are (its nodes, classes)."""

    viewpoint: Viewpoint
    choice: Choice
    projection: Projection
    others: OtherKinds
    labels: Labels
    chances: Tensor
    review: Review

    @cached_property
    def known(self) -> Tensor:
        """The chances with the labels written in: what the other kinds are told."""
        rows, targets = (
            torch.as_tensor(part, device=self.chances.device)
            for part in (self.labels.rows, self.labels.targets)
        )
        return self.chances.index_put((rows,), one_hot(targets).to(self.chances.dtype))


@dataclass(frozen=True, kw_only=True)
class Auto(method.Auto):
    """Closed-form fits on many views of the graph, mixed by small gates trained on other graphs."""

    def encode(self, inputs: Inputs) -> Any:
        return TypedGraph(inputs) if inputs.graph.relations is not None else super().encode(inputs)

    def keep(self, encoding: Any) -> State:
        return {} if isinstance(encoding, TypedGraph) else super().keep(encoding)

    def adapt_many(self, encoding: Any, tasks: Sequence[Task]) -> list[Any]:
        if not isinstance(encoding, TypedGraph):
            return super().adapt_many(encoding, tasks)
        plans = []
        for task in tasks:
            viewpoint = self._viewpoint(encoding, encoding.kinds_of(task.labels.rows))
            local = viewpoint.local(task)
            plans.append((viewpoint, choose_paths(viewpoint.paths, viewpoint.usual, local.labels), local))
        return in_batches(
            self._fit, plans, lambda plan: (plan[0], plan[1].weights.tobytes()), lambda _: len(plans)
        )

    def score(self, encoding: Any, fit: Any, rows: Tensor) -> Tensor:
        if not isinstance(fit, TypedFit):
            return super().score(encoding, fit, rows)
        return fit.others.extend(rows.cpu().numpy(), fit.chances.__getitem__, lambda at: fit.known[at])

    def embed(self, encoding: Any, fit: Any, rows: Tensor) -> Tensor:
        if not isinstance(encoding, TypedGraph):
            return super().embed(encoding, fit, rows)
        if fit is None:
            return self._kind_by_kind(encoding, rows, lambda views, places: self.embed(views, None, places))
        read = partial(self.embed, fit.projection.encoding, None)
        return normalize(fit.others.extend(rows.cpu().numpy(), read, read))

    def views(self, encoding: Any, rows: Tensor) -> Any:
        if not isinstance(encoding, TypedGraph):
            return super().views(encoding, rows)
        return self._kind_by_kind(encoding, rows, self.views)

    def shared_neighbours(
        self, encoding: Any, fit: Any, rows: np.ndarray, sources: np.ndarray
    ) -> np.ndarray | None:
        if not isinstance(encoding, TypedGraph) or encoding.inputs.graph.kinds is None:
            return None
        if fit is not None:
            return shared_neighbours(fit.viewpoint, fit.choice, rows, sources)
        if not len(sources):
            return sources
        viewpoint = self._viewpoint(encoding, encoding.kinds_of(sources))
        return shared_neighbours(viewpoint, Choice.without_labels(viewpoint.usual), rows, sources)

    def _viewpoint(self, graph: TypedGraph, kinds: np.ndarray) -> Viewpoint:
        key = tuple(np.unique(kinds).tolist())
        if key not in graph.viewpoints:
            graph.viewpoints[key] = Viewpoint(graph.inputs, key, self.encode, self.seed)
        return graph.viewpoints[key]

    def _fit(self, plans: list[tuple[Viewpoint, Choice, Task]]) -> list[TypedFit]:
        """Tasks that chose the same paths."""
        viewpoint, first, _ = plans[0]
        projection, fits = viewpoint.projection(first.weights), []
        others = OtherKinds(viewpoint.schema, viewpoint.paths, first.weights)
        answers = self.adapt_many(projection.encoding, [task for *_, task in plans])
        everywhere = torch.arange(len(viewpoint.schema.home), device=projection.inputs.device)
        for (_, choice, task), answer in zip(plans, answers, strict=True):
            chances = self.score(projection.encoding, answer, everywhere)
            if not viewpoint.features.blocks and task.shares is None:
                chances = with_far_labels(chances, projection.inputs.graph, task.labels)
            review = typed_review(self.review(projection.encoding, answer), viewpoint, choice)
            fits.append(TypedFit(viewpoint, choice, projection, others, task.labels, chances, review))
        return fits

    def _kind_by_kind(self, graph: TypedGraph, rows: Tensor, read: Callable[[Any, Tensor], Tensor]) -> Tensor:
        """Without labels each kind is seen from itself, so values compare only within a kind."""
        asked = rows.cpu().numpy()
        kinds, parts = graph.kinds_of(asked), []
        for kind in np.unique(kinds):
            viewpoint = self._viewpoint(graph, kind)
            places = torch.as_tensor(viewpoint.schema.places[asked[kinds == kind]]).to(rows)
            parts.append(read(viewpoint.projection(viewpoint.usual).encoding, places))
        return torch.cat(parts)[np.argsort(np.argsort(kinds, kind="stable"))]
