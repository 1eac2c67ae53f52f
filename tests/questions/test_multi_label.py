import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score

import fewnode
from fewnode.questions.members import Nearby
from fewnode.questions.regression import logistic, ridge_over_views

SHARES = np.array([0.5, 0.3, 0.15, 0.08, 0.05])


@pytest.fixture(scope="module")
def tagged():
    """(graph, prepared, members): independent tags, each of which shows in the features and draws edges."""
    rng = np.random.default_rng(0)
    members = rng.random((1_000, len(SHARES))) < SHARES
    features = members @ rng.normal(size=(len(SHARES), 40)) + 2 * rng.normal(size=(len(members), 40))
    affinity = (members / SHARES) @ members.T
    graph = fewnode.Graph.from_arrays(
        np.triu(rng.random(affinity.shape) < 0.001 + 0.006 * affinity, 1), features
    )
    return graph, fewnode.prepare(graph), members


def labels_of(members, rows):
    return {int(row): np.flatnonzero(members[row]).tolist() for row in rows}


def others(prediction, members):
    """The chances, sets and truth of the unlabelled nodes."""
    asked = prediction.to_frame().status.to_numpy() != "given"
    truth = members[asked][:, list(prediction.classes)]
    return prediction.probabilities[asked], prediction.members[asked], truth


def test_sets_are_found_and_their_expected_f1_holds(tagged):
    _, prepared, members = tagged
    found = fewnode.classify(prepared, labels_of(members, range(150)))
    chances, sets, truth = others(found, members)
    assert average_precision_score(truth, chances) > 0.85
    low, _, high = found.expected_accuracy()
    assert low < f1_score(truth, sets, average="samples", zero_division=1) < high
    assert found.to_frame().label[3] == labels_of(members, [3])[3]


@pytest.mark.parametrize("by_class", [False, True])
def test_mean_chances_match_the_graphs_shares(tagged, by_class):
    _, prepared, members = tagged
    pool = np.flatnonzero(members.any(axis=1))
    rows = np.unique([np.flatnonzero(tag)[:20] for tag in members.T]) if by_class else pool[:200]
    found = fewnode.fit(prepared, labels_of(members, rows), candidates=pool.tolist()).predict(pool.tolist())
    chances, _, truth = others(found, members[pool])
    error, labels_error = (
        np.abs(each.mean(axis=0) - truth.mean(axis=0)).sum()
        for each in (chances, members[rows][:, list(found.classes)])
    )
    assert error < (labels_error / 2 if by_class else 0.15)


def test_a_method_without_views_takes_sets(tagged):
    graph, _, members = tagged
    found = fewnode.classify(graph, labels_of(members, range(300)), method="label-propagation")
    chances, _, truth = others(found, members)
    assert average_precision_score(truth, chances) > 2 * SHARES.mean()


@pytest.mark.parametrize("labels", [{0: ["a", "b"]}, {0: ["a"], 1: []}, {0: ["a", "b"], 1: ["a", "c"]}])
def test_a_handful_of_labels_gives_chances_and_no_promise(tagged, labels):
    found = fewnode.classify(tagged[1], labels)
    assert ((found.probabilities >= 0) & (found.probabilities <= 1)).all()
    assert found.expected_accuracy() is None


def test_a_declared_class_without_labels_is_ranked_by_its_name(library):
    prepared, topics = library
    labels = {"a0": ["Cooking"], "a1": ["Cooking"], "a50": ["Astronomy"], "a51": ["Astronomy"]}
    frame = fewnode.classify(prepared, labels, classes=topics.unique().tolist()).to_frame(True)
    assert average_precision_score(topics[frame.node] == "Football", frame["p(Football)"]) > 0.9


def test_a_saved_model_answers_the_same(tagged, tmp_path):
    _, prepared, members = tagged
    fitted = fewnode.fit(prepared, labels_of(members, range(40)))
    fewnode.save(fitted, tmp_path / "model")
    again = fewnode.load(tmp_path / "model")
    pd.testing.assert_frame_equal(again.predict().to_frame(True), fitted.predict().to_frame(True), atol=1e-3)


def test_the_ridge_turns_down_a_view_of_noise():
    generator = torch.Generator().manual_seed(0)
    points = torch.randn(80, 2, 16, generator=generator) / 4
    targets = 2 * torch.randn(6, 16, generator=generator) @ points[:, 0].T + torch.randn(
        6, 80, generator=generator
    )
    weights, _ = ridge_over_views(points, targets)
    assert weights[:, 1].norm() < weights[:, 0].norm() / 10


def test_logistic_regression_matches_scikit_learn():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(200, 3))
    truth = rng.random(200) < 1 / (1 + np.exp(-inputs @ [1, -1, 0]))
    expected = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-8).fit(inputs, truth).coef_[0]
    zeros = torch.zeros(3, dtype=torch.float64)
    found = logistic(torch.tensor(inputs), torch.tensor(truth).double(), torch.zeros(200), zeros, zeros + 2)
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_held_out_label_does_not_come_back_to_its_node():
    links = sp.random_array((30, 30), density=0.2, rng=0).toarray()
    adjacency, rows = sp.csr_array(np.triu(links, 1) + np.triu(links, 1).T), np.arange(10)
    targets = torch.randn(2, 10, generator=torch.Generator().manual_seed(0))
    held_out = torch.stack(Nearby.fit(adjacency, rows, targets).at(rows, held_out=True))
    without = Nearby.fit(adjacency, rows[1:], targets[:, 1:]).at(rows[:1], held_out=False)
    torch.testing.assert_close(held_out[..., :1], torch.stack(without))
