"""After stage 4: two corrections that are not trained, so that they hold on graphs unlike the training's.

The mean confidence is moved towards the accuracy that left-out labels show. And a node that is far from
every label, by edges and by features, gets the class shares: its logits are self-training's invention.
"""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import normalize

from fewnode.methods.auto.batch import mean_over_nodes
from fewnode.methods.auto.stages.calibration import SINKHORN_STEPS, Calibration, Calibrator
from fewnode.methods.auto.stages.evidence import Evidence, Scored
from fewnode.methods.auto.stages.shares import share_offsets

# The labels' weight is half its largest at this many. It stays under 1, as they judge stage 1 alone.
LARGEST_WEIGHT, HALFWAY_LABELS, TOO_HARD = 0.7, 50, 0.5
# Newton steps on the log of a factor, which stays within this size.
STEPS, LEAST_SLOPE, LARGEST_CHANGE = 3, 0.08, 0.7
# A node's familiarity as a part of the usual: from where it counts as unlike the labels, to wholly so.
ALIKE, UNLIKE = 0.5, 0.2


class Anchored:
    """A calibrator, fitted to a batch."""

    def __init__(self, calibrator: Calibrator, evidence: Evidence) -> None:
        self.calibrator, self.calibration = calibrator, _towards_labels(calibrator, evidence)
        # Being out of reach says nothing where most nodes are, as in a table without edges.
        self.reached = mean_over_nodes(1 - evidence.pool.unreached)[:, None]
        self.usual = mean_over_nodes(evidence.pool.familiarity)[:, None].clamp(min=1e-3)

    def chances(self, scored: Scored) -> tuple[Tensor, Tensor]:
        """(b, c, r) among the labelled classes, and (b, 1, r) of being in another."""
        logits, other = self.calibrator(scored, self.calibration)
        unlike = ((ALIKE - scored.familiarity / self.usual) / (ALIKE - UNLIKE)).clamp(0, 1)
        far = self.reached * scored.unreached * unlike
        return logits.lerp(self.calibration.log_shares, far[:, None]).softmax(1), other[:, None]


def _towards_labels(calibrator: Calibrator, evidence: Evidence) -> Calibration:
    """The calibrator's fit, sharpened or softened. The classes keep their shares."""
    calibration = calibrator.fit(evidence)
    if not evidence.pool.logits.shape[2]:
        return calibration
    logits, other = calibrator(evidence.pool, calibration)
    scores, chances = logits - calibration.bias, logits.softmax(1)
    weights = normalize(1 - other, p=1)[..., None]
    n_checked = (evidence.counts * (evidence.counts > 1)).sum(1, keepdim=True)
    trust = LARGEST_WEIGHT * n_checked / (n_checked + HALFWAY_LABELS)
    # Hard labels say little of the sure nodes, which are most.
    trust = trust * (1 - (evidence.hardness[:, None, None] / TOO_HARD).square()).clamp(min=0)
    wanted = (chances.amax(1, keepdim=True) @ weights).lerp(evidence.accuracy[:, None, None], trust)

    factor = _factor(scores, calibration.bias, weights, wanted)
    sharpened = (factor * scores + calibration.bias).softmax(1)
    offsets = share_offsets(sharpened, chances.mean(2, keepdim=True), 1.0, SINKHORN_STEPS)
    return replace(calibration, sharpness=factor * calibration.sharpness, bias=calibration.bias + offsets)


def _factor(scores: Tensor, bias: Tensor, weights: Tensor, wanted: Tensor) -> Tensor:
    """(b, 1, 1), with which the largest of softmax(factor scores + bias) has the `wanted` weighted mean."""
    change = torch.zeros_like(wanted)
    for _ in range(STEPS):
        scaled = change.exp() * scores
        chances = (scaled + bias).softmax(1)
        top, winner = chances.max(1, keepdim=True)
        slope = (top * (scaled.gather(1, winner) - (chances * scaled).sum(1, keepdim=True))) @ weights
        change += (wanted - top @ weights) / slope.clamp(min=LEAST_SLOPE)
        change.clamp_(-LARGEST_CHANGE, LARGEST_CHANGE)
    return change.exp()
