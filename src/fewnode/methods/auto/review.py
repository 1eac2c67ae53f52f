"""What `auto` says of a fit: what it relied on, the labels and classes that it doubts, and its own margin."""

from collections import defaultdict

import torch
from torch import Tensor
from torch.nn.functional import normalize

from fewnode.core.prediction import Review, UnseenGroup
from fewnode.methods.auto.batch import centred, read
from fewnode.methods.auto.network import Solution
from fewnode.methods.auto.stages.propagation import MEMBERS
from fewnode.methods.auto.stages.supervised import score_scale
from fewnode.methods.auto.views.build import Views
from fewnode.methods.auto.views.catalogue import EMBEDDED, KINDS

WORDS = {
    "features": "the nodes' own features",
    "near": "the features of close neighbours",
    "far": "features spread far along the edges",
    "structure": "the edges alone",
    "columns": "single columns and numbers of edges",
}
# A label is doubted if, left out, another class is this many times likelier.
DOUBT = 15.0
# The expected accuracy's range, in logits: floor + scale / sqrt(prior + labels that can be checked).
MARGIN_FLOOR, MARGIN_SCALE, MARGIN_PRIOR = 0.4, 2.4, 8
# Unseen groups are made of at most so many nodes with this chance of a class without labels.
STRANGE, MOST_STRANGE = 0.35, 1_024
# A group holds the nodes within this cosine of its typical one, and is named from this share of the pool on.
SAME_GROUP, SMALLEST_GROUP, MOST_GROUPS = 0.25, 0.02, 5


def review_batch(solution: Solution, chances: Tensor) -> list[Review]:
    """`chances` (b, c + 1, n) are the final ones, the last for a class without labels."""
    batch = solution.batch
    margins = MARGIN_FLOOR + MARGIN_SCALE / (batch.loo_weights.sum((1, 2)) + MARGIN_PRIOR).sqrt()
    pools = batch.pool.expand(len(chances), -1)
    others = read(chances[:, -1:].permute(2, 0, 1), batch.pool)[:, 0] * batch.unlabelled.gather(1, pools)
    parts = (_reliance(solution), _doubts(solution, chances), margins.tolist(), pools, others)
    return [
        Review(
            (_sentence(reliance, batch.views.has_features),),
            doubts,
            margin,
            _unseen(batch.views, pool, other),
        )
        for reliance, doubts, margin, pool, other in zip(*parts, strict=True)
    ]


def _reliance(solution: Solution) -> list[list[float]]:
    """The variance of the logits that each view gives, and last the forest."""
    rule, forest = solution.trained.rule, centred(solution.start.out_of_bag, 2)
    by_view = score_scale(rule.weights, solution.batch.views.variance).square()
    weight = rule.forest_weight[:, 0] + solution.mix.weights[:, list(MEMBERS).index("forest"), None]
    return torch.cat(
        [by_view, weight.clamp(min=0).square() * forest.var(1).mean(1, keepdim=True)], 1
    ).tolist()


def _doubts(solution: Solution, chances: Tensor) -> list[dict[int, int]]:
    batch, doubts = solution.batch, list[dict[int, int]]({} for _ in chances)
    at_labels = read(chances[:, :-1].permute(2, 0, 1), batch.rows).clamp(min=1e-9)
    # The final fit has seen the label, and the left-out one is rough: together they seldom doubt wrongly.
    odds = (solution.start.left_out + at_labels.log()) / 2
    lead, rival = (odds - odds.gather(1, batch.targets[:, None])).max(1)
    task, place = ((lead.exp() > DOUBT) & batch.checkable).nonzero(as_tuple=True)
    for number, row, target in torch.stack([task, batch.rows[task, place], rival[task, place]], 1).tolist():
        doubts[number][row] = target
    return doubts


def _unseen(views: Views, pool: Tensor, other: Tensor) -> tuple[UnseenGroup, ...]:
    """Groups of the pool's nodes that are probably in no labelled class, each around its densest node."""
    strange = (other > STRANGE).nonzero()[:MOST_STRANGE, 0]
    if not len(strange):
        return ()
    points = normalize(views.at(pool[strange])[:, EMBEDDED].flatten(1))
    similarity = points @ points.T
    chances, mass = other[strange], float(other[other > STRANGE].sum() / other[strange].sum()) / len(pool)
    groups = []
    for _ in range(MOST_GROUPS):
        typical = int((chances * (similarity.clamp(min=0) ** 4 @ chances)).argmax())
        near = similarity[typical] > SAME_GROUP
        if (share := mass * float(chances[near].sum())) >= SMALLEST_GROUP:
            groups.append(UnseenGroup(int(pool[strange[typical]]), share))
        chances = chances * ~near
    return tuple(sorted(groups, key=lambda group: -group.share))


def _sentence(shares: list[float], has_features: bool) -> str:
    totals: dict[str, float] = defaultdict(float)
    for kind, share in zip([*KINDS, "columns"], shares, strict=True):
        totals[kind if has_features or kind == "columns" else "structure"] += share
    first, second, *_ = sorted(totals, key=totals.__getitem__, reverse=True)
    then = f", then on {WORDS[second]}" if totals[second] > totals[first] / 4 else ""
    return f"Relied mostly on {WORDS[first]}{then}."
