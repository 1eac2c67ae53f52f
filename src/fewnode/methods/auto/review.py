"""What `auto` says of a fit: what it relied on, which labels look wrong, and how sure it is of itself."""

from collections import defaultdict

from torch import Tensor

from fewnode.core.prediction import Review
from fewnode.methods.auto.network import Solution
from fewnode.methods.auto.stages.supervised import score_scale
from fewnode.methods.auto.views.catalogue import KINDS

WORDS = {
    "features": "the nodes' own features",
    "near": "the features of close neighbours",
    "far": "features spread far along the edges",
    "structure": "the edges alone",
    "columns": "single columns and numbers of edges",
}
# A label is doubted if, left out, another class is this many times likelier.
DOUBT = 8.0
# The expected accuracy's range, in logits: floor + scale / sqrt(prior + labels that can be checked).
MARGIN_FLOOR, MARGIN_SCALE, MARGIN_PRIOR = 0.3, 2.4, 8


def review_batch(solution: Solution, at_labels: Tensor) -> list[Review]:
    """`at_labels` (b, c, l) are the final probabilities at the labelled nodes."""
    batch = solution.batch
    reliance = score_scale(solution.trained.weights, batch.views.variance).square().tolist()
    doubtful: list[dict[int, int]] = [{} for _ in reliance]
    left_out = solution.start.left_out.log_softmax(1)
    # The final fit has seen the label, and the first stage is rough: together they seldom doubt wrongly.
    odds = (left_out + at_labels.clamp(min=1e-9).log()) / 2
    lead, rival = (odds - odds.gather(1, batch.targets[:, None])).max(1)
    several = batch.counts[..., 0].gather(1, batch.targets) > 1
    task, place = ((lead.exp() > DOUBT) & several).nonzero(as_tuple=True)
    for number, row, target in zip(
        *(part.tolist() for part in (task, batch.rows[task, place], rival[task, place])), strict=True
    ):
        doubtful[number][row] = target
    margins = (MARGIN_FLOOR + MARGIN_SCALE / (batch.loo_weights.sum((1, 2)) + MARGIN_PRIOR).sqrt()).tolist()
    return [
        Review((_sentence(shares, batch.views.has_features),), doubts, margin)
        for shares, doubts, margin in zip(reliance, doubtful, margins, strict=True)
    ]


def _sentence(shares: list[float], has_features: bool) -> str:
    totals: dict[str, float] = defaultdict(float)
    for kind, share in zip(KINDS, shares, strict=True):
        totals[kind if has_features or kind == "columns" else "structure"] += share
    first, second, *_ = sorted(totals, key=totals.__getitem__, reverse=True)
    then = f", then on {WORDS[second]}" if totals[second] > totals[first] / 4 else ""
    return f"Relied mostly on {WORDS[first]}{then}."
