from dataclasses import replace

import numpy as np
import pytest

import fewnode
from fewnode.core.prediction import Review
from fewnode.report.summary import summarise


@pytest.mark.parametrize(
    ("n_classes", "confidence", "margin", "warning"),
    [
        (2, 0.55, 0.1, "This is little better than guessing, which gets 50%."),
        (2, 0.7, 1.0, "This may be little better than guessing, which gets 50%."),
        (2, 0.7, 0.3, None),
        (20, 0.08, 0.1, "This is little better than guessing, which gets 5%."),
        (20, 0.2, 0.3, None),
    ],
)
def test_a_result_near_chance_is_called_so(planted, n_classes, confidence, margin, warning):
    fitted = fewnode.fit(planted()[0], {row: row for row in range(n_classes)})
    prediction = replace(fitted.predict(), confidence=np.full(90, confidence), review=Review(margin=margin))
    summary = summarise(fitted, prediction)
    assert f"Expected accuracy {confidence:.0%} (likely" in summary.outcome
    said = [line for line in summary.warnings if "guessing" in line]
    assert [line.startswith(warning) for line in said] == ([True] if warning else [])


def test_a_doubted_label_is_listed_even_if_its_node_is_not_in_the_output(planted):
    fitted = fewnode.fit(planted()[0], {0: "a", 1: "b"})
    prediction = replace(fitted.predict([5]), review=Review(doubtful={1: 0}))
    (doubt,) = summarise(fitted, prediction).doubts
    assert (doubt.node, doubt.given, doubt.likely) == ("1", "b", "a")
