"""When to stop: the accuracy measured on questions drawn at random, and what more answers would add."""

from collections.abc import Sequence

import numpy as np
from scipy.special import betaln

LEVEL = 0.9
# Any prior keeps the interval valid. This one makes it narrow where accuracies usually lie.
PRIOR_RIGHT, PRIOR_WRONG = 3.0, 1.0
# The error falls about as this power of the number of labels.
ERROR_EXPONENT = 0.25
_ACCURACIES = np.linspace(0.0005, 0.9995, 1_000)


def measured_accuracy(scores: Sequence[float]) -> np.ndarray:
    """(low, mean, high) after each of `scores`, which are 1 for a right guess, 0 for a wrong one, or an F1.

    The intervals are a confidence sequence (Robbins 1970): with chance `LEVEL`, all of them hold the truth
    at once, so one may stop at whichever looks good. An accuracy p stays in while the scores are at most
    1 / (1 - LEVEL) times likelier under the Beta prior than under p.
    """
    right = np.cumsum(scores, dtype=np.float64)[:, None]
    wrong = np.arange(1, len(scores) + 1)[:, None] - right
    under_prior = betaln(PRIOR_RIGHT + right, PRIOR_WRONG + wrong) - betaln(PRIOR_RIGHT, PRIOR_WRONG)
    under_each = right * np.log(_ACCURACIES) + wrong * np.log1p(-_ACCURACIES)
    inside = under_prior - under_each < -np.log(1 - LEVEL)
    low, high = inside.argmax(axis=1), len(_ACCURACIES) - inside[:, ::-1].argmax(axis=1)
    return np.stack(
        [low / len(_ACCURACIES), (right / (right + wrong))[:, 0], high / len(_ACCURACIES)], axis=1
    )


def likely_gain(accuracy: float, n_labels: int, more: int) -> float:
    """The accuracy that `more` answers are likely to add, on a power-law learning curve."""
    return (1 - accuracy) * (1 - (n_labels / (n_labels + more)) ** ERROR_EXPONENT)
