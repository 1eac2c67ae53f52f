"""The four stages of a fit, and their weights, which `training/` makes."""

from functools import cache, cached_property
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from fewnode.methods.auto.batch import Batch, mean_over_nodes, read
from fewnode.methods.auto.stages.calibration import Calibrator
from fewnode.methods.auto.stages.census import take_census
from fewnode.methods.auto.stages.evidence import (
    Evidence,
    Scored,
    class_features,
    distinctness,
    fit_features,
    winner_features,
)
from fewnode.methods.auto.stages.familiarity import Familiarity
from fewnode.methods.auto.stages.messages import pass_messages
from fewnode.methods.auto.stages.propagation import MEMBERS, PropagationStage
from fewnode.methods.auto.stages.self_training import SelfTrainingStage
from fewnode.methods.auto.stages.shares import pool_shares
from fewnode.methods.auto.stages.supervised import SupervisedStage

WEIGHTS = Path(__file__).with_name("weights.safetensors")
# Stage 4 is fitted on this many nodes of the pool.
CALIBRATED_ON = 2_048
NEARBY, NEARBY_BONUS = list(MEMBERS).index("labels nearby"), 0.8


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.supervise = SupervisedStage()
        self.self_train = SelfTrainingStage()
        self.propagate = PropagationStage()


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.classifier, self.calibrator = Classifier(), Calibrator()


class Solution:
    """The first three stages, run on a batch. Any node's logits can be read from it."""

    def __init__(self, classifier: Classifier, batch: Batch) -> None:
        self.batch, self.propagate, self.pool = batch, classifier.propagate, batch.pool[..., :CALIBRATED_ON]
        self.start = classifier.supervise(batch)
        self.trained = classifier.self_train(batch, self.start)
        self.messages = pass_messages(batch, self.start, self.trained)
        self.mix = self.propagate.weigh(batch, self.start, self.trained, self.messages)

    def logits(self, rows: Tensor | slice) -> tuple[Tensor, Tensor]:
        """(b, c, r) at rows (b, r) or (r,), and the members' scores (b, m, c, r)."""
        members = self.messages.members(rows)
        return self.propagate(members, read(self.messages.nodes, rows), self.mix), members

    def scored(self, rows: Tensor | slice) -> Scored:
        """What stage 4 reads of some nodes."""
        points, clusters = self.batch.views.at(rows), self.batch.views.clusters
        return self._scored(rows, self.familiarity.nodes(points), clusters.cosines(points))

    def evidence(self) -> Evidence:
        """What stage 4 reads of the task."""
        batch, cosines = self.batch, self.batch.views.clusters.cosines(self.pool_points)
        pool = self._scored(self.pool, self.familiarity.pool, cosines)
        first, final = self.trained.first[..., : self.pool.shape[-1]].softmax(1), pool.logits.softmax(1)
        errors = self.trained.share_test.errors(pool_shares(final))
        fit = (batch, self.start.left_out, first, final, errors)
        on_labels, accuracy, hardness = fit_features(*fit)
        in_pool = distinctness(batch, self.pool_points, pool.logits, self.messages.affinity)
        task = torch.cat(
            [on_labels, self.familiarity.task, self.trained.state, in_pool, self.trained.embedding], 1
        )
        census = take_census(batch, cosines, pool.memberships, final)
        return Evidence(task, class_features(*fit), batch.counts, errors, accuracy, hardness, census, pool)

    @cached_property
    def pool_points(self) -> Tensor:
        return self.batch.pool_points[..., : self.pool.shape[-1], :, :]

    @cached_property
    def familiarity(self) -> Familiarity:
        return Familiarity(self.batch, self.pool_points)

    @cached_property
    def _nearby_bonus(self) -> Tensor | float:
        """More weight for the labels nearby on a sparse graph without features, if they agree with the fit.

        The views miss its small, tight groups, and the gate cannot see that: left out, a label echoes.
        """
        views, n_classes = self.batch.views, self.batch.counts.shape[1]
        if views.has_features:
            return 0.0
        logits, members = self.logits(self.pool)
        agreement = mean_over_nodes(members[:, NEARBY].argmax(1) == logits.argmax(1))[:, None, None]
        return NEARBY_BONUS * (views.reach - 1) * (n_classes * agreement - 1).clamp(min=0) / (n_classes - 1)

    def _scored(self, rows: Tensor | slice, familiarity: Tensor, cosines: Tensor) -> Scored:
        logits, members = self.logits(rows)
        logits = logits + self._nearby_bonus * members[:, NEARBY]
        features = [winner_features(logits, members, self.batch.counts), read(self.messages.nodes, rows)]
        memberships = self.batch.views.clusters.memberships(cosines)
        return Scored(logits, torch.cat([*features, familiarity], 1).mT, memberships)


@cache
def load_network(path: Path, device: torch.device) -> Network:
    network = Network()
    network.load_state_dict(load_file(path))
    return network.requires_grad_(False).eval().to(device)
