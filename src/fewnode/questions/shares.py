"""Each class's share of the graph, from labels that may have been picked class by class."""

import numpy as np
from scipy.special import softmax

# Possible standard deviations of the log weight that a class may give its labelled nodes, beyond `_by_class`.
TILTS = (0.4, 1.0)
# A random draw leaves the rarest tenth of the classes under about this share of the mean count.
UNEVEN = 0.27
_GAUSS_NEWTON_STEPS = 3


def estimate_shares(truth: np.ndarray, held_out: np.ndarray, graph_means: np.ndarray) -> np.ndarray:
    """(c,), from the labelled nodes' classes and held-out scores, both (l, c), and the graph's mean scores.

    The labels were drawn at random, and have the graph's shares; or class by class, and need weights. The
    accounts are averaged by how even the counts are, and by how well each explains the graph's mean scores.
    """
    truth, held_out = truth.astype(np.float64), held_out.astype(np.float64)
    counts = truth.sum(axis=0)
    even = np.full(len(truth), 1 / len(truth))
    accounts = [(even, 0.0), *((_by_class(truth), tilt) for tilt in TILTS)]
    weights, logs = zip(*(_tilted(truth, held_out, graph_means, *each) for each in accounts), strict=True)
    evenness = np.quantile(counts[counts > 0], 0.1) / counts[counts > 0].mean()
    priors = np.array([0, *[np.clip(25 * (evenness - UNEVEN), -5, 5)] * len(TILTS)])
    shares = softmax(priors + logs) @ np.stack(weights) @ truth
    return (len(truth) * shares + 0.25) / (len(truth) + 0.5)


def _by_class(truth: np.ndarray) -> np.ndarray:
    """Weights (l,): the inverse of a node's chance to be picked, if each class was given as many picks."""
    truth = np.column_stack([truth, ~truth.any(axis=1)])
    weights = np.ones(len(truth))
    # That chance depends on the classes' sizes, which depend on the weights. More rounds add only noise.
    for _ in range(2):
        weights = 1 / (truth @ (1 / (weights @ truth).clip(min=1e-12)))
    return weights / weights.sum()


def _tilted(
    truth: np.ndarray, scores: np.ndarray, wanted: np.ndarray, weights: np.ndarray, tilt: float
) -> tuple[np.ndarray, float]:
    """`weights` times exp(truth @ t), with t ~ N(0, tilt²) bringing the mean scores near those `wanted`.

    Also gives the log likelihood of `wanted`, where the mean scores are taken as linear in t.
    """
    tilted, logs = weights, np.zeros(truth.shape[1])
    centred = scores - weights @ scores
    spread = (centred.T * weights) @ centred
    noise = (0.7 * spread + np.diag(0.3 * spread.diagonal() + 1e-6)) * (weights @ weights)
    for _ in range(_GAUSS_NEWTON_STEPS):
        response = ((scores - tilted @ scores).T * tilted) @ truth
        covariance = tilt**2 * response @ response.T + noise
        gap = wanted - tilted @ scores + response @ logs
        pull = np.linalg.solve(covariance, gap)
        logs = tilt**2 * response.T @ pull
        tilted = softmax(np.log(weights) + truth @ logs)
    return tilted, -(gap @ pull + np.linalg.slogdet(covariance)[1]) / 2
