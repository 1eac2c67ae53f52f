"""Each class's share of the graph, from labels that may have been picked class by class."""

import torch
from torch import Tensor

# How far, in logits, the labels' shares may typically lie from the graph's: from a random draw to a hunt.
SPREADS = (0.03, 0.3, 0.6, 1.2)
_SHIFTS = torch.linspace(-5, 5, 201)
_BISECTIONS = 24


def estimate_shares(held_out: Tensor, truth: Tensor, unlabelled: Tensor) -> Tensor:
    """(c,), from each class's chances at the labelled nodes (c, l), their `truth`, and at others (c, p).

    A class's mean chance moves with its share, by the gap between the means of its members and the rest
    (Forman's adjusted count, 2008). That evidence is weighed against a prior that the labels' share is right,
    whose spread the classes learn together: labels drawn at random keep their shares.
    """
    n_labels, counts = truth.shape[1], truth.sum(1)
    labelled = (counts + 0.5) / (n_labels + 1)
    inside = (held_out * truth).sum(1) / counts.clamp(min=1)
    outside = (held_out * (1 - truth)).sum(1) / (n_labels - counts).clamp(min=1)
    gap = (inside - outside).clamp(min=0)
    noise = held_out.var(1, correction=0) / n_labels + unlabelled.var(1, correction=0) / unlabelled.shape[1]

    shifts = _SHIFTS.to(truth.device)[:, None]
    shares = (labelled.logit() + shifts).sigmoid()
    misfit = unlabelled.mean(1) - held_out.mean(1) - (shares - labelled) * gap
    priors = (-((shifts / truth.new_tensor(SPREADS)[:, None, None]).square()) / 2).log_softmax(1)
    joint = priors - misfit.square() / (2 * noise + 1e-9)
    by_spread = joint.logsumexp(1).sum(1).softmax(0)
    shift = by_spread @ (joint.softmax(1) * shifts).sum(1)
    return (labelled.logit() + shift).sigmoid()


def shift_to_shares(logits: Tensor, shares: Tensor) -> Tensor:
    """What to add (c,) to the logits (c, p) so that each class's mean chance is its share."""
    shift, step = torch.zeros_like(shares), 8.0
    for _ in range(_BISECTIONS):
        shift += step * (shares - (logits + shift[:, None]).sigmoid().mean(1)).sign()
        step /= 2
    return shift
