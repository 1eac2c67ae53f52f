from dataclasses import replace

import numpy as np
import pytest

import fewnode
from fewnode.core.prediction import Review, UnseenGroup
from fewnode.report.summary import summarise


@pytest.mark.parametrize(
    ("n_classes", "confidence", "margin", "warning"),
    [
        (2, 0.55, 0.1, "This is little better than always answering 0, which gets about 50%."),
        (2, 0.7, 1.0, "This may be little better than always answering 0, which gets about 50%."),
        (2, 0.7, 0.3, None),
        (20, 0.08, 0.1, "This is little better than always answering 0, which gets about 5%."),
        (20, 0.2, 0.3, None),
    ],
)
def test_a_result_near_chance_is_called_so(planted, n_classes, confidence, margin, warning):
    fitted = fewnode.fit(planted()[0], {row: row for row in range(n_classes)})
    even = np.full((90, n_classes), 1 / n_classes)
    prediction = replace(
        fitted.predict(), confidence=np.full(90, confidence), probabilities=even, review=Review(margin=margin)
    )
    summary = summarise(fitted, prediction)
    assert f"Expected accuracy {confidence:.0%} (likely" in summary.outcome
    said = [line for line in summary.warnings if "little better" in line]
    assert [line.startswith(warning) for line in said] == ([True] if warning else [])


def test_a_doubted_label_is_listed_even_if_its_node_is_not_in_the_output(planted):
    fitted = fewnode.fit(planted()[0], {0: "a", 1: "b"})
    prediction = replace(fitted.predict([5]), review=Review(doubtful={1: 0}))
    (doubt,) = summarise(fitted, prediction).doubts
    assert (doubt.node, doubt.given, doubt.likely) == ("1", "b", "a")


def test_the_commonest_class_is_what_must_be_beaten(planted):
    fitted = fewnode.fit(planted()[0], {0: "normal", 1: "fraud"})
    chances = np.tile([0.95, 0.05], (90, 1))
    prediction = replace(fitted.predict(), confidence=chances[:, 0], probabilities=chances)
    assert "always answering 'normal', which gets about 95%" in summarise(fitted, prediction).warnings[0]


def test_nodes_outside_the_classes_are_counted_and_a_typical_one_named(planted):
    fitted = fewnode.fit(planted()[0], {0: "a", 1: "b"})
    review = Review(unseen=(UnseenGroup(17, 0.3),))
    prediction = replace(fitted.predict(), probabilities=np.tile([0.5, 0.1], (90, 1)), review=review)
    (warning,) = summarise(fitted, prediction).warnings
    assert warning.startswith("About 40% of the nodes look like none of the classes")
    assert "17 (30%)" in warning
