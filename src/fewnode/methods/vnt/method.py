"""VNT as a method: pretrain once, then tune a prompt and fit a classifier for each task."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from fewnode.core.labels import Labels, Task
from fewnode.methods.base import Method
from fewnode.methods.contract import Abilities, Inputs, State, prefixed, section
from fewnode.methods.vnt.backbone import Backbone
from fewnode.methods.vnt.classifiers import Classifier, fit_classifiers, recentred, vote
from fewnode.methods.vnt.evolution import Evolution
from fewnode.methods.vnt.settings import Settings
from fewnode.methods.vnt.tuning import Support, first_prompts, prompt_length, tune, tuning_share
from fewnode.ops.batching import in_batches

CANDIDATES_A_CLASS, MOST_CANDIDATES = 200, 10_000


@dataclass(frozen=True, eq=False)
class Encoding:
    backbone: Backbone
    evolution: Evolution | None = None


@dataclass(frozen=True, eq=False)
class Tuned:
    """A task's prompts (members, P, F), and the backbone that reads them: its own, if not frozen."""

    backbone: Backbone
    prompts: Tensor

    def embed(self, rows: Tensor) -> Tensor:
        """(members, len(rows), F)."""
        return self.backbone.embed(rows[None], self.prompts[None])[0]


@dataclass(frozen=True, eq=False)
class Fit:
    tuned: Tuned
    classifiers: Sequence[Classifier]


@dataclass(frozen=True, kw_only=True)
class VNT(Settings, Method[Encoding, Fit]):
    """Virtual Node Tuning: soft prompts for a frozen graph transformer (Tan et al., KDD 2023).

    The transformer is pretrained without labels. For a task, P = α N K vectors join each node's sequence
    before the first layer (equations 3 and 4) and are tuned on the labels (6); a simple classifier reads
    the embeddings (5). `preset="paper"` is the paper's recipe; docs/vnt.md lists the default's departures.
    """

    abilities = Abilities(uses_candidates=True, savable=True)
    tiny_settings: ClassVar = {"width": 32, "pretrain_steps": 5, "tune_steps": 2}

    def encode(self, inputs: Inputs) -> Encoding:
        return Encoding(Backbone.pretrained(self, inputs, self.seed))

    def adapt(self, encoding: Encoding, task: Task) -> Fit:
        return self.adapt_many(encoding, [task])[0]

    def adapt_many(self, encoding: Encoding, tasks: Sequence[Task]) -> list[Fit]:
        return self.classified(self.tuned(encoding, tasks), tasks)

    def tuned(self, encoding: Encoding, tasks: Sequence[Task], start: Tensor | None = None) -> list[Tuned]:
        """Each task's prompts, tuned from `start` (members, P, F) if that is given."""

        def shape(labels: Labels) -> tuple[int, int]:
            return len(labels), labels.n_classes

        def at_once(labels: Labels) -> int:
            n_virtual = prompt_length(self, *shape(labels))
            return (
                encoding.backbone.tasks_at_once(len(labels), self.ensemble, n_virtual) if self.frozen else 1
            )

        shares = [tuning_share(task.labels, self.seed) for task in tasks]
        return in_batches(partial(self._tuned_together, encoding, start), shares, shape, at_once)

    def classified(self, tuned: Sequence[Tuned], tasks: Sequence[Task]) -> list[Fit]:
        """Fit a classifier for each prompt, on the embeddings that it gives."""
        examples = []
        for own, task in zip(tuned, tasks, strict=True):
            device, labels = own.backbone.device, task.labels
            rows = np.concatenate([labels.rows, self._candidates(own.backbone, task)])
            embeddings = own.embed(torch.tensor(rows, device=device))
            points, targets = embeddings[:, : len(labels)], torch.tensor(labels.targets, device=device)
            if len(rows) > len(labels):
                points = recentred(points, targets, embeddings[:, len(labels) :])
            examples += [(member, targets) for member in points]
        fitted = iter(fit_classifiers(self.classifier, examples, self.seed))
        return [Fit(own, [next(fitted) for _ in own.prompts]) for own in tuned]

    def member_scores(self, fit: Fit, rows: Tensor) -> Tensor:
        """Class probabilities (members, len(rows), classes), before the vote."""
        pairs = zip(fit.classifiers, fit.tuned.embed(rows), strict=True)
        return torch.stack([classifier.probabilities(points) for classifier, points in pairs])

    def score(self, encoding: Encoding, fit: Fit, rows: Tensor) -> Tensor:
        return vote(self.member_scores(fit, rows))

    def embed(self, encoding: Encoding, fit: Fit | None, rows: Tensor) -> Tensor:
        unprompted = Tuned(encoding.backbone, torch.zeros(1, 0, self.width, device=rows.device))
        return normalize((unprompted if fit is None else fit.tuned).embed(rows).mean(0))

    def state(self, encoding: Encoding, fit: Fit | None) -> State:
        state = encoding.backbone.state()
        if encoding.evolution is not None:
            state |= prefixed("evolution", encoding.evolution.state_dict())
        if fit is not None:
            state["prompts"] = fit.tuned.prompts
            if not self.frozen:
                state |= prefixed("fine-tuned", fit.tuned.backbone.encoder.state_dict())
        return state

    def restore(self, inputs: Inputs, state: State) -> Encoding:
        backbone = Backbone.restored(self, inputs, self.seed, state)
        saved = section(state, "evolution")
        return Encoding(backbone, Evolution.restored(saved).to(inputs.device) if saved else None)

    def restore_fit(self, encoding: Encoding, task: Task, state: State) -> Fit:
        backbone = encoding.backbone
        if not self.frozen:
            backbone = backbone.copy()
            backbone.encoder.load_state_dict(section(state, "fine-tuned"))
        return self.classified([Tuned(backbone, state["prompts"].to(backbone.device))], [task])[0]

    def _tuned_together(self, encoding: Encoding, start: Tensor | None, tasks: list[Labels]) -> list[Tuned]:
        backbone = encoding.backbone if self.frozen else encoding.backbone.copy()
        rows, targets = np.stack([(each.rows, each.targets) for each in tasks], axis=1)
        support = Support.of(rows, targets, backbone.device)
        start = first_prompts(backbone, self, support, self.seed) if start is None else start
        prompts = tune(backbone, self, support, start.expand(len(tasks), -1, -1, -1))
        if encoding.evolution is not None:
            prompts = encoding.evolution(prompts)
        return [Tuned(backbone, own) for own in prompts]

    def _candidates(self, backbone: Backbone, task: Task) -> np.ndarray:
        """The candidates that refine the class centres: a sample, where there are many."""
        order = backbone.nodes.order.cpu().numpy()
        rows = task.candidate_rows(len(order)) if self.refine_centres else order[:0]
        most = min(CANDIDATES_A_CLASS * task.labels.n_classes, MOST_CANDIDATES)
        return rows if len(rows) <= most else order[np.isin(order, rows)][:most]
