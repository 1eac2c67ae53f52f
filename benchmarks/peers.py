"""The GCN and "best peer" columns of docs/accuracy.md, on the draws that `auto` meets there.

Every score is kept in the cache, so an interrupted run resumes, and more seeds or peers add to it.
"""

import argparse
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
import torch
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sknetwork.classification import DiffusionClassifier
from timing import print_header, print_row

from fewnode import FewLabels, Method, benchmark
from fewnode.datasets import SUITE
from fewnode.methods.baselines.gnn.gcn import GCN
from fewnode.methods.contract import Abilities

SHOTS = (1, 5, 20)
# fewnode's own baselines that take seconds, not minutes, on a graph of the suite.
AFFORDABLE = ("poisson", "correct-and-smooth", "sugrl")


@dataclass(frozen=True, kw_only=True)
class RawGCN(GCN):
    def encode(self, inputs):
        return replace(super().encode(inputs), features=inputs.features.matrix)


@dataclass(frozen=True, kw_only=True)
class Logistic(Method):
    """Logistic regression on TF-IDF, or on standardised columns where the features are no counts."""

    inverse_penalty: float = 10.0

    def encode(self, inputs):
        matrix = inputs.features.matrix
        return (TfidfTransformer() if sp.issparse(matrix) else StandardScaler()).fit_transform(matrix)

    def adapt(self, points, task):
        model = LogisticRegression(C=self.inverse_penalty, max_iter=1000)
        return model.fit(points[task.labels.rows], task.labels.targets)

    def score(self, points, model, rows):
        return torch.from_numpy(model.predict_proba(points[rows.cpu().numpy()]))


@dataclass(frozen=True, kw_only=True)
class Diffusion(Method):
    """scikit-network's `DiffusionClassifier`, with its defaults."""

    abilities = Abilities(uses_features=False)

    def encode(self, inputs):
        return sp.csr_matrix(inputs.graph.undirected)

    def adapt(self, links, task):
        given = dict(zip(task.labels.rows, task.labels.targets, strict=True))
        found = DiffusionClassifier().fit_predict(links, given)
        return torch.from_numpy(found[:, None] == np.arange(task.labels.n_classes))

    def score(self, links, answers, rows):
        return answers[rows.cpu()]


PEERS = {
    "logistic": Logistic(),
    "diffusion": Diffusion(),
    "gcn-64": GCN(hidden=64, norm=2, bias=True),
    "gcn-16": RawGCN(bias=True),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--graphs", nargs="+", default=SUITE)
    parser.add_argument("--peers", nargs="+", default=[*PEERS, *AFFORDABLE], help="or any method's name")
    options = parser.parse_args()
    peers = {name: PEERS.get(name, name) for name in ("gcn-64", *options.peers)}
    protocols = [FewLabels(shots, options.seeds) for shots in SHOTS]

    print_header("Graph", "GCN", "Best peer", "Which")
    rows = []
    for graph in options.graphs:
        results = benchmark(graph, peers, protocols, cache=options.cache)
        if results.failures:
            raise SystemExit("\n".join(results.failures))
        scores = np.array([[results.cell(name, graph, p).accuracy.mean for p in protocols] for name in peers])
        rows.append([scores[0], scores.max(axis=0)])
        print_row(graph, *map(percents, rows[-1]), " / ".join(np.array(list(peers))[scores.argmax(axis=0)]))
    print_row("**Mean**", *map(percents, np.mean(rows, axis=0)), "")


def percents(shares):
    return " / ".join(f"{100 * share:.1f}" for share in shares)


if __name__ == "__main__":
    main()
