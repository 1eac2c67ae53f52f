"""The accuracy and calibration of `auto`, as the tables of docs/accuracy.md. Usage: accuracy.py [TABLE ...].

Every graph is scored with weights that were trained without it.
"""

import os
import sys
from functools import cache
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sknetwork.classification import DiffusionClassifier
from timing import print_header, print_row

import fewnode
from fewnode.core.labels import Labels, Task
from fewnode.datasets import SUITE, Dataset, load_dataset
from fewnode.datasets.generated import generate_graph
from fewnode.evaluation import Episodes, FewLabels, benchmark
from fewnode.evaluation.statistics import calibration_error

sys.path.append(str(Path(__file__).parents[1] / "training"))
from folds import weights_without

SHOTS, SEEDS = (1, 5, 20), range(10)
# peers.py is slow, and runs only the first draws.
PEERS_SEEDS = 3
FORMATS = Path(os.environ.get("FEWNODE_DATA", ".")) / "formats"


def auto(name, **settings):
    return type("HeldOut", (fewnode.Auto,), {"weights": weights_without(name)})(**settings)


@cache
def prepared(name):
    data = load_dataset(name)
    return data, auto(name).prepare(data.graph)


def supports(data, shots):
    return [draw.task(data, fewnode.Auto.abilities).labels.rows for draw in FewLabels(shots).draw(data)]


def fit_rows(data, model, rows, given=None):
    """The prediction for every other node that has a class. Its classes are the data set's numbers."""
    labels = Labels.from_rows(data.graph.ids, rows, (data.targets[rows] if given is None else given).tolist())
    others = np.setdiff1d(np.flatnonzero(data.targets >= 0), rows)
    return model.fit_many([Task(labels)])[0].predict_rows(others)


def measure(data, model, rows, given=None):
    """Accuracy, calibration error, whether the stated range held, and the rows of the doubted labels."""
    if len(set(data.targets[rows])) < 2:
        others = np.delete(data.targets, rows)
        return 100 * np.mean(others[others >= 0] == data.targets[rows[0]]), np.nan, np.nan, set()
    found = fit_rows(data, model, rows, given)
    right = np.array([*found.classes, -1])[found.targets] == data.targets[found.rows]
    low, _, high = found.expected_accuracy()
    error = calibration_error(found.confidence, right)
    return 100 * right.mean(), error, low <= right.mean() <= high, set(found.review.doubtful)


def table(header, rows, formats):
    """Each row's numbers, then their means."""
    print_header("Graph", *header)
    kept = []
    for name, numbers in rows:
        kept.append(numbers)
        print_row(name, *map(format, numbers, formats))
    print_row("**Mean**", *map(format, np.nanmean(kept, axis=0), formats))


def suite():
    def row(name):
        data, model = prepared(name)
        cells = [[measure(data, model, rows)[:3] for rows in supports(data, shots)] for shots in SHOTS]
        return name, [
            *np.mean(cells, axis=1).T.flatten(),
            *np.mean(np.array(cells)[:, :PEERS_SEEDS, 0], axis=1),
        ]

    header = [
        f"{what}, {shots}"
        for what in ("Accuracy", "Calibration error", "Range held", "Peers' draws")
        for shots in SHOTS
    ]
    table(header, map(row, SUITE), [".1f"] * 3 + [".3f"] * 3 + [".0%"] * 3 + [".1f"] * 3)


