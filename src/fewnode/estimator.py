"""fewnode as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fewnode.api import fit
from fewnode.core.errors import InputError
from fewnode.methods.model import Fitted
from fewnode.tables.graph import Graph

UNLABELLED = -1


class NodeClassifier(ClassifierMixin, BaseEstimator):
    """Classify the rows of X, which are the nodes of a graph, from a few labels.

    As in `sklearn.semi_supervised`, y is -1 for an unlabelled row. So is the prediction for a node of
    which neither links nor features say anything. `settings` are those of `method`.

    After `fit`: `classes_`; `transduction_` and `label_distributions_`, the class and the probabilities of
    each row; and `model_`, a `fewnode.Fitted`.

    >>> NodeClassifier().fit(features, y, graph=adjacency).transduction_
    """

    def __init__(
        self,
        method: str = "auto",
        *,
        directed: bool = False,
        settings: dict[str, Any] | None = None,
        seed: int = 0,
        device: str = "auto",
    ) -> None:
        self.method = method
        self.directed = directed
        self.settings = settings
        self.seed = seed
        self.device = device

    def fit(self, X: Any, y: Any, graph: Any = None) -> Self:
        """X is (n, d), dense or sparse, or None; `graph` is an (n, n) adjacency matrix, or None."""
        if X is None and graph is None:
            raise InputError("Give features as X, an adjacency matrix as graph, or both.")
        self.X_ = None if X is None else validate_data(self, X, accept_sparse="csr")
        y = validate_data(self, y=y)
        # Among text, NumPy turns -1 into "-1".
        rows = np.flatnonzero((y != UNLABELLED) & (y != str(UNLABELLED)))
        nodes = self._graph(self.X_, graph)
        if len(y) != nodes.n_nodes:
            raise InputError(
                f"y has {len(y):,} entries for {nodes.n_nodes:,} nodes. Give -1 for each unlabelled one."
            )
        check_classification_targets(y[rows].tolist())
        self.classes_, targets = np.unique(y[rows].tolist(), return_inverse=True)
        self._labels: dict[Any, int] = dict(zip(rows.tolist(), targets.tolist(), strict=True))
        self.model_ = self._fit(nodes)
        self.transduction_, self.label_distributions_ = self._answers(self.model_, 0)
        return self

    def predict(self, X: Any = None, graph: Any = None) -> np.ndarray:
        """The class of each fitted node, if X is None or the X of `fit`; otherwise of the new nodes in X.

        `graph` then links the fitted nodes followed by the new ones. Without it, new nodes have no links.
        """
        return self._predict(X, graph)[0]

    def predict_proba(self, X: Any = None, graph: Any = None) -> np.ndarray:
        """(nodes, classes) probabilities, for the nodes that `predict` answers for."""
        return self._predict(X, graph)[1]

    def _predict(self, X: Any, graph: Any) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        X = None if X is None else validate_data(self, X, accept_sparse="csr", reset=False)
        known = self.model_.prepared.graph
        grown = graph is not None and graph.shape[0] != known.n_nodes
        if not grown and (X is None or _same(X, self.X_)):
            return self.transduction_, self.label_distributions_
        if (X is None) != (self.X_ is None):
            raise InputError("New nodes need features if, and only if, the fitted nodes had them.")
        if graph is None:
            graph = sp.block_diag([known.adjacency, sp.csr_array((X.shape[0], X.shape[0]))])
        if X is not None:
            stack: Any = sp.vstack if sp.issparse(self.X_) or sp.issparse(X) else np.vstack
            X = stack([self.X_, X])
        return self._answers(self._fit(self._graph(X, graph)), known.n_nodes)

    def _graph(self, X: Any, adjacency: Any) -> Graph:
        links = sp.csr_array((X.shape[0], X.shape[0])) if adjacency is None else adjacency
        return Graph.from_arrays(links, X, directed=self.directed)

    def _fit(self, graph: Graph) -> Fitted:
        settings = {"seed": self.seed, "device": self.device, **(self.settings or {})}
        return fit(graph, self._labels, method=self.method, **settings)

    def _answers(self, model: Fitted, first_row: int) -> tuple[np.ndarray, np.ndarray]:
        prediction = model.predict_rows(np.arange(first_row, model.prepared.graph.n_nodes))
        places = np.array(prediction.classes)
        classes = self.classes_[places[prediction.targets]]
        if (blind := prediction.targets < 0).any():
            classes = classes.astype(classes.dtype if classes.dtype.kind in "if" else object)
            classes[blind] = UNLABELLED
        return classes, prediction.probabilities[:, np.argsort(places)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _same(first: Any, second: Any) -> bool:
    if second is None or first.shape != second.shape or sp.issparse(first) != sp.issparse(second):
        return False
    return not (first != second).sum()
