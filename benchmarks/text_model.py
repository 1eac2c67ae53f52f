"""The tables of docs/text-models.md. Usage: text_model.py [TABLE ...], with FEWNODE_DATA set."""

import os
import sys
import tempfile
import time
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pyarrow as pa
from questions import accuracy, read, seeds, table
from sentence_transformers import SentenceTransformer
from timing import print_header, print_row

from fewnode.features.embedding import ENGLISH, MULTILINGUAL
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
    plain, model = SentenceTransformer(ENGLISH, device="cpu"), TextModel.pinned(ENGLISH)

    def row(name, column):
        texts = read(name)[0].columns[column][:256]
        runs = [lambda: plain.encode(texts.to_pylist()), *[lambda: model.embed(texts)] * 2]
        times = []
        for run in runs:
            start = time.process_time()
            run()
            times.append(1_000 * (time.process_time() - start) / len(texts))
        return name, times

    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, FEWNODE_CACHE=cache):
        model.embed(pa.array(["loads the model"]))
        rows = (row("cora-abstracts", "abstract"), row("citeseer-text", "text"))
        table(["The library's defaults", "First run", "Cached"], rows, digits=2)


def truncation():
    """What reading only the first 128 tokens costs, on the graph with the longest texts."""
    for tokens in (128, 256):
        pinned = replace(TextModel.pinned(ENGLISH), max_tokens=tokens)
        with patch.object(TextModel, "pinned", return_value=pinned):
            runs = [
                [
                    accuracy("citeseer-text", f"{tokens} tokens", shots, seed, not shots)[0]
                    for seed in seeds(5 if shots else 1)
                ]
                for shots in (0, 5, 20)
            ]
        print(
            tokens,
            "tokens; names alone, 5 and 20 labels a class:",
            *(f"{np.mean(each):.1f}" for each in runs),
        )


def with_labels():
    def row(name):
        return name, [
            np.mean([accuracy(name, model, shots, seed, use_names=False)[0] for seed in seeds(5)])
            for model in (None, ENGLISH)
            for shots in (1, 5, 20)
        ]

    header = [f"{features}, {shots}" for features in ("Words", "With the model") for shots in (1, 5, 20)]
    table(header, map(row, ("cora-abstracts", "facebook-pages")))


TABLES = [models, speed, truncation, with_labels]

if __name__ == "__main__":
    for make in TABLES:
        if make.__name__ in sys.argv[1:] or not sys.argv[1:]:
            make()
