from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics

from fewnode import InputError, score
from fewnode.evaluation.measures import Ranking, brier_score, ranking_measures

NAMES = np.array(["a", "b", "c"])


def predictions(chances, labels, status="predicted"):
    frame = pd.DataFrame({"node": range(len(chances)), "label": labels, "confidence": chances.max(axis=1)})
    return frame.assign(status=status, **{f"p({name})": p for name, p in zip(NAMES, chances.T, strict=False)})


def drawn(n_classes, concentration=1):
    rng = np.random.default_rng(0)
    chances = rng.dirichlet(np.full(n_classes, concentration), 300)
    return chances, NAMES[rng.multinomial(1, chances).argmax(axis=1)]


def test_the_measures_are_scikit_learns(cli):
    chances, truth = drawn(3)
    frame = predictions(chances, NAMES[chances.argmax(axis=1)])
    card, members = score(frame, dict(enumerate(truth))), truth[:, None] == NAMES
    assert [card.auroc, card.average_precision, card.brier, card.macro_f1] == pytest.approx(
        [
            metrics.roc_auc_score(members, chances),
            metrics.average_precision_score(members, chances),
            metrics.brier_score_loss(truth, chances),
            metrics.f1_score(truth, frame.label, average="macro"),
        ]
    )
    frame.to_csv("out.csv", index=False)
    pd.Series(truth, name="label").rename_axis("id").to_csv("truth.csv")
    lines = cli("score out.csv truth.csv --positive b --top 20").out.splitlines()
    expected = members[np.argsort(-chances[:, 1])[:20], 1].mean()
    assert f"{expected:.3f} (" in next(line for line in lines if line.startswith("precision at k"))


def test_two_classes_are_ranked_by_the_rarer_even_without_probabilities():
    chances, truth = drawn(2, [3, 1])
    frame = predictions(chances, NAMES[chances.argmax(axis=1)])
    for columns in (frame, frame.iloc[:, :4]):
        found = score(columns, dict(enumerate(truth))).average_precision
        assert found == pytest.approx(metrics.average_precision_score(truth == "b", chances[:, 1]))


def test_other_is_right_where_the_true_class_has_no_label():
    chances = np.array([[0.1, 0.1], [0.1, 0.1], [0.8, 0.1], [0.1, 0.8]])
    frame = predictions(chances, [None, None, "a", "b"], ["other", "other", "predicted", "predicted"])
    card = score(frame, dict(enumerate(["z", "a", "a", "y"])))
    assert card.accuracy == 0.5
    assert card.by_class.set_index("class").loc["(other)", ["nodes", "recall", "precision"]].tolist() == [
        2,
        0.5,
        0.5,
    ]
    assert card.brier == pytest.approx((0.06 + 1.46 + 0.06 + 1.46) / 4)


def test_several_classes_a_node(cli):
    rng = np.random.default_rng(0)
    chances = rng.random((200, 3))
    members, chosen = rng.random((200, 3)) < chances, chances > 0.5
    members[:, 0] |= ~members.any(axis=1)
    predictions(chances, ["|".join(NAMES[row]) for row in chosen]).to_csv("out.csv", index=False)
    rows, classes = members.nonzero()
    pd.DataFrame({"id": rows, "label": NAMES[classes]}).to_csv("truth.csv", index=False)
    micro, macro = (metrics.f1_score(members, chosen, average=mean) for mean in ("micro", "macro"))
    ranked = metrics.average_precision_score(members, chances)
    expected = f"Micro-F1 {micro:.1%}, macro-F1 {macro:.1%}, macro average precision {ranked:.1%}"
    assert expected in cli("score out.csv truth.csv").out


def test_a_ranking_against_classes_or_a_list(cli):
    chances, truth = drawn(3)
    frame = pd.DataFrame({"node": range(300), "rank": 0, "score": chances[:, 1]})
    frame = frame.drop(np.flatnonzero(truth == "b")[:3]).sort_values("score", ascending=False)
    expected = metrics.average_precision_score(truth[frame.node] == "b", frame.score)
    assert score(frame, dict(enumerate(truth))).average_precision == pytest.approx(expected)
    frame.to_csv("found.csv", index=False)
    Path("sought.txt").write_text("\n".join(map(str, np.flatnonzero(truth == "b"))))
    assert f"average precision {expected:.1%}" in cli("score found.csv sought.txt").out

    head = score(frame[:20], dict(enumerate(truth)), positive="b")
    assert {name: each.value for name, each in head.measures.items()} == {
        "precision_at_k": pytest.approx((truth[frame.node[:20]] == "b").mean())
    }
    with pytest.raises(InputError, match="`positive=`"):
        score(frame[:20], dict(enumerate(truth)))


def test_nodes_that_tie_share_the_last_places():
    ranking = Ranking.of(np.array([9, 1, 1, 1, 1]), np.array([1, 1, 0, 0, 0], dtype=bool), top=3)
    assert ranking.shares["precision_at_k"].value == pytest.approx((1 + 2 / 4) / 3)


def test_the_intervals_hold_the_true_value_and_are_not_idle():
    rng = np.random.default_rng(0)

    def measures(count):
        chances = expit(2 * rng.normal(size=count) - 2)
        members = rng.random(count) < chances
        brier = brier_score(chances[:, None], members[:, None])
        return ranking_measures([Ranking.of(chances, members, top=count // 10)]) | {"brier": brier}

    true, samples = measures(100_000), [measures(300) for _ in range(100)]
    for name, found in true.items():
        values, lows, highs = np.array([list(vars(sample[name]).values()) for sample in samples]).T
        assert ((lows <= found.value) & (found.value <= highs)).mean() >= 0.9
        assert (highs - lows).mean() < 1.6 * 2 * 1.96 * values.std()
