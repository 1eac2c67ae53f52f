"""How well a saved model classifies papers that joined the graph after it was saved.

A fifth of the papers are removed with their citations, and five papers of each topic are labelled among
the rest. The model is saved, and then opened on the whole graph.

    python benchmarks/held_out.py "$FEWNODE_DATA/cora-abstracts" --methods auto vnt gil --seeds 10
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from timing import print_header, print_row

import fewnode


def accuracies(
    edges: pd.DataFrame, nodes: pd.DataFrame, truth: pd.Series, method: str, seed: int
) -> list[float]:
    """On the other papers at saving, on the same after loading, and on the held-out papers."""
    old = nodes.sample(frac=0.8, random_state=seed)
    seen = truth.index.isin(old.paper)
    labels = truth[seen].groupby(truth).sample(5, random_state=seed)
    smaller = fewnode.Graph.from_frames(edges[edges.isin(set(old.paper)).all(axis=1)], old)
    fitted = fewnode.fit(smaller, labels, method=method, seed=seed)
    with TemporaryDirectory() as folder:
        fewnode.save(fitted, folder)
        grown = fewnode.load(folder, fewnode.Graph.from_frames(edges, nodes)).predict()
    scored = [(fitted.predict(), truth[seen]), (grown, truth[seen]), (grown, truth[~seen])]
    return [100 * fewnode.score(prediction, true).accuracy for prediction, true in scored]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--methods", nargs="+", default=["auto", "vnt", "gil"])
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    edges, nodes, truth = (
        pd.read_csv(options.folder / f"{name}.csv") for name in ("edges", "nodes", "truth")
    )
    print_header("Method", "Others, at saving", "Others, grown graph", "Held out", "Largest gap in one draw")
    for method in options.methods:
        runs = np.array(
            [
                accuracies(edges, nodes, truth.set_index("paper").topic, method, seed)
                for seed in range(options.seeds)
            ]
        )
        cells = [*runs.mean(axis=0), np.abs(runs[:, 1] - runs[:, 2]).max()]
        print_row(f"`{method}`", *(f"{cell:.1f}" for cell in cells))


if __name__ == "__main__":
    main()
