"""Several classes a node: the method's own fits and a ridge on its views, mixed and calibrated by class.

Shapes: c classes, r rows asked about, m scores in the mix.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from fewnode.core.errors import some
from fewnode.core.labels import Task
from fewnode.core.prediction import Review
from fewnode.methods.decision import has_evidence
from fewnode.methods.model import Fitted, Prepared
from fewnode.questions.matching import match_names
from fewnode.questions.members import Folds, LabelFree, Members, Nearby, Ridge
from fewnode.questions.regression import logistic
from fewnode.questions.shares import estimate_shares
from fewnode.questions.views import ScaledViews, blocks_of, sample_of

WHITENING = 0.5
# The prior weights of the method's fits, alone and beside the ridge, and of the classes' names.
LONE_PRIOR, FOLDS_PRIOR, NAMES_PRIOR = 1.3, 0.55, 0.6
# How firmly all classes' weights are held to the priors, and each class's to theirs.
SHARED_PRECISION, OWN_PRECISION = 250.0, 120.0
# With fewer labelled nodes than this, the held-out ones say too little for an expected F1 to be stated.
CHECKABLE = 20


@dataclass(frozen=True, eq=False)
class _Inputs:
    """The members' scores, standardised by their `mean` and `spread` over the graph, both (c, 1, m)."""

    members: list[Members]
    mean: Tensor
    spread: Tensor

    def at(self, rows: np.ndarray, held_out: bool = False) -> Tensor:
        return self.scaled(_scores(self.members, rows, held_out))

    def scaled(self, scores: Tensor) -> Tensor:
        """(c, r, m + 1), the last a constant. asinh tames the long tails that a rare class has."""
        scores = ((scores - self.mean) / self.spread).nan_to_num_(0, 0, 0)
        # Written out, it takes a fifth of the time of PyTorch's own.
        bent = scores.square().add_(1).sqrt_().add_(scores.abs()).log_().copysign_(scores)
        return pad(bent, (0, 1), value=1)


@dataclass(frozen=True, eq=False, repr=False)
class MultiLabelFit(Fitted):
    """Class c has the logit `inputs.at(rows)[c] @ weights[c]`."""

    inputs: _Inputs
    weights: Tensor
    verdict: Review

    def chances(self, rows: np.ndarray) -> np.ndarray:
        prepared, labelled = self.prepared, self.task.labels.nodes
        informed = has_evidence(prepared.inputs, labelled, rows, prepared.method.abilities.uses_features)
        if (kinds := prepared.graph.kinds) is not None:
            informed &= np.isin(kinds.codes[rows], kinds.codes[labelled])
        chances = np.zeros((len(rows), len(self.weights)), dtype=np.float32)
        for at in blocks_of(np.flatnonzero(informed)):
            chances[at] = _logits(self.inputs.at(rows[at]), self.weights).sigmoid().T.cpu().numpy()
        return chances

    def review(self) -> Review:
        return self.verdict


def fit_multi_label(prepared: Prepared, task: Task) -> MultiLabelFit:
    labelled, membership = task.labels.membership()
    rows = sample_of(prepared, labelled, len(labelled))
    membership = membership[np.searchsorted(labelled, rows)]
    truth = torch.as_tensor(membership.T, dtype=torch.float32, device=prepared.inputs.device)
    candidates = task.candidate_rows(prepared.graph.n_nodes)
    sample = sample_of(prepared, candidates if len(candidates) > len(rows) else np.union1d(candidates, rows))

    members = _members(prepared, task, rows, truth, sample)
    scores = _scores(members, sample, held_out=False)
    inputs = _Inputs(members, scores.mean(1, keepdim=True), scores.std(1, keepdim=True, correction=0) + 1e-6)
    held_out, unlabelled = inputs.at(rows, held_out=True), inputs.scaled(scores)
    weights = _mix(held_out, truth, truth.new_tensor([each for member in members for each in member.prior]))

    first = held_out[..., 0].T, unlabelled[..., 0].mean(1)
    shares = estimate_shares(membership, *(each.cpu().numpy() for each in first))
    weights[:, -1] += truth.new_tensor(shares).logit()
    return MultiLabelFit(prepared, task, None, inputs, weights, _review(task))


def _review(task: Task) -> Review:
    labels = task.labels
    notes = []
    if lacking := [name for name, count in zip(labels.classes, labels.counts, strict=True) if not count]:
        notes.append(f"No labelled node has these classes, so they count as rare: {some(lacking)}.")
    n_nodes = len(labels.nodes)
    return Review(tuple(notes), margin=None if n_nodes < CHECKABLE else 0.3 + 2.4 / (8 + n_nodes) ** 0.5)


def _members(
    prepared: Prepared, task: Task, rows: np.ndarray, truth: Tensor, sample: np.ndarray
) -> list[Members]:
    """The most telling first. A method without views has only its fits."""
    adjacency, views = prepared.graph.undirected, ScaledViews.of(prepared, sample, WHITENING)
    folds = Folds.fit(
        prepared, task, rows, truth.T.cpu().numpy(), LONE_PRIOR if views is None else FOLDS_PRIOR
    )
    members: list[Members] = [folds]
    if views is not None:
        ridge = Ridge.fit(views, rows, truth)
        degrees = truth.new_tensor(np.diff(adjacency.indptr)).log1p()[:, None].expand(-1, len(truth))
        members = [ridge, folds, Nearby.fit(adjacency, rows, ridge.targets), LabelFree(degrees, (0,))]
    if task.descriptions is not None and (match := match_names(prepared, task)) is not None:
        members.append(LabelFree(truth.new_tensor(match.scores), (NAMES_PRIOR,)))
    return members


def _scores(members: list[Members], rows: np.ndarray, held_out: bool) -> Tensor:
    return torch.stack([scores for member in members for scores in member.at(rows, held_out)], 2)


def _mix(held_out: Tensor, truth: Tensor, prior: Tensor) -> Tensor:
    """Weights (c, m + 1): a logistic regression for all classes, then one for each that is held to it.

    Their logits lack that of the class's share, which is the labels' in fitting and the graph's in use.
    """
    base_rate = ((truth.sum(1, keepdim=True) + 0.5) / (truth.shape[1] + 1)).logit().expand_as(truth)

    def precision(of_scores: float) -> Tensor:
        return pad(torch.full_like(prior, of_scores), (0, 1), value=1)

    pooled = held_out.flatten(0, 1), truth.flatten(), base_rate.flatten()
    shared = logistic(*pooled, pad(prior, (0, 1)), precision(SHARED_PRECISION))
    weights = logistic(held_out, truth, base_rate, shared, precision(OWN_PRECISION))
    # Few labels can make a score look worse than nothing, which none is that has a prior weight.
    weights[:, :-1] = torch.where(prior > 0, weights[:, :-1].clamp(min=0), weights[:, :-1])
    return weights


def _logits(inputs: Tensor, weights: Tensor) -> Tensor:
    return (inputs @ weights[..., None])[..., 0]
