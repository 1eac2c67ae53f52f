"""The report of a classification."""

from dataclasses import asdict
from functools import partial
from os import PathLike

import numpy as np

from fewnode.active.suggest import suggest_rows, with_embeddings
from fewnode.core.errors import InputError
from fewnode.core.prediction import Prediction, Status
from fewnode.methods.model import Fitted
from fewnode.report.frame import Frame
from fewnode.report.layout import map_points
from fewnode.report.nodes import describe_chances, describe_reasons
from fewnode.report.outcome import ABSENT, JUDGED, Outcome
from fewnode.report.summary import summarise

SHORTLIST, MOST_DOUBTED, LEAST_CERTAIN = 8, 2_000, 5_000
BINS = 10


def write_report(fitted: Fitted, path: str | PathLike, prediction: Prediction | None = None) -> None:
    """Write the page for `prediction`, which defaults to `fitted.predict()`."""
    if not isinstance(fitted, Fitted):
        raise InputError(f"A report is made from the result of fit, not from a {type(fitted).__name__}.")
    prediction = fitted.predict() if prediction is None else prediction
    prepared, labels, review = fitted.prepared, fitted.task.labels, prediction.review
    summary, outcome = summarise(fitted, prediction), Outcome.of(fitted, prediction)
    listed = np.flatnonzero(outcome.status != ABSENT)
    unlabelled = listed[outcome.status[listed] != Status.GIVEN]
    embedded = with_embeddings(prepared)
    shortlists = {
        "next": suggest_rows(embedded, labels, SHORTLIST, unlabelled, fitted=fitted),
        "uncertain": outcome.least_certain(SHORTLIST),
        "unseen": np.array([group.row for group in review.unseen], dtype=np.int64),
        "doubted": np.fromiter(review.doubtful, dtype=np.int64)[:MOST_DOUBTED],
    }
    frame = Frame(
        prepared,
        outcome,
        listed,
        partial(map_points, embedded, fitted),
        shortlists,
        outcome.least_certain_by_class(LEAST_CERTAIN),
    )
    frame.data["nodes"] |= describe_chances(fitted, frame.rows)
    frame.data |= {
        "classes": [asdict(size) for size in summary.classes],
        "reasons": describe_reasons(fitted, frame.rows),
        "likely": list(review.doubtful.values())[:MOST_DOUBTED],
        "unseenShares": [float(group.share) for group in review.unseen],
    }
    counts = np.bincount(prediction.status, minlength=len(Status))
    judged = prediction.confidence[np.isin(prediction.status, JUDGED)]
    frame.write(
        "classes.html",
        path,
        summary=summary,
        labels=labels,
        counts={status.name.lower(): int(counts[status]) for status in Status},
        calibrated=prepared.method.abilities.calibrated,
        histogram=np.histogram(judged.clip(0, 1), BINS, (0, 1))[0].tolist(),
    )
