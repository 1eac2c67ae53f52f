"""Labels as the labelling loop asks for them: typical nodes first, and then doubtful ones."""

import numpy as np
import torch
from torch.nn.functional import normalize, one_hot

from fewnode.active.suggest import DOUBT_POWER, LABELS_BEFORE_DOUBT, SIMILARITY_POWER
from fewnode.methods.auto.views.catalogue import EMBEDDED
from fewnode.ops.cover import covering_points, greedy_cover
from fewnode.ops.ridge import Ridge

AMONG, MOST_ROUNDS = 400, 6
# From a ridge regression's scores to chances. It stands in for the fit that is being trained.
SHARPNESS = 7


def suggested(views, truth, count, rng):
    """Up to `count` rows whose `truth` is a class. In some sittings a part is drawn at random, as checks."""
    rows = rng.permutation(np.flatnonzero(truth >= 0))[:AMONG]
    points, classes = normalize(views.values[rows][:, EMBEDDED].flatten(1)), torch.tensor(truth[rows])
    similarity, count = (points @ points.T).clamp(min=0.05) ** SIMILARITY_POWER, min(count, len(rows) // 2)
    first = min(count, int(rng.choice([1, 1, 1.5, 3]) * LABELS_BEFORE_DOUBT * (truth.max() + 1)))
    picks = covering_points(points, points[:0], first).tolist()
    step, checks = max(truth.max() + 1, -(-(count - first) // MOST_ROUNDS)), rng.choice([0, 0, 0.3])
    for size in np.diff([*range(first, count, step), count]):
        labels = one_hot(classes[picks].unique(return_inverse=True)[1]).T.float()
        slopes, bias, _ = Ridge(points[picks], torch.ones(len(picks))).fit(labels)
        chances = (SHARPNESS * (slopes @ points.T + bias)).softmax(0)
        weights = (1.001 - chances.amax(0)) ** DOUBT_POWER * (labels.sum(1).reciprocal() @ chances)
        taken = torch.zeros(len(rows), dtype=torch.bool).index_fill_(0, torch.tensor(picks), True)
        n_checks = rng.binomial(size, checks)
        picks += greedy_cover(similarity, similarity[picks].amax(0), weights, taken, size - n_checks)
        picks += rng.choice(np.setdiff1d(np.arange(len(rows)), picks), n_checks, replace=False).tolist()
    return rows[picks]
