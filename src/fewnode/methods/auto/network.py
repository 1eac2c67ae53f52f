"""The four stages of a fit, and their weights, which `training/` makes."""

from functools import cache, cached_property
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from fewnode.methods.auto.batch import Batch, read
from fewnode.methods.auto.stages.calibration import (
    Calibrator,
    Evidence,
    Scored,
    fit_features,
    least_pull,
    winner_features,
)
from fewnode.methods.auto.stages.messages import pass_messages
from fewnode.methods.auto.stages.novelty import Detector, Novelty
from fewnode.methods.auto.stages.propagation import PropagationStage, left_out_members
from fewnode.methods.auto.stages.self_training import SelfTrainingStage
from fewnode.methods.auto.stages.supervised import SupervisedStage

WEIGHTS = Path(__file__).with_name("weights.safetensors")
# Stage 4 is fitted on this many nodes of the pool.
CALIBRATED_ON = 4_096


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.supervise = SupervisedStage()
        self.self_train = SelfTrainingStage()
        self.propagate = PropagationStage()


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.classifier, self.calibrator, self.detector = Classifier(), Calibrator(), Detector()


class Solution:
    """The first three stages, run on a batch. Any node's logits can be read from it."""

    def __init__(self, classifier: Classifier, batch: Batch, calibrated_on: int = CALIBRATED_ON) -> None:
        self.batch, self.propagate, self.pool = batch, classifier.propagate, batch.pool[..., :calibrated_on]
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
        logits, members = self.logits(rows)
        features = [winner_features(logits, members, self.batch.counts), read(self.messages.nodes, rows)]
        return Scored(logits, torch.cat([*features, self.novelty.nodes(rows)], 1).mT)

    def evidence(self) -> Evidence:
        """What stage 4 reads of the task."""
        batch, pool = self.batch, self.scored(self.pool)
        members = left_out_members(batch, self.start, self.trained, self.messages)
        left_out = self.propagate(
            members, 0 * read(self.messages.nodes, batch.rows[:, batch.checked]), self.mix
        )
        familiarity = (self.novelty.mean[..., 0], self.novelty.std[..., 0])
        task = [fit_features(batch, left_out, pool.logits), *familiarity, self.trained.state]
        return Evidence(torch.cat(task, 1), batch.counts, pool, least_pull(batch, left_out))

    @cached_property
    def novelty(self) -> Novelty:
        return Novelty(self.batch, self.pool)


@cache
def load_network(path: Path, device: torch.device) -> Network:
    network = Network()
    network.load_state_dict(load_file(path))
    return network.requires_grad_(False).eval().to(device)
