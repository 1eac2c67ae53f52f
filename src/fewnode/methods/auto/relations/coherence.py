"""Each path's weight, found without labels: how alike are the nodes that it joins?

Alike by their features, and by where the other edges place them. A random relation fails both tests.
"""

from collections.abc import Callable, Iterable
from itertools import repeat

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from fewnode.methods.auto.relations.paths import Mixture, Path
from fewnode.methods.auto.relations.steps import Step
from fewnode.ops.linalg import principal_components
from fewnode.ops.metapaths import entry_keys, entry_rows, uniform
from fewnode.ops.noise import random_signs

WIDTH = 16
STEPS = 8
# Without whitening the strongest split hides all others; at the full 0.5, a few shared nodes look unrelated.
WHITENING = 0.25
# The share of each relation's edges that is held out, and the most edges.
HELD_OUT, MOST_HELD_OUT = 0.15, 20_000
# Paths with less than this share of the best one's likeness are left out.
FAINT = 0.2
# The weight of a path for which nothing speaks yet, while all are tried together.
UNPROVEN = 0.1
# A reading counts if it can judge this share of the held-out edges, and is so many standard errors above 0.
JUDGED, STANDARD_ERRORS = 0.2, 3


def weigh_paths(paths: list[Path], features: Callable[[], Tensor | None], seed: int) -> np.ndarray:
    """A weight from 0 to 1 for each path. `features` gives (nodes, d), if there are any."""
    weights = np.array([not path.doubles_back for path in paths], dtype=float)
    tested = [path for path in paths if not path.doubles_back]
    if len(tested) < 2:
        return weights
    splits = {step: _split(step, seed) for step in {path.first for path in tested}}
    thinned = [path.starting_with(splits[path.first][0]) for path in tested]
    held = [splits[path.first][1] for path in tested]

    def likeness(points: Iterable[Tensor]) -> np.ndarray:
        return _shrunk(*np.transpose(list(map(_likeness, thinned, held, points))))

    by_features = np.zeros(len(tested))
    if (described := features()) is not None:
        by_features = likeness(repeat(_directions(described - described.mean(0), described.any(1))))
    first = tested[0].first
    signs = torch.as_tensor(random_signs(first.start.keys, WIDTH, seed), device=first.device)
    alone = likeness(_positions(Mixture([path], np.ones(1)), signs) for path in thinned)
    # A path that gives each node one group, such as its venue, can be borne out only by the others.
    mixture = Mixture(thinned, _best_share(by_features, alone).clip(min=UNPROVEN))
    found = _best_share(by_features, np.maximum(alone, likeness(repeat(_positions(mixture, signs)))))
    if found.any():
        weights[weights > 0] = found * (found >= FAINT)
    return weights


def _best_share(*readings: np.ndarray) -> np.ndarray:
    """Each path's highest share of a reading's best."""
    return np.max([reading / max(reading.max(), 1e-12) for reading in readings], axis=0)


def _split(step: Step, seed: int) -> tuple[Step, Tensor]:
    """The step without some edges, and their ends (2, edges). Paths that share an edge lose it together."""
    draws = uniform(entry_keys(step.links, step.start.keys, step.end.keys), seed)
    held = draws < min(HELD_OUT, MOST_HELD_OUT / step.links.nnz)
    ends = np.stack([entry_rows(step.links)[held], step.links.indices[held]])
    return step.keeping(~held), torch.as_tensor(ends, dtype=torch.int64, device=step.device)


def _positions(walk: Mixture, positions: Tensor) -> Tensor:
    """Lazy steps of the walk, which leave its slowest modes: the graph's communities."""
    linked = walk.degrees[:, 0] > 0
    for _ in range(STEPS):
        positions = (walk @ positions).lerp_(positions, 0.25)
    mean, variances, axes = principal_components(positions[linked], WIDTH)
    return _directions((positions - mean) @ (axes * variances**-WHITENING), linked)


def _directions(points: Tensor, known: Tensor) -> Tensor:
    return normalize(points, dim=1, eps=1e-30).mul_(known[:, None])


def _likeness(path: Path, held: Tensor, points: Tensor) -> tuple[float, float]:
    """The mean cosine of a node with those that a held-out edge would join it to, and the mean's variance.

    The mean is NaN where `points` say nothing of most of these nodes.
    """
    here, there = points[held[0]], path.beyond_first(points)[held[1]]
    known = here.any(1) & there.any(1)
    here, there, count = here[known], there[known], int(known.sum())
    if count < JUDGED * len(known):
        return np.nan, 1
    if count < 2:
        return 0, 1
    cosines = ((here - here.mean(0)) * (there - there.mean(0))).sum(1) * count / (count - 1)
    # A few cosines may lie close together by chance, hence the 1.
    return float(cosines.mean()), float(cosines.var() * count + 1) / count**2


def _shrunk(means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Each mean drawn towards the others' as far as they agree, or 0 if it may then be chance.

    So a relation that is too small to judge counts as its like do. This is the random-effects model,
    with the variance between paths of DerSimonian and Laird (1986).
    """
    known, shrunk = ~np.isnan(means), np.zeros(len(means))
    if not known.any():
        return shrunk
    means, variances = means[known], variances[known]
    precisions = 1 / variances
    scatter = precisions @ (means - np.average(means, weights=precisions)) ** 2 - (len(means) - 1)
    between = max(scatter, 0) / max(precisions.sum() - np.average(precisions, weights=precisions), 1e-6)
    common, precision = np.average(means, weights=1 / (variances + between), returned=True)
    pull = variances / (variances + between)
    estimates, errors = means + pull * (common - means), np.sqrt(pull * between + pull**2 / precision)
    shrunk[known] = estimates * (estimates > STANDARD_ERRORS * errors)
    return shrunk
