"""`auto` on graphs with kinds of node and edge, as the tables of docs/kinds.md. Usage: kinds.py [TABLE ...].

The public graphs are read from `tables/NAME/` in FEWNODE_DATA: edges.csv.gz, nodes.csv.gz and the truth.
"""

import os
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from timing import print_header, print_row, run

import fewnode
from fewnode.core.labels import Task
from fewnode.datasets import Dataset
from fewnode.datasets.planted import Planted, generate_typed_graph
from fewnode.evaluation import FewLabels
from fewnode.evaluation.statistics import calibration_error

SHOTS = (1, 5, 20)
PUBLIC = {"aminer": "truth.csv", "freebase": "truth.csv", "imdb": "truth_single.csv"}

AUTHORS = {"author": 3_000, "paper": 6_000, "venue": 30, "tag": 400}
WRITTEN = [Planted("author", "paper", 14_000, 0.7), Planted("paper", "venue", 6_000, 0.85)]
ITEMS, TAGGED = {"item": 3_000, "tag": 300, "user": 1_500}, [Planted("item", "tag", 12_000, 0.6)]
# Sizes, the relations that carry the classes, and the others.
GENERATED = {
    "author - paper - venue, and noise": (AUTHORS, WRITTEN, [Planted("author", "tag", 100_000)]),
    "item - tag - item, and noise": (ITEMS, TAGGED, [Planted("item", "user", 60_000)]),
    "item - tag - item, and a decoy": (ITEMS, TAGGED, [Planted("item", "user", 60_000, 0.6, decoy=True)]),
    "item - tag - item, and 200 noisy relations": (
        ITEMS,
        TAGGED,
        [Planted("item", "user", 3_000, name=f"type {number}") for number in range(200)],
    ),
    "One kind, two relations": (
        {"user": 3_000},
        [Planted("user", "user", 12_000, 0.6, name="trusts")],
        [Planted("user", "user", 60_000, name="saw")],
    ),
}
# Ten million edges among a million nodes.
LARGE = {
    "Four kinds": (
        {"product": 500_000, "customer": 450_000, "seller": 40_000, "city": 10_000},
        [
            Planted("product", "customer", 3_000_000, 0.7, name="bought"),
            Planted("product", "customer", 5_000_000, name="viewed"),
            Planted("product", "seller", 500_000, 0.7),
            Planted("product", "product", 1_000_000, 0.7),
            Planted("customer", "city", 500_000),
        ],
    ),
    "One kind": (
        {"product": 1_000_000},
        [
            Planted("product", "product", 2_000_000, 0.7 * (number < 3), name=str(number))
            for number in range(5)
        ],
    ),
}


def first_kind_labelled(sizes, relations, n_classes, **options):
    data = generate_typed_graph(sizes, relations, n_classes, seed=1, **options)
    data.targets[next(iter(sizes.values())) :] = -1
    return data


def untyped(data):
    """All relations merged, and the kinds' column no feature."""
    graph = data.graph
    ignored = [graph.kinds.column] if graph.kinds and graph.kinds.column else []
    return replace(data, graph=graph.select(ignore=ignored).with_kinds(None))


def measure(data, shots=SHOTS, repeats=10, method=None):
    """For each number of labels a class: accuracy and calibration error, in percent.

    A node that gets no label counts as wrong in the accuracy, and not at all in the calibration.
    """
    prepared, results = (method or fewnode.Auto()).prepare(data.graph), []
    for count in shots:
        draws = list(FewLabels(count, repeats).draw(data))
        tasks = [Task(data.labels(draw.support), draw.query_rows(data)) for draw in draws]
        scores = []
        for task, fitted in zip(tasks, prepared.fit_many(tasks), strict=True):
            found = fitted.predict_rows(task.candidates)
            right = np.array([*found.classes, -1])[found.targets] == data.targets[task.candidates]
            confidence = found.confidence[found.targets >= 0]
            error = calibration_error(confidence, right[found.targets >= 0])
            scores.append([right.mean(), error])
        results.append(100 * np.mean(scores, axis=0))
    return [" / ".join(f"{value:.1f}" for value in column) for column in np.transpose(results)]


def public():
    print_header("Graph", "Label propagation", "`auto`, merged", "`auto`", "Its calibration error")
    for name, truth in PUBLIC.items():
        folder = Path(os.environ["FEWNODE_DATA"]) / "tables" / name
        graph = fewnode.read_graph(folder / "edges.csv.gz", nodes=folder / "nodes.csv.gz")
        labels = fewnode.read_labels(folder / truth, graph)
        data = Dataset.from_labels(graph, labels)
        # Draws take the classes in rising order.
        ranks = np.argsort(np.argsort(data.class_names))
        data = replace(
            data, targets=np.append(ranks, -1)[data.targets], class_names=tuple(sorted(data.class_names))
        )
        peer = measure(untyped(data), method=fewnode.make_method("label-propagation"))[0]
        accuracy, error = measure(data)
        print_row(name, peer, measure(untyped(data))[0], accuracy, error)


def generated():
    print_header("Graph", "`auto`", "Without the other relations", "Calibration error")
    for name, (sizes, useful, others) in GENERATED.items():
        data, alone = (first_kind_labelled(sizes, relations, 5) for relations in (useful + others, useful))
        accuracy, error = measure(data, shots=[5])
        print_row(name, accuracy, measure(alone, shots=[5])[0], error)


def large():
    print_header("Graph", "Relations", "CPU seconds", "Peak GB", "Accuracy")
    for name in LARGE:
        for how in ("merged", "typed"):
            done = run(sys.executable, __file__, "--large", name, how)
            seconds, accuracy = done.printed[-1].split()
            print_row(name, how, seconds, f"{done.gigabytes:.1f}", accuracy)


def one_large(name, how):
    data = first_kind_labelled(*LARGE[name], 20, signals={"product": 0.12}, n_features=128)
    data = untyped(data) if how == "merged" else data
    started = time.process_time()
    accuracy = measure(data, shots=[5], repeats=1)[0]
    print(f"{time.process_time() - started:.0f} {accuracy}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--large"]:
        one_large(*sys.argv[2:])
    else:
        for table in (public, generated, large):
            if table.__name__ in sys.argv[1:] or not sys.argv[1:]:
                table()
