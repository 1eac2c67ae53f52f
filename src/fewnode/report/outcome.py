"""A result by row of the graph, so that any node and its neighbours can be looked up."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from fewnode.core.prediction import Prediction, Status
from fewnode.methods.model import Fitted
from fewnode.ops.noise import sample_rows

ABSENT = -1
JUDGED = (Status.PREDICTED, Status.UNCERTAIN, Status.OTHER)


@dataclass(frozen=True, eq=False)
class Outcome:
    """`members` (nodes, classes) holds each node's classes. `status` is ABSENT outside the result."""

    members: sp.csr_array
    confidence: np.ndarray
    status: np.ndarray

    @classmethod
    def of(cls, fitted: Fitted, prediction: Prediction) -> "Outcome":
        """The prediction, and the given labels that it does not list."""
        n = fitted.prepared.graph.n_nodes
        confidence, status, pairs = np.zeros(n, np.float32), np.full(n, ABSENT, np.int8), []
        for part in (prediction, fitted.predict_rows(fitted.task.labels.nodes)):
            (places,) = np.nonzero(part.targets >= 0)
            places, classes = (
                (places, part.targets[places]) if part.members is None else part.members.nonzero()
            )
            pairs.append(np.stack([part.rows[places], classes])[:, status[part.rows[places]] == ABSENT])
            confidence[part.rows], status[part.rows] = part.confidence, part.status
        rows, classes = np.hstack(pairs)
        return cls(membership(rows, classes, n, len(prediction.classes)), confidence, status)

    def classes_of(self, row: int) -> list[int]:
        return self.members.indices[self.members.indptr[row] : self.members.indptr[row + 1]].tolist()

    def neighbour_classes(self, links: sp.csr_array) -> sp.csr_array:
        """For each row of `links`, how many of its neighbours are in each class."""
        return (
            sp.csr_array((np.ones(links.nnz, np.int32), links.indices, links.indptr), links.shape)
            @ self.members
        )

    def least_certain(self, count: int) -> np.ndarray:
        rows = np.flatnonzero(np.isin(self.status, JUDGED))
        return rows[np.argsort(self.confidence[rows], kind="stable")[:count]]

    def least_certain_by_class(self, count: int) -> np.ndarray:
        """About `count` rows in all, shared equally among the classes."""
        rows = self.least_certain(len(self.status))
        by_class = self.members[rows].tocsc()
        each = max(count // by_class.shape[1], 1)
        return np.concatenate(
            [rows[places[:each]] for places in np.split(by_class.indices, by_class.indptr[1:-1])]
        )

    def sample(self, among: np.ndarray, keys: np.ndarray, limit: int, first: np.ndarray) -> np.ndarray:
        """At most `limit` sorted rows: those of `first`, given ones (up to a third), then any of `among`."""
        given = np.flatnonzero(self.status == Status.GIVEN)
        drawn = (given[sample_rows(keys[given], limit // 3, 0)], among[sample_rows(keys[among], limit, 0)])
        wanted = np.concatenate([first[: limit // 2], *drawn])
        return np.sort(wanted[np.sort(np.unique(wanted, return_index=True)[1])][:limit])


def membership(rows: np.ndarray, classes: np.ndarray, n_nodes: int, n_classes: int) -> sp.csr_array:
    return sp.csr_array((np.ones(len(rows), dtype=bool), (rows, classes)), shape=(n_nodes, n_classes))
