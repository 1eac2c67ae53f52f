"""The only place where the queries' labels meet a prediction."""

from dataclasses import dataclass

import numpy as np

from fewnode.core.prediction import Prediction
from fewnode.datasets import Dataset
from fewnode.evaluation.statistics import calibration_error, macro_f1


@dataclass(frozen=True)
class Cost:
    """Seconds on the clock and of CPU, and the process's largest resident memory meanwhile."""

    seconds: float
    cpu_seconds: float
    peak_bytes: int


@dataclass(frozen=True)
class Score:
    """One method on one draw. A query without an answer counts as wrong.

    Pooled draws keep each query's `predicted` class number and `confidence`, in place of their own
    calibration error, and, if the task has all the classes, its `chances` of each, given that it is in one.
    `prepare` is the cost of the preparation that the draw used, and may share.
    """

    accuracy: float
    macro_f1: float
    unanswered: float
    calibration_error: float | None
    predicted: list[int] | None
    confidence: list[float] | None
    prepare: Cost
    fit: Cost
    chances: list[list[float]] | None = None


def score(dataset: Dataset, prediction: Prediction, pooled: bool, prepare: Cost, fit: Cost) -> Score:
    truth = dataset.targets[prediction.rows]
    numbers = np.array([*prediction.classes, -1])
    predicted = numbers[prediction.targets]
    answered, correct = predicted >= 0, predicted == truth
    shares = float(correct.mean()), macro_f1(truth, predicted), 1 - float(answered.mean())
    # Every query is in a labelled class, so chances that a method has set aside for others do not count.
    totals = prediction.probabilities.sum(axis=1, dtype=np.float64).clip(min=1e-9)
    confidence = (prediction.confidence / totals).clip(max=1)
    if not pooled:
        return Score(
            *shares, calibration_error(confidence[answered], correct[answered]), None, None, prepare, fit
        )
    chances = None
    if prediction.probabilities.shape[1] == dataset.n_classes:
        chances = (prediction.probabilities / totals[:, None])[:, np.argsort(numbers[:-1])].round(6).tolist()
    return Score(*shares, None, predicted.tolist(), confidence.round(4).tolist(), prepare, fit, chances)
