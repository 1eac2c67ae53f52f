"""VNT with Graph-based Pseudo Prompt Evolution (Section 3.3)."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import mse_loss, one_hot

from fewnode.core.errors import InputError
from fewnode.core.labels import Labels
from fewnode.core.progress import track
from fewnode.methods.contract import Abilities, Inputs, seeded
from fewnode.methods.settings import setting
from fewnode.methods.vnt.backbone import Backbone
from fewnode.methods.vnt.evolution import Evolution
from fewnode.methods.vnt.method import VNT, Encoding
from fewnode.methods.vnt.transformer import GraphTransformer, Reader
from fewnode.methods.vnt.tuning import Support, first_prompts, summed_cross_entropy, tune

PSEUDO_TARGETS_AT_ONCE = 8
VALIDATE_EVERY = 12
MOST_WAYS = 10
SHARPNESS = 2.0


@dataclass(frozen=True, eq=False)
class SourceTasks:
    """Tasks `numbers` (b,) of one shape: their tuned prompts, and a reader of their support and queries."""

    numbers: Tensor
    prompts: Tensor
    read: Reader
    support: Support

    def loss(self, prompts: Tensor) -> Tensor:
        """Equation 10. Each task's ψ is ridge regression on its support set, solved in closed form."""
        shown, ways = self.support.classes.shape[1:]
        embeddings = self.read(prompts)
        queries = embeddings[:, :, shown:]
        logits = queries @ self.support.ridge(embeddings[:, :, :shown])[0]
        answers = one_hot(torch.arange(queries.shape[2], device=logits.device) % ways).float()
        # At a fixed scale, the loss would favour coarse views for their larger cosines, right or wrong.
        logits = logits / logits.square().mean((2, 3), keepdim=True).add(1e-8).sqrt()
        return summed_cross_entropy(SHARPNESS * logits, answers) / logits[..., 0].numel()


