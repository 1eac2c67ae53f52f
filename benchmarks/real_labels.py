"""`auto` on labels as users have them, as tables of docs/accuracy.md. Usage: real_labels.py [TABLE ...].

Every graph is scored with weights that were trained without it.
"""

import os
from itertools import combinations
from math import ceil
from pathlib import Path

import numpy as np
from accuracy import SEEDS, auto, fit_rows, main, prepared, table
from sklearn.metrics import roc_auc_score

import fewnode
from fewnode.datasets import Dataset

DATA = Path(os.environ.get("FEWNODE_DATA", "."))
TABLES = ("reddit", "twitch-de", "openflights")
BENCHMARKS = ("tolokers", "cora", "pubmed", "amazon_cs", "facebook", "wisconsin", "actor")
CLUSTERED = ("cora", "citeseer", "cora_ml", "amazon_photo", "amazon_cs", "coauthor_cs", "blogcatalog", "uai")


def prepared_table(name):
    folder = DATA / "tables" / name
    graph = fewnode.read_graph(folder / "edges.csv.gz", nodes=folder / "nodes.csv.gz")
    data = Dataset.from_labels(graph, fewnode.read_labels(folder / "truth.csv", graph).labels)
    return data, auto(name).prepare(data.graph)


def random_labels():
    """100 labels drawn uniformly. The constant gives every node the labels' shares."""

    def run(data, model, seed):
        rows = np.random.default_rng(seed).choice(np.flatnonzero(data.targets >= 0), 100, replace=False)
        found = fit_rows(data, model, rows)
        truth, chances = (
            np.eye(data.n_classes)[data.targets[found.rows]],
            np.zeros((len(found), data.n_classes)),
        )
        chances[:, list(found.classes)] = found.probabilities
        constant = np.eye(data.n_classes)[data.targets[rows]].mean(0)
        briers = [((guess - truth) ** 2).sum(1).mean() for guess in (chances, constant)]
        right = np.array([*found.classes, -1])[found.targets] == data.targets[found.rows]
        share_error = 50 * abs((chances - truth).mean(0)).sum()
        return [*briers, share_error, 100 * found.expected_accuracy()[1], 100 * right.mean()]

    def row(name):
        data, model = prepared_table(name) if name in TABLES else prepared(name)
        return name, np.mean([run(data, model, seed) for seed in SEEDS], axis=0)

    header = ["Brier score", "Of the constant", "Share error", "Stated accuracy", "True accuracy"]
    table(header, map(row, TABLES + BENCHMARKS), [".3f"] * 2 + [".1f"] * 3)


def missing_classes():
    """Five labels for each of a random 60% of the classes, and none for the others."""

    def run(data, model, seed):
        rng = np.random.default_rng(seed)
        labelled = np.sort(rng.permutation(data.n_classes)[: ceil(0.6 * data.n_classes)])
        members = [data.members[target] for target in labelled]
        rows = np.concatenate([rng.choice(own, min(5, len(own) // 2), replace=False) for own in members])
        found = fit_rows(data, model, rows)
        truth = data.targets[found.rows]
        other, right = ~np.isin(truth, labelled), np.array([*found.classes, -1])[found.targets] == truth
        shares = [found.confidence, right, found.other_chance, other]
        return 100 * np.array([roc_auc_score(other, -found.confidence), *map(np.mean, shares)])

    def row(name):
        return name, np.mean([run(*prepared(name), seed) for seed in SEEDS[:5]], axis=0)

    header = ["AUROC", "Stated accuracy", "True accuracy", "Stated share of no class", "True share"]
    table(header, map(row, CLUSTERED), [".1f"] * 5)


def seeds():
    folder = DATA / "cora-abstracts"
    graph = fewnode.read_graph(folder / "edges.csv", nodes=folder / "nodes.csv")
    labels = fewnode.read_labels(folder / "labels.csv", graph).labels
    runs = [fewnode.classify(graph, labels, seed=seed).targets for seed in range(5)]
    changed = np.mean([first != second for first, second in combinations(runs, 2)])
    print(f"cora-abstracts: {changed:.2%} of the nodes change class between two seeds")


if __name__ == "__main__":
    main([random_labels, missing_classes, seeds])
