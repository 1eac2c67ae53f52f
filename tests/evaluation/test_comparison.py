from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score

from fewnode.core.errors import InputError
from fewnode.datasets import Dataset
from fewnode.datasets.generated import generate_graph
from fewnode.evaluation.comparison import CrossValidation, evaluate
from fewnode.evaluation.records import check_destination


def first_labels(dataset, count):
    return {
        int(row): name
        for name, rows in zip(dataset.class_names, dataset.members, strict=True)
        for row in rows[:count]
    }


def test_each_label_is_held_out_once_and_every_fold_keeps_every_class(toy):
    labels = first_labels(toy, 3) | {int(toy.members[0][-1]): "lone"}
    dataset = Dataset.from_labels(toy.graph, labels)
    plan = CrossValidation(folds=10).draw(dataset)

    assert sorted(row for draw in plan.draws for row in draw.queries) == sorted(first_labels(toy, 3))
    for draw in plan.draws:
        assert sorted(np.bincount(dataset.targets[draw.support])) == [1] + [2] * 7
    assert "'lone'" in plan.notes[0]


def test_it_names_a_clear_winner_though_it_is_listed_last(spy):
    dataset = generate_graph(200, 800, 8, 4, inside=0, signal=2)
    found = evaluate(dataset.graph, first_labels(dataset, 10), {"links": "poisson", "features": spy()[0]})

    assert found.decisive
    assert found.recommended == "features"
    assert str(found).endswith("Use features: on 40 held-out labels it beats the others by more than chance.")


def test_it_says_when_the_labels_are_too_few_to_tell(spy):
    dataset = generate_graph(200, 800, 8, 2, inside=0, signal=2)
    found = evaluate(dataset.graph, first_labels(dataset, 2), {"links": "poisson", "features": spy()[0]})

    assert (found.decisive, found.leader, found.recommended) == (False, "features", "links")
    assert "4 held-out labels are too few to tell links and features apart" in found.verdict
    assert found.records()[1]["accuracy_low"] == pytest.approx(0.025 ** (1 / 4))


def test_many_labels_can_show_that_methods_are_equal(toy, spy):
    found = evaluate(toy.graph, first_labels(toy, 30), {"a": spy()[0], "b": spy()[0]})

    assert "a and b are within 3 points" in found.verdict


def test_a_column_that_repeats_the_labels_is_hidden(toy, spy):
    column = pa.table({"kind": [toy.class_names[target] for target in toy.targets]})
    method, log = spy()
    evaluate(replace(toy.graph, columns=column), first_labels(toy, 5), method)

    assert [block.name for block in log.inputs[0].features.blocks] == ["features"]


def test_one_label_a_class_cannot_be_cross_validated(toy):
    with pytest.raises(InputError, match="too few to compare"):
        evaluate(toy.graph, first_labels(toy, 1), "poisson")


def test_held_out_chances_are_measured_as_scikit_learn_would(toy, spy):
    (method, log), labels = spy(), first_labels(toy, 6)
    record = evaluate(toy.graph, labels, method, positive="b").records()[0]

    assert not any(task.complete for task in log.tasks)
    prepared, frames = method.prepare(toy.graph), []
    for task in list(log.tasks):
        fitted = prepared.fit({row: labels[row] for row in task.labels.rows.tolist()})
        frames.append(fitted.predict(np.setdiff1d(list(labels), task.labels.rows)).to_frame(True))
    held = pd.concat(frames)
    truth = held.node.map(labels)
    assert record["auroc"] == pytest.approx(roc_auc_score(truth == "B", held["p(B)"]))
    assert record["brier"] == pytest.approx(brier_score_loss(truth, held.filter(like="p(")), abs=1e-5)
    assert record["brier_low"] < record["brier"] < record["brier_high"]


def test_on_several_kinds_only_the_labelled_kind_is_classified(toy, spy):
    method, log = spy(uses_candidates=True)
    graph = toy.graph.with_kinds(np.where(np.arange(210) < 150, "paper", "author"))
    evaluate(graph, {row: toy.targets[row] for row in range(60)}, method)

    assert {(task.kind, task.candidates.max()) for task in log.tasks} == {("paper", 149)}


def test_results_do_not_replace_a_label_file(put):
    with pytest.raises(InputError, match="left as it is"):
        check_destination(put("labels.csv", "node,label\na,x\n"))
