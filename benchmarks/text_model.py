"""The tables of docs/text-models.md. Usage: text_model.py [TABLE ...], with FEWNODE_DATA set."""

import os
import sys
import tempfile
import time
from unittest.mock import patch

import numpy as np
import pyarrow as pa
from questions import accuracy, read, seeds, table
from sentence_transformers import SentenceTransformer
from timing import print_header, print_row

from fewnode.features.embedding import ENGLISH, MULTILINGUAL, choose_model
from fewnode.features.guess import Use
from fewnode.features.text_model import TextModel
from fewnode.questions.matching import TEMPLATES
from fewnode.questions.views import standardised

MODELS = (ENGLISH, "sentence-transformers/all-MiniLM-L12-v2", "intfloat/e5-small-v2", MULTILINGUAL)
# Each graph's text column, and how many of its texts are sampled.
TEXTS = {
    "citeseer-text": ("text", 400),
    "wikispeedia": ("title", 1_500),
    "facebook-pages": ("page_name", 1_500),
}


def sample(name):
    """Some texts, their classes' numbers, and the classes' names."""
    graph, names, members = read(name, "truth_single.csv")
    column, count = TEXTS[name]
    rows = np.random.default_rng(0).choice(np.flatnonzero(members.any(axis=1)), count, replace=False)
    return graph.columns[column].take(rows), members[rows].argmax(axis=1), names


def nearest_name(model, texts, targets, names):
    queries = sum(model.embed(pa.array(map(template.format, names)))[0] for template in TEMPLATES)
    return 100 * np.mean(standardised(model.embed(texts)[0] @ queries.T).argmax(axis=1) == targets)


def models():
    """The accuracy of the nearest name, without the graph."""
    samples = list(map(sample, TEXTS))
    print_header("Model", *TEXTS)
    for name in MODELS:
        print_row(name, *(f"{nearest_name(TextModel.pinned(name), *each):.1f}" for each in samples))


def speed():
    """Processor milliseconds a text, once the model is loaded."""
    plain = SentenceTransformer(ENGLISH, device="cpu")

    def timed(embed, texts):
        embed(pa.array(["loads the model"]))
        start = time.process_time()
        embed(texts)
        return 1_000 * (time.process_time() - start) / len(texts)

    def row(name, column):
        graph = read(name)[0]
        named, auto = (choose_model(each, graph, [Use(column, "text")]).embed for each in (ENGLISH, "auto"))
        embedders = lambda texts: plain.encode(texts.to_pylist()), named, auto, auto
        return name, [timed(embed, graph.columns[column][:128]) for embed in embedders]

    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, FEWNODE_CACHE=cache):
        rows = (row("cora-abstracts", "abstract"), row("citeseer-text", "text"))
        table(["The library's defaults", "By name", "auto", "Cached"], rows, digits=2)


def shortcuts():
    """Names alone, and 5 and 20 labels a class: with the model in full, and with 8 bits and 128 tokens."""

    def scores(name, model):
        runs = ([accuracy(name, model, shots, seed, False)[0] for seed in seeds(5)] for shots in (5, 20))
        return [accuracy(name, model, 0, 0)[0], *map(np.mean, runs)]

    def row(name):
        with patch("fewnode.features.text_model.MAX_TOKENS", 256):
            full = scores(name, ENGLISH)
        return name, [*full, *scores(name, "auto")]

    header = [f"{model}, {given}" for model in ("In full", "auto") for given in ("names", 5, 20)]
    table(header, map(row, ("cora-abstracts", "citeseer-text")))


def with_labels():
    def row(name):
        return name, [
            np.mean([accuracy(name, model, shots, seed, use_names=False)[0] for seed in seeds(5)])
            for model in (None, "auto")
            for shots in (1, 5, 20)
        ]

    header = [f"{features}, {shots}" for features in ("Words", "With the model") for shots in (1, 5, 20)]
    table(header, map(row, ("cora-abstracts", "facebook-pages")))


TABLES = [models, speed, shortcuts, with_labels]

if __name__ == "__main__":
    for make in TABLES:
        if make.__name__ in sys.argv[1:] or not sys.argv[1:]:
            make()