def wrong_labels():
    def row(name):
        data, model = prepared(name)
        runs = []
        for seed, rows in enumerate(supports(data, 20)[:3]):
            rng, given = np.random.default_rng(seed), data.targets[rows]
            wrong = rng.choice(len(rows), len(rows) // 10, replace=False)
            given[wrong] = (given[wrong] + rng.integers(1, data.n_classes, len(wrong))) % data.n_classes
            accuracy, _, _, doubted = measure(data, model, rows, given)
            caught = len(doubted & set(rows[wrong]))
            shares = caught / len(wrong), (len(doubted) - caught) / (len(rows) - len(wrong))
            runs.append([measure(data, model, rows)[0], accuracy, *shares])
        return name, np.mean(runs, axis=0)

    header = ["All right", "A tenth wrong", "Wrong ones doubted", "Right ones doubted"]
    table(header, map(row, SUITE), [".1f", ".1f", ".0%", ".1%"])


def many_labels():
    def row(name):
        data, model = prepared(name)
        return name, [
            np.mean([measure(data, model, rows)[0] for rows in supports(data, shots)[:3]])
            for shots in (20, 80, 300)
        ]

    table(["20", "80", "300"], map(row, ["cora", "pubmed", "amazon_cs", "facebook", "tolokers"]), [".1f"] * 3)


def other_kinds():
    """(title, the suite graph that it comes from, data set)."""
    for name in ("cora", "amazon_photo", "facebook"):
        yield f"{name}, no features", name, load_dataset(name).without_features()
    email = fewnode.read_graph(FORMATS / "snap/email-Eu-core.txt.gz", directed=True)
    labels = fewnode.read_labels(FORMATS / "snap/email-Eu-core-department-labels.txt.gz", email).labels
    yield "email-Eu-core, directed", None, Dataset.from_labels(email, labels)
    cora = load_dataset("cora")
    words = sp.csr_array(cora.graph.features)
    two_modes = fewnode.Graph.from_arrays(sp.block_array([[None, words], [words.T, None]]))
    targets = np.concatenate([cora.targets, np.full(words.shape[1], -1)])
    yield "cora's papers and words", "cora", Dataset("two modes", two_modes, targets, cora.class_names)
    novel = fewnode.read_graph(FORMATS / "gexf/les-miserables.gexf")
    classes = dict(
        zip(novel.ids.text.to_pylist(), novel.columns["Modularity Class"].to_pylist(), strict=True)
    )
    yield "Les Misérables, weighted", None, Dataset.from_labels(novel, classes).without_features()
    data = generate_graph(5_000, 25_000, 32, n_classes=5, seed=7)
    kept = np.setdiff1d(np.arange(5_000), data.members[0][60:])
    rare = fewnode.Graph.from_arrays(data.graph.adjacency[kept][:, kept], data.graph.features[kept])
    yield "generated, one class of 1.5%", None, Dataset("rare", rare, data.targets[kept], data.class_names)


def diffusion_accuracy(data, rows):
    given = dict(zip(rows, data.targets[rows], strict=True))
    found = DiffusionClassifier().fit_predict(sp.csr_matrix(data.graph.undirected), given)
    others = np.setdiff1d(np.flatnonzero(data.targets >= 0), rows)
    return 100 * np.mean(found[others] == data.targets[others])


def other_graphs():
    def row(title, source, data):
        model, cells = auto(source).prepare(data.graph), []
        for shots in SHOTS:
            if 2 * shots > max(map(len, data.members)):
                cells += [np.nan, np.nan]
                continue
            pairs = [
                (measure(data, model, rows)[0], diffusion_accuracy(data, rows))
                for rows in supports(data, shots)
            ]
            cells += list(np.mean(pairs, axis=0))
        return title, cells

    header = [f"{tool}, {shots}" for shots in SHOTS for tool in ("auto", "scikit-network")]
    table(header, (row(*kind) for kind in other_kinds()), [".1f"] * 6)


def public_splits():
    def row(name):
        data, model = prepared(name)
        found = model.fit_many([Task(data.labels(data.split.train))])[0].predict_rows(data.split.test)
        return name, [
            100 * np.mean(np.array([*found.classes, -1])[found.targets] == data.targets[found.rows])
        ]

    table(["Accuracy"], map(row, ["cora", "citeseer", "pubmed", "nell"]), [".1f"])


def episodes():
    for name in ("cora", "citeseer"):
        protocols = [
            Episodes(2, shots, episodes=630, joint=joint) for joint in (False, True) for shots in (1, 5)
        ]
        print(benchmark(name, {"auto": auto(name)}, protocols))


def main(tables):
    for make in tables:
        if make.__name__ in sys.argv[1:] or not sys.argv[1:]:
            make()


if __name__ == "__main__":
    main([suite, wrong_labels, many_labels, other_graphs, public_splits, episodes])
