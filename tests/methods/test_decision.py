from itertools import product

import numpy as np
import pytest

import fewnode
from fewnode.core.labels import Labels, Task
from fewnode.core.prediction import Review
from fewnode.methods.decision import best_sets, decide, with_given
from fewnode.methods.tasks import make_task

CHANCES = [[0.9, 0.1], [0.1, 0.9], [0.2, 0.1], [0.95, 0.05], [0.3, 0.7], [0, 0], [0.6, 0.3]]


@pytest.fixture(scope="module")
def inputs():
    return fewnode.make_method("label-propagation").prepare(fewnode.Graph.from_arrays(np.eye(7, k=1))).inputs


def predicted(inputs, labels, margin=0.5):
    task = Task(Labels.from_mapping(inputs.graph.ids, labels))
    guessed = decide(inputs, np.arange(7), task, np.array(CHANCES, dtype=np.float32), Review(margin=margin))
    return with_given(guessed, task.labels)


def test_other_is_given_where_no_class_is_as_likely(inputs):
    frame = predicted(inputs, {0: "a", 1: "b"}).with_other().to_frame()
    assert frame.status.tolist() == ["given"] * 2 + ["other", *["predicted"] * 2, "no_evidence", "predicted"]
    assert (frame.label[2], frame.confidence[2]) == (None, pytest.approx(0.7))


def test_a_ranking_is_cut_where_its_mean_chance_falls_below_the_precision(inputs):
    prediction = predicted(inputs, {0: "a", 1: "b"})
    assert prediction.ranked("A").rows.tolist() == [3, 6, 5, 4, 2]
    assert prediction.ranked("a", precision=0.75).rows.tolist() == [3, 6]
    assert prediction.with_precision(0.8).to_frame().query("status == 'predicted'").node.tolist() == [3, 4]
    with pytest.raises(fewnode.InputError, match="not calibrated"):
        predicted(inputs, {0: "a", 1: "b"}, margin=None).with_precision(0.8)


def test_several_classes_come_back_as_lists(inputs):
    frame = predicted(inputs, {0: ["b", "a"], 1: []}).to_frame()
    assert frame.label.tolist()[:4] == [["a", "b"], [], ["a"], ["a"]]
    assert frame.status.tolist()[:3] == ["given", "given", "predicted"]


def test_the_chosen_set_is_near_the_best_and_its_f1_is_near_the_true_one():
    chances = np.random.default_rng(0).beta(0.5, 1, (30, 6))
    worlds = np.array(list(product([False, True], repeat=6)))[1:]
    weights = np.where(worlds, chances[:, None], 1 - chances[:, None]).prod(axis=2)
    f1 = 2 * (worlds * 1) @ worlds.T / (worlds.sum(1)[:, None] + worlds.sum(1))
    expected = weights @ f1
    members, stated = best_sets(chances)
    true = expected[np.arange(30), (members[:, None] == worlds).all(axis=2).argmax(axis=1)]
    assert (expected.max(axis=1) - true).mean() < 0.01
    assert np.abs(stated - true).mean() < 0.05


@pytest.mark.parametrize(
    ("shares", "known", "complete"),
    [
        ("labels", [2 / 3, 1 / 3], True),
        ("equal", [0.5, 0.5], True),
        ({"B": 0.02}, [np.nan, 0.02], False),
        ({"a": 0.66, "b": 0.33}, [2 / 3, 1 / 3], True),
        ({"a": 0.5, "b": 0.1}, [0.5, 0.1], False),
    ],
)
def test_shares_become_numbers(inputs, shares, known, complete):
    task = make_task(inputs.graph, {0: "a", 1: "b", 2: "a"}, shares=shares)
    np.testing.assert_allclose(task.shares, known)
    assert task.complete == complete


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shares": {"spam": 2}}, "between 0 and 1, not 2"),
        ({"shares": {"spamm": 0.1}}, "no class 'spamm'. Did you mean 'spam'"),
        ({"shares": {"spam": 0.7, "ham": 0.7}}, "add up to 1.4"),
        ({"shares": "even"}, "'labels', 'equal'"),
        ({"classes": ["spams", "ham"]}, "no class 'spam'. Did you mean 'spams'"),
    ],
)
def test_bad_shares_and_classes_are_refused(inputs, options, message):
    with pytest.raises(fewnode.InputError, match=message):
        make_task(inputs.graph, {0: "spam", 1: "ham"}, **options)


def test_declared_classes_need_no_label(inputs):
    task = make_task(inputs.graph, {0: "ham"}, classes={"Spam": "unwanted", "Ham": None})
    assert task.descriptions == {"ham": None, "Spam": "unwanted"}
    assert (task.labels.counts.tolist(), task.complete, task.is_plain) == ([1, 0], True, False)