@dataclass(frozen=True, kw_only=True)
class VNTGPPE(VNT):
    """VNT whose prompts also learn from M = `source_tasks` tasks cut from labels of other classes.

    The source tasks' tuned prompts make a dictionary. An attention module learns to refine a prompt from
    it (equations 7 to 9), with each source task in turn as the target and its queries as the test (10).
    Frozen, it refines each new task's prompt before the classifier is fitted (11). M = 0 is VNT.
    Validation labels, of further classes, choose the step at which the module is kept.
    """

    abilities = Abilities(uses_base_labels=True, uses_candidates=True, savable=True)
    tiny_settings: ClassVar = {
        **VNT.tiny_settings,
        "source_tasks": 4,
        "source_queries": 3,
        "evolve_steps": 3,
    }

    source_tasks: int = setting(48)
    source_queries: int = setting(10, low=1)
    evolve_steps: int = setting(36)
    evolve_rate: float = setting(0.001)
    evolve_penalty: float = setting(0.04, paper=0.0)
    transfer: str = setting("pooled", paper="slots", among=("pooled", "slots"))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.source_tasks == 1:
            raise InputError("A source task learns from the others' prompts: set source_tasks to 0, or 2 up.")
        if self.source_tasks and not (self.frozen and self.alpha):
            raise InputError(
                "Prompt evolution needs virtual nodes on a frozen encoder. "
                "Set frozen=true and alpha above 0, or source_tasks=0."
            )

    def encode(self, inputs: Inputs) -> Encoding:
        if not self.source_tasks:
            return super().encode(inputs)
        assert inputs.base_labels is not None
        ways, shots = self._source_shape(inputs.base_labels, inputs.ways, inputs.shots)
        backbone = Backbone.pretrained(self, inputs, self.seed)
        sources = self._tuned_sources(backbone, inputs.base_labels, ways, shots)
        held, checks = inputs.validation_labels, []
        if held is not None and len(self._large_classes(held, shots)) >= ways:
            checks = self._tuned_sources(backbone, held, ways, shots)
        return Encoding(backbone, self._trained(self._untrained(backbone, sources), sources, checks))

    def _large_classes(self, labels: Labels, shots: int) -> np.ndarray:
        return np.flatnonzero(labels.counts >= shots + self.source_queries)

    def _source_shape(self, base: Labels, ways: int | None, shots: int | None) -> tuple[int, int]:
        """The target tasks' ways and shots. Pooled prompts may come from smaller tasks, if need be."""
        least_ways, least_shots = (ways or 2, shots or 1) if self.transfer == "slots" else (2, 1)
        if (found := len(self._large_classes(base, least_shots))) < least_ways:
            raise InputError(
                f"The base labels need {least_ways} classes with {least_shots + self.source_queries} labels "
                f"each ({least_shots} to tune on and {self.source_queries} queries), but {found} of their "
                f"{base.n_classes} classes have that many. Label more, lower source_queries, or use vnt."
            )
        if self.transfer == "slots":
            return least_ways, least_shots
        ways = min(ways or 5, found, MOST_WAYS)
        spare = int(np.sort(base.counts)[-ways]) - self.source_queries
        return ways, min(shots or 1, spare, self.prompts_per_class or spare)

    def _tuned_sources(self, backbone: Backbone, labels: Labels, ways: int, shots: int) -> list[SourceTasks]:
        rng = np.random.default_rng(self.seed)
        members = [labels.rows[labels.targets == number] for number in self._large_classes(labels, shots)]
        # Row j of a task is in its class j % ways, and the first ways * shots rows are its support set.
        rows = np.array(
            [
                [rng.choice(members[c], shots + self.source_queries, replace=False) for c in chosen]
                for chosen in (rng.permutation(len(members))[:ways] for _ in range(self.source_tasks))
            ]
        ).mT.reshape(self.source_tasks, -1)
        targets = np.tile(np.arange(ways), (self.source_tasks, shots))
        single, batches = replace(self, ensemble=1), []
        for numbers in torch.arange(self.source_tasks, device=backbone.device).split(PSEUDO_TARGETS_AT_ONCE):
            chosen = numbers.tolist()
            support = Support.of(rows[chosen, : ways * shots], targets[chosen], backbone.device)
            prompts = tune(backbone, single, support, first_prompts(backbone, single, support, self.seed))
            read = backbone.reader(torch.tensor(rows[chosen], device=backbone.device))
            batches.append(SourceTasks(numbers, prompts, read, support))
        return batches

    def _untrained(self, backbone: Backbone, sources: list[SourceTasks]) -> Evolution:
        dictionary = torch.cat([batch.prompts[:, 0] for batch in sources])
        directions = torch.eye(self.width)
        if self.transfer == "pooled":
            dictionary = dictionary.mean(1, keepdim=True)
            if self.pretext == "prompted" and isinstance(backbone.encoder, GraphTransformer):
                # Which views to trust may carry over to other classes; a free L learns the base classes.
                directions = backbone.encoder.steering - backbone.encoder.steering.mean(0)
        with seeded(self.seed):
            return Evolution(dictionary, directions).to(backbone.device)

    def _trained(
        self, evolution: Evolution, sources: list[SourceTasks], checks: list[SourceTasks]
    ) -> Evolution:
        optimizer = torch.optim.Adam(evolution.parameters(), self.evolve_rate, eps=1e-6, fused=True)
        kept = []
        for step in track(range(self.evolve_steps + 1), "Prompt evolution"):
            if step:
                batch = sources[step % len(sources)]
                refined = evolution(batch.prompts, batch.numbers)
                optimizer.zero_grad()
                (batch.loss(refined) + self.evolve_penalty * mse_loss(refined, batch.prompts)).backward()
                optimizer.step()
            if step == self.evolve_steps or (checks and step % VALIDATE_EVERY == 0):
                frozen = deepcopy(evolution).requires_grad_(False)
                kept.append((sum(float(batch.loss(frozen(batch.prompts))) for batch in checks), frozen))
        return min(kept, key=lambda pair: pair[0])[1]
