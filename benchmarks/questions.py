"""The tables of docs/questions.md. Usage: questions.py [TABLE ...], with FEWNODE_DATA set.

That folder also holds `cora-abstracts/`, `facebook-pages/` and `tables/`.
"""

import os
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score
from timing import print_header, print_row

import fewnode
from fewnode import questions
from fewnode.api import prepare
from fewnode.datasets import load_dataset
from fewnode.features.reduce import Reducer
from fewnode.ops.sparse import normalize_rows

DATA = Path(os.environ.get("FEWNODE_DATA", "."))
FIRST_SEED = int(os.environ.get("FIRST_SEED", 0))
MULTI_LABEL = ("humloc", "blogcatalog3", "wikispeedia", "imdb")
FIND = ("cora", "citeseer", "amazon_photo", "blogcatalog", "cora_ml", "amazon_cs", "coauthor_cs", "uai")
NAMED = ("citeseer-text", "wikispeedia", "cora-abstracts", "facebook-pages")


def seeds(count):
    return range(FIRST_SEED, FIRST_SEED + count)


def read(name, truth_file="truth.csv"):
    """The graph, its classes' names, and whether each node is in each class."""
    if name == "facebook-pages":
        graph = fewnode.read_graph(DATA / name / "edges.csv", DATA / name / "target.csv", use="page_name")
        truth = pd.read_csv(DATA / name / "target.csv", dtype=str).replace("tvshow", "TV show")
    elif folder := next((each for each in (DATA / name, DATA / "tables" / name) if each.is_dir()), None):
        files = (next(folder.glob(f"{part}.*"), None) for part in ("edges", "nodes", "features"))
        graph = fewnode.read_graph(*files)
        truth = pd.read_csv(
            folder / (truth_file if (folder / truth_file).exists() else "truth.csv"), dtype=str
        )
    else:
        data = load_dataset(name)
        return data.graph, np.array(data.class_names), data.targets[:, None] == np.arange(data.n_classes)
    names, targets = np.unique(truth.iloc[:, -1], return_inverse=True)
    members = np.zeros((graph.n_nodes, len(names)), dtype=bool)
    members[graph.ids.rows(truth.iloc[:, 0], "truth"), targets] = True
    return graph, names, members


@cache
def prepared(name, truth_file="truth.csv", text_model=None):
    graph, names, members = read(name, truth_file)
    return prepare(graph, text_model=text_model), names, members


