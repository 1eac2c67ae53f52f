"""Metrics of one set of predictions, and intervals over many."""

from dataclasses import dataclass
from math import isnan, nan

import numpy as np
from scipy.special import stdtrit

CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Estimate:
    """A share, and half the width of its 95% interval (NaN from one observation). Prints in percent."""

    mean: float
    margin: float

    @property
    def low(self) -> float:
        return self.mean - self.margin

    @property
    def high(self) -> float:
        return self.mean + self.margin

    def __str__(self) -> str:
        return f"{100 * self.mean:.1f}" + ("" if isnan(self.margin) else f" ± {100 * self.margin:.1f}")


def group_means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    numbers = np.unique(groups, return_inverse=True)[1]
    return np.bincount(numbers, values) / np.bincount(numbers)


def estimate(values: np.ndarray, groups: np.ndarray | None = None) -> Estimate:
    """Student's interval, in which each group counts once: episodes of one class set move together."""
    means = np.asarray(values) if groups is None else group_means(values, groups)
    if len(means) < 2:
        return Estimate(float(means[0]) if len(means) else nan, nan)
    error = means.std(ddof=1) / len(means) ** 0.5
    return Estimate(float(means.mean()), float(stdtrit(len(means) - 1, 0.975) * error))


def macro_f1(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The mean F1 of the classes that occur in either array. A prediction of -1 is no answer.

    scikit-learn's takes longer than an episode does, and a tenth of a benchmark to import.
    """
    sizes = np.bincount(np.concatenate([truth, predicted[predicted >= 0]]))
    hits = np.bincount(truth[truth == predicted], minlength=len(sizes))
    return float((2 * hits[sizes > 0] / sizes[sizes > 0]).mean())


def calibration_error(confidence: np.ndarray, correct: np.ndarray) -> float:
    """The mean gap between confidence and accuracy over ten equal-sized bins."""
    if not len(confidence):
        return nan
    # Nodes of equal confidence share their mean outcome, so that their order cannot matter.
    levels, level, counts = np.unique(confidence, return_inverse=True, return_counts=True)
    gaps = np.repeat(levels - np.bincount(level, correct) / counts, counts)
    return float(np.mean([abs(part.mean()) for part in np.array_split(gaps, CALIBRATION_BINS) if len(part)]))
