from dataclasses import dataclass, replace

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from fewnode.core.errors import InputError
from fewnode.methods import explain as module
from fewnode.methods.base import Method
from fewnode.methods.explain import explain
from fewnode.tables.graph import Graph

# The chain 0 - 1 - ... - 9, and node 10 on its own.
GRAPH = Graph.from_arrays(sp.block_diag([sp.eye_array(10, k=1), [[0]]]), np.ones((11, 1)))
LABELS = {0: "left", 1: "left", 4: "left", 5: "right", 9: "right"}


@dataclass(frozen=True, kw_only=True)
class Halves(Method):
    def encode(self, inputs):
        return None

    def adapt(self, encoding, task):
        return torch.as_tensor(task.labels.rows)

    def score(self, encoding, fit, rows):
        return torch.stack([rows < 5, rows >= 5], dim=1).float()


class Embedded(Halves):
    def embed(self, encoding, fit, rows):
        angles = rows**2 / 100
        return torch.stack([angles.cos(), angles.sin()], dim=1) * (rows[:, None] + 1)


class Influenced(Embedded):
    """The further label weighs more, so that neither of the other rankings can pass for this one."""

    def influence(self, encoding, fit, rows):
        return (rows[:, None] - fit).abs() + fit / 100


class SparselyInfluenced(Influenced):
    def influence(self, encoding, fit, rows):
        return (super().influence(encoding, fit, rows) * ((rows[:, None] < 5) == (fit < 5))).to_sparse()


@pytest.mark.parametrize("cells", [2, 2**20])
@pytest.mark.parametrize(
    ("method", "basis", "expected"),
    [
        (Halves, "steps", [[9, 5, -1], [4, 1, 0], [-1, -1, -1], [-1, -1, -1]]),
        (Embedded, "similarity", [[9, 5, -1], [4, 1, 0], [-1, -1, -1], [9, 5, -1]]),
        (Influenced, "influence", [[5, 9, -1], [0, 1, 4], [-1, -1, -1], [5, 9, -1]]),
        (SparselyInfluenced, "influence", [[5, 9, -1], [0, 1, 4], [-1, -1, -1], [5, 9, -1]]),
    ],
)
def test_labels_of_the_predicted_class_are_ranked_by_the_best_basis(
    method, basis, expected, cells, monkeypatch
):
    monkeypatch.setattr(module, "CELLS_AT_ONCE", cells)
    found = explain(method().prepare(GRAPH).fit(LABELS), np.array([8, 3, 4, 10]))
    assert found.basis == basis
    assert found.sources.tolist() == expected
    assert found.steps[1].tolist() == [abs(3 - source) for source in expected[1]]


def test_text_and_frame():
    found = explain(Embedded().prepare(GRAPH).fit(LABELS), np.array([8, 4, 10]), top=2)
    assert found.to_text().to_pylist() == ["9 (1 step); 5 (3 steps)", "", "9 (no path); 5 (no path)"]
    frame = found.to_frame()
    assert frame[["node", "rank", "source", "steps"]].values.tolist() == [
        [8, 1, 9, 1],
        [8, 2, 5, 3],
        [10, 1, 9, np.inf],
        [10, 2, 5, np.inf],
    ]
    assert frame.weight[0] == pytest.approx(np.cos(0.81 - 0.64))


def test_the_nearest_label_comes_first_even_past_the_search_budget(monkeypatch):
    monkeypatch.setattr(module, "SEARCH_BUDGET", 0)
    assert explain(Halves().prepare(GRAPH).fit(LABELS), np.array([3])).sources.tolist() == [[4, -1, -1]]


@pytest.mark.parametrize("method", [Halves, Embedded, Influenced, SparselyInfluenced])
@pytest.mark.parametrize("rows", [[], [0, 9]])
def test_nothing_predicted_is_no_error(method, rows):
    found = explain(method().prepare(GRAPH).fit(LABELS), np.array(rows))
    assert found.to_text().to_pylist() == [""] * len(rows)
    assert found.to_frame().empty


def test_top_must_be_positive():
    with pytest.raises(InputError, match="at least one labelled node, not 0"):
        explain(Halves().prepare(GRAPH).fit(LABELS), np.array([3]), top=0)


def test_a_class_without_a_label_has_no_sources():
    fitted = Embedded().prepare(GRAPH).fit(LABELS)
    labels = fitted.task.labels
    right = labels.targets == 1
    only_right = replace(labels, rows=labels.rows[right], targets=labels.targets[right])
    sources = explain(replace(fitted, task=replace(fitted.task, labels=only_right)), [2, 8], top=1).sources
    assert sources.tolist() == [[-1], [9]]