def draw(members, shots, seed):
    rng = np.random.default_rng(seed)
    classes = map(np.flatnonzero, members.T)
    return np.unique(
        np.concatenate([rng.choice(rows, min(shots, len(rows) // 2), False) for rows in classes])
    )


def draw_at_random(members, count, seed):
    return np.random.default_rng(seed).choice(np.flatnonzero(members.any(axis=1)), count, replace=False)


def average_precision(scores, truth):
    hits = truth[np.argsort(-scores, kind="stable")]
    return 100 * (hits.cumsum() / np.arange(1, len(hits) + 1))[hits].mean()


def table(header, rows, digits=1):
    print_header("Graph", *header)
    kept = []
    for name, numbers in rows:
        kept.append(numbers)
        print_row(name, *(f"{number:.{digits}f}" for number in numbers))
    print_row("**Mean**", *(f"{number:.{digits}f}" for number in np.mean(kept, axis=0)))


def predict_sets(name, given):
    """The prediction for the other nodes, and their true classes in its order of classes."""
    model, names, members = prepared(name)
    nodes = model.graph.ids.values(given).tolist()
    labels = {node: names[row].tolist() for node, row in zip(nodes, members[given], strict=True)}
    others = np.setdiff1d(np.flatnonzero(members.any(axis=1)), given)
    found = questions.answer(model, model.task(labels)).predict_rows(others)
    return found, members[others][:, np.searchsorted(names, found.classes)]


def several_classes():
    def measure(name, given):
        found, truth = predict_sets(name, given)
        precision = np.mean(list(map(average_precision, found.probabilities.T, truth.T)))
        f1 = 100 * f1_score(truth, found.members, average="samples", zero_division=0)
        _, names, members = prepared(name)
        shares = truth.mean(axis=0)
        guesses = found.probabilities, members[given][:, np.searchsorted(names, found.classes)]
        errors = (50 * np.abs(each.mean(axis=0) - shares).sum() / shares.sum() for each in guesses)
        return precision, f1, 100 * found.confidence.mean(), *errors

    header = ["Average precision", "F1", "Expected F1", "Share error", "The labels' share error"]
    for title, pick, count in (
        ("5 a class", draw, 5),
        ("20 a class", draw, 20),
        ("200 at random", draw_at_random, 200),
    ):
        print(f"\n{title}")
        rows = (
            (
                name,
                np.mean([measure(name, pick(prepared(name)[2], count, seed)) for seed in seeds(3)], axis=0),
            )
            for name in MULTI_LABEL
        )
        table(header, rows)


def published():
    """A tenth of blogcatalog3 is labelled, and the scorer is told each node's number of classes."""
    members, runs = prepared("blogcatalog3")[2], []
    for seed in seeds(3):
        found, truth = predict_sets("blogcatalog3", draw_at_random(members, len(members) // 10, seed))
        chosen = (-found.probabilities).argsort(axis=1).argsort(axis=1) < truth.sum(axis=1, keepdims=True)
        runs.append([100 * f1_score(truth, chosen, average=each) for each in ("micro", "macro")])
    print("blogcatalog3: micro-F1 {:.1f}, macro-F1 {:.1f}".format(*np.mean(runs, axis=0)))


def cost():
    """Processor seconds for the 39 classes of blogcatalog3, with one class a node and with several."""
    model, names, members = prepared("blogcatalog3")
    given = draw(members, 20, FIRST_SEED)
    lists = dict(
        zip(
            model.graph.ids.values(given).tolist(),
            (names[row].tolist() for row in members[given]),
            strict=True,
        )
    )
    for title, labels in [("one", {node: each[-1] for node, each in lists.items()}), ("several", lists)] * 2:
        start = time.process_time()
        questions.answer(model, model.task(labels)).predict()
        print(f"{title}: {time.process_time() - start:.2f} s")


def random_walk(graph, examples):
    """With restart, divided by degree."""
    walk, start = normalize_rows(graph.undirected), np.zeros(graph.n_nodes)
    start[examples] = 1 / graph.undirected.sum(axis=1)[examples].clip(min=1)
    scores = start
    for _ in range(30):
        scores = 0.85 * (walk @ scores) + 0.15 * start
    return scores


def find():
    def row(name):
        model, _, members = prepared(name)
        inputs, runs = model.inputs, []
        features = Reducer.fit(model.graph, inputs.features, device=inputs.device)
        features = features.transform(model.graph, inputs.features, inputs.device).cpu().numpy()
        features -= features.mean(axis=0)
        features /= np.linalg.norm(features, axis=1, keepdims=True) + 1e-9
        for seed in seeds(2):
            rng = np.random.default_rng(seed)
            for truth in members.T[members.sum(axis=0) >= 30]:
                like = rng.choice(np.flatnonzero(truth), 10, replace=False)
                others = np.setdiff1d(np.flatnonzero(members.any(axis=1)), like)
                ranking = questions.find(model, like, None, others)
                peers = random_walk(model.graph, like), features @ features[like].mean(axis=0)
                runs.append([*(average_precision(each[others], truth[others]) for each in peers)])
                runs[-1].append(average_precision(ranking.scores, truth[ranking.rows]))
        return name, np.mean(runs, axis=0)

    header = ["Random walk", "Features alone", "find"]
    table(header, map(row, FIND))
    table(header, map(row, ("humloc", "wisconsin")))


def find_with_feedback():
    """From one example; and from ten, without and with the ten highest mistakes as counter-examples."""

    def row(name):
        model, _, members = prepared(name)
        rng, runs = np.random.default_rng(FIRST_SEED), []
        for truth in members.T[members.sum(axis=0) >= 30]:
            like = rng.choice(np.flatnonzero(truth), 10, replace=False)
            known = np.flatnonzero(members.any(axis=1))
            one, ten = (questions.find(model, each, None, known).rows for each in (like[:1], like))
            unlike = ten[~truth[ten]][:10]
            orders = one, ten[~np.isin(ten, unlike)], questions.find(model, like, unlike, known).rows
            runs.append([average_precision(-np.arange(len(rows)), truth[rows]) for rows in orders])
        return name, np.mean(runs, axis=0)

    table(["One example", "Ten", "Ten, and ten unlike"], map(row, ("cora", "citeseer", "cora_ml", "humloc")))


def accuracy(name, text_model, shots, seed, use_names=True):
    """The accuracy and the mean confidence, over the nodes that have one class."""
    model, names, members = prepared(name, "truth_single.csv", text_model)
    given = draw(members, shots, seed).astype(int)
    labels = dict(
        zip(model.graph.ids.values(given).tolist(), names[members[given].argmax(axis=1)], strict=True)
    )
    others = np.setdiff1d(np.flatnonzero(members.any(axis=1)), given)
    task = model.task(labels, classes=names.tolist())
    found = (questions.answer(model, task) if use_names else model.fit_many([task])[0]).predict_rows(others)
    right = np.array([*found.classes, ""])[found.targets] == names[members[others].argmax(axis=1)]
    return 100 * right.mean(), 100 * found.confidence.mean()


def class_names(text_model="auto"):
    def row(name):
        with_labels = (
            np.mean([accuracy(name, text_model, shots, seed, use_names)[0] for seed in seeds(5)])
            for shots in (1, 5)
            for use_names in (False, True)
        )
        return name, [accuracy(name, None, 0, 0)[0], *accuracy(name, text_model, 0, 0), *with_labels]

    header = ["Words", "Meaning", "Its confidence", "1 label", "With names", "5 labels", "With names"]
    table(header, map(row, NAMED))


TABLES = [several_classes, published, cost, find, find_with_feedback, class_names]

if __name__ == "__main__":
    for make in TABLES:
        if make.__name__ in sys.argv[1:] or not sys.argv[1:]:
            make()
