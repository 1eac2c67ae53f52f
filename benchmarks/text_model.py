"""Words against a text model, and both, with `auto`. Usage: text_model.py DATA_FOLDER CACHE_FOLDER."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from fewnode.core.labels import Labels, Task
from fewnode.features.text_model import embed_text
from fewnode.io.read import read_graph
from fewnode.labels.files import read_labels
from fewnode.labels.leaks import hide_labels
from fewnode.labels.table import labels_from_column
from fewnode.methods.registry import make_method

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SHOTS, SEEDS = (1, 5, 20), range(10)


def cora_abstracts(folder):
    graph = read_graph(folder / "edges.csv", folder / "nodes.csv")
    return graph, read_labels(folder / "truth.csv", graph), "abstract"


def facebook_pages(folder):
    graph = read_graph(folder / "edges.csv", folder / "target.csv")
    return graph, labels_from_column(graph, "page_type"), "page_name"


def accuracy(prepared, targets, shots, seed):
    rng = np.random.default_rng(seed)
    members = (np.flatnonzero(targets == target) for target in range(targets.max() + 1))
    given = np.concatenate([rng.choice(rows, shots, replace=False) for rows in members])
    [fitted] = prepared.fit_many([Task(Labels.from_rows(prepared.graph.ids, given, targets[given].tolist()))])
    others = np.setdiff1d(np.flatnonzero(targets >= 0), given)
    prediction = fitted.predict_rows(others)
    return np.mean(np.array([*prediction.classes, -1])[prediction.targets] == targets[others])


def compare(name, graph, truth, column, cache):
    targets = np.full(graph.n_nodes, -1)
    targets[graph.ids.find(truth.labels)] = np.unique(list(truth.labels.values()), return_inverse=True)[1]
    if not cache.exists():
        np.save(cache, embed_text(graph.columns[column], MODEL))
    words = hide_labels(graph, truth)
    both = replace(words, features=np.load(cache))
    for features, variant in {"words": words, "model": both.without_columns([column]), "both": both}.items():
        prepared = make_method("auto").prepare(variant)
        means = (np.mean([accuracy(prepared, targets, shots, seed) for seed in SEEDS]) for shots in SHOTS)
        print(name, features, " / ".join(f"{100 * mean:.1f}" for mean in means), flush=True)


if __name__ == "__main__":
    data, cache = map(Path, sys.argv[1:])
    cache.mkdir(parents=True, exist_ok=True)
    for name, load in {"cora-abstracts": cora_abstracts, "facebook-pages": facebook_pages}.items():
        compare(name, *load(data / name), cache / f"{name}.npy")
