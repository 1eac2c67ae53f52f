"""fewnode as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.spatial import KDTree
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from fewnode.api import fit
from fewnode.core.errors import InputError
from fewnode.methods.model import Fitted
from fewnode.tables.graph import Graph

UNLABELLED = -1
# Rows this close, as a share of the rows' spread, are one row: a transformer such as PCA gives other last
# digits in `transform` than in `fit_transform`.
_SAME_ROW = 1e-4
# A randomised PCA differs by more. Rows of other nodes lie about 1.4 times their spread apart.
_SAME_NODES = 0.5
_SKETCH_WIDTH = 16


class NodeClassifier(ClassifierMixin, BaseEstimator):
    """Classify the rows of X, which are the nodes of a graph, from a few labels.

    As in `sklearn.semi_supervised`, y is -1 for an unlabelled row, or else missing. The prediction is -1 for
    a node of which neither links nor features say anything. `settings` are those of `method`.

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
        self.X_: Any = None if X is None else validate_data(self, X, accept_sparse="csr")
        y = column_or_1d(y, warn=True)
        # Among text, NumPy turns -1 into "-1".
        rows = np.flatnonzero(~pd.isna(y))
        rows = rows[(y[rows] != UNLABELLED) & (y[rows] != str(UNLABELLED))]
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
        """The class of each row of X, or of each fitted node if X is None.

        Rows that `fit` saw, all or some and in any order, are those nodes. Other rows are new nodes: `graph`
        then links the fitted nodes followed by the new ones, and without it they have no links.
        A `graph` of the fitted size gives the fitted nodes other links.
        """
        return self._predict(X, graph)[0]

    def predict_proba(self, X: Any = None, graph: Any = None) -> np.ndarray:
        """(nodes, classes) probabilities, for the nodes that `predict` answers for."""
        return self._predict(X, graph)[1]

    def _predict(self, X: Any, graph: Any) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        X = None if X is None else validate_data(self, X, accept_sparse="csr", reset=False)
        known = self.model_.prepared.graph
        if X is not None and self.X_ is None:
            raise InputError("The nodes were fitted without features. Give X as None.")
        if graph is not None and np.shape(graph)[:1] == (known.n_nodes,):
            return self._answers(self._fit(self._graph(self.X_ if X is None else X, graph)), 0)
        if graph is None:
            if X is None:
                return self.transduction_, self.label_distributions_
            return self._without_graph(X, known.adjacency)
        if X is None and self.X_ is not None:
            raise InputError("The fitted nodes had features, so the new ones need them too, as X.")
        return self._with_new_nodes(X, graph)

    def _without_graph(self, X: Any, adjacency: sp.csr_array) -> tuple[np.ndarray, np.ndarray]:
        scales = StandardScaler(with_mean=False).fit(self.X_).scale_
        directions = np.random.default_rng(0).normal(size=(X.shape[1], _SKETCH_WIDTH)) / scales[:, None]
        fitted, asked = self.X_ @ directions, X @ directions
        spread = np.sqrt(fitted.var(axis=0).sum())
        gaps = np.linalg.norm(asked - fitted, axis=1) if len(asked) == len(fitted) else np.array([np.inf])
        if gaps.max() <= _SAME_ROW * spread:
            return self.transduction_, self.label_distributions_
        points, twins = np.unique(fitted, axis=0, return_inverse=True)
        distances, nearest = KDTree(points).query(asked, distance_upper_bound=_SAME_ROW * spread + 1e-12)
        if np.isfinite(distances).all():
            # Nodes with the same features cannot be told apart, and get the mean of their answers.
            groups = sp.csr_array((np.ones(len(fitted)), (twins.ravel(), np.arange(len(fitted)))))
            chances = (groups @ self.label_distributions_ / groups.sum(axis=1)[:, None])[nearest]
            informed = groups @ (self.transduction_ != UNLABELLED)
            return self._named(np.where(informed[nearest], chances.argmax(axis=1), -1)), chances
        if np.sqrt(np.mean(gaps**2)) < _SAME_NODES * spread:
            return self._answers(self._fit(self._graph(X, adjacency)), 0)
        return self._with_new_nodes(X, sp.block_diag([adjacency, sp.csr_array((X.shape[0], X.shape[0]))]))

    def _with_new_nodes(self, X: Any, adjacency: Any) -> tuple[np.ndarray, np.ndarray]:
        if X is not None:
            stack: Any = sp.vstack if sp.issparse(self.X_) or sp.issparse(X) else np.vstack
            X = stack([self.X_, X])
        return self._answers(self._fit(self._graph(X, adjacency)), len(self.transduction_))

    def _graph(self, X: Any, adjacency: Any) -> Graph:
        links = sp.csr_array((X.shape[0], X.shape[0])) if adjacency is None else adjacency
        return Graph.from_arrays(links, X, directed=self.directed)

    def _fit(self, graph: Graph) -> Fitted:
        settings = {"seed": self.seed, "device": self.device, **(self.settings or {})}
        return fit(graph, self._labels, method=self.method, **settings)

    def _answers(self, model: Fitted, first_row: int) -> tuple[np.ndarray, np.ndarray]:
        prediction = model.predict_rows(np.arange(first_row, model.prepared.graph.n_nodes))
        places = np.array([*prediction.classes, -1])
        chances = prediction.probabilities[:, np.argsort(places[:-1])].astype(np.float64)
        # The probabilities of scikit-learn sum to 1: they are those among the classes of y.
        return self._named(places[prediction.targets]), chances / chances.sum(axis=1, keepdims=True)

    def _named(self, targets: np.ndarray) -> np.ndarray:
        classes = self.classes_[targets]
        if (blind := targets < 0).any():
            classes = classes.astype(classes.dtype if classes.dtype.kind in "if" else object)
            classes[blind] = UNLABELLED
        return classes

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
