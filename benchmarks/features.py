"""Time and memory of each feature, by size.

Usage: features.py [--sizes 3k,100k,1m] [--only WORD,...] [--python]. Commands are timed as whole processes,
and with --python the functions, on a graph that is prepared already.
"""

import argparse
import sys
import time

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet
from timing import FEWNODE, accuracy, graph_arguments, print_header, print_row, run
from workloads import SHAPES, workload, write_table

import fewnode

READ = "import fewnode, sys; fewnode.read_graph(sys.argv[1])"
# Up to the first question.
LABEL = """
import fewnode, pathlib, sys, tempfile
from fewnode.labelling.answer_file import AnswerFile
from fewnode.labelling.start import start_session
graph = fewnode.read_graph(*sys.argv[1:4])
with tempfile.TemporaryDirectory() as folder:
    answers = AnswerFile(pathlib.Path(folder, "answers.csv"), graph, None, False)
    session = start_session(answers, fewnode.read_labels(sys.argv[4], graph))
    session.settled()
    session.close()
"""
FORMATS = {
    "csv.gz": lambda table, path: csv.write_csv(table, pa.CompressedOutputStream(str(path), "gzip")),
    "parquet": parquet.write_table,
    "jsonl": lambda table, path: table.to_pandas().to_json(path, orient="records", lines=True),
}


def extra_files(folder):
    """The edges in other formats, a node table with text, two kinds of node, and labels for each question."""
    if (folder / "several.csv").exists():
        return
    edges, truth, rng = (
        csv.read_csv(folder / "edges.csv"),
        np.load(folder / "truth.npy"),
        np.random.default_rng(0),
    )
    for ending, write in FORMATS.items():
        write(edges, folder / f"edges.{ending}")
    words = np.where(rng.random((8, len(truth))) < 0.3, truth * 50, rng.integers(0, 20_000, (8, len(truth))))
    words = np.char.add("w", (words + rng.integers(0, 50, words.shape)).astype(str))
    write_table(
        folder / "text.csv", node=np.arange(len(truth)), title=[" ".join(title) for title in words.T.tolist()]
    )
    for name, classes, shots in (("base", range(10), 30), ("novel", range(10, 15), 5)):
        rows = np.concatenate([np.flatnonzero(truth == target)[:shots] for target in classes])
        write_table(folder / f"{name}.csv", node=rows, label=truth[rows])
    source, target = (edges[name].to_numpy() for name in ("source", "target"))
    write_table(
        folder / "kinds.csv", user_id=np.append(source, target)[::2], item_id=np.append(target, source)[::2]
    )
    given = csv.read_csv(folder / "labels.csv").to_pandas()
    write_table(folder / "users.csv", user_id=given.node, label=given.label)
    classes = range(truth.max() + 1)
    own_words = [" ".join(f"w{50 * number + k}" for k in range(5)) for number in classes]
    write_table(folder / "classes.csv", label=list(classes), description=own_words)
    write_table(folder / "like.csv", node=np.flatnonzero(truth == 0)[:10])
    write_table(folder / "truth.csv", node=np.flatnonzero(truth >= 0), label=truth[truth >= 0])
    write_table(folder / "several.csv", node=given.node, label=[f"{c}|group {c % 4}" for c in given.label])


def commands(size):
    """(title, folder, command). Those that write out.csv are scored."""
    folder = workload(size)
    extra_files(folder)
    graph, labels = graph_arguments(folder), ["--labels", folder / "labels.csv"]
    out, scratch = ["--out", folder / "out.csv"], ["--out", folder / "scratch.csv"]
    classify = [FEWNODE, "classify", *graph, *labels]
    for ending in ("csv", *FORMATS):
        yield f"read {ending}", folder, [sys.executable, "-c", READ, folder / f"edges.{ending}"]
    yield "classify", folder, [*classify, *out]
    yield "score", folder, [FEWNODE, "score", folder / "out.csv", folder / "truth.csv"]
    text = [FEWNODE, "classify", graph[0], "--nodes", folder / "text.csv"]
    yield "text", folder, [*text, *labels, *out]
    yield "class names", folder, [*text, "--classes", folder / "classes.csv", *scratch]
    yield (
        "kinds",
        folder,
        [FEWNODE, "classify", folder / "kinds.csv", "--labels", folder / "users.csv", *scratch],
    )
    yield (
        "several classes",
        folder,
        [FEWNODE, "classify", *graph, "--labels", folder / "several.csv", *scratch],
    )
    yield "find", folder, [FEWNODE, "find", *graph, "--like", folder / "like.csv", *scratch]
    yield "rank", folder, [*classify, *scratch, "--rank", 0]
    yield "explain", folder, [*classify, *scratch, "--explain", "--probabilities"]
    yield "save", folder, [*classify, *scratch, "--save", folder / "model"]
    yield "predict", folder, [FEWNODE, "predict", folder / "model", *graph, *out]
    yield "report", folder, [*classify, *scratch, "--report", folder / "report.html"]
    yield "label", folder, [sys.executable, "-c", LABEL, *graph[::2], folder / "labels.csv"]
    yield "suggest", folder, [FEWNODE, "suggest", *graph, "--count", 20]
    yield "evaluate", folder, [FEWNODE, "evaluate", *graph, *labels, "--methods", "auto,poisson"]
    for method in ("vnt", "gil"):
        yield method, folder, [*classify, "--method", method, *out]
    split = ["--labels", folder / "novel.csv", "--base-labels", folder / "base.csv"]
    yield "vnt-gppe", folder, [FEWNODE, "classify", *graph, *split, *scratch, "--method", "vnt-gppe"]


def functions(size):
    """(title, function) for Python. The others use the graph that the first has prepared."""
    folder = workload(size)
    extra_files(folder)
    graph = fewnode.read_graph(*graph_arguments(folder)[::2])
    labels, several = (fewnode.read_labels(folder / f"{name}.csv", graph) for name in ("labels", "several"))
    like = csv.read_csv(folder / "like.csv")["node"].to_pylist()
    made = []
    yield "prepare", lambda: made.append(fewnode.prepare(graph))
    prepared = made[0] if made else fewnode.prepare(graph)
    fitted = fewnode.fit(prepared, labels)
    yield "classify", lambda: fewnode.classify(prepared, labels).to_frame()
    yield "shares", lambda: fewnode.classify(prepared, labels, shares="equal").to_frame()
    yield "several classes", lambda: fewnode.classify(prepared, several).to_frame()
    yield "find", lambda: fewnode.find(prepared, like)
    yield "suggest", lambda: fewnode.suggest(prepared, labels)
    yield "explain", fitted.explain
    yield "embed", prepared.embed
    yield "report", lambda: fewnode.write_report(fitted, folder / "report.html")
    yield "save", lambda: fewnode.save(fitted, folder / "model")
    yield "load", lambda: fewnode.load(folder / "model")


def time_functions(sizes, only):
    print_header("Function", "Nodes", "Seconds", "CPU seconds")
    for size in sizes:
        for title, function in functions(size):
            if title.startswith(only):
                started, used = time.perf_counter(), time.process_time()
                function()
                print_row(
                    title, size, f"{time.perf_counter() - started:.2f}", f"{time.process_time() - used:.2f}"
                )


def shapes(size):
    for shape in SHAPES:
        folder = workload(f"{size}-{shape}")
        files = [*graph_arguments(folder), "--labels", folder / "labels.csv", "--out", folder / "out.csv"]
        yield f"shape: {shape}", folder, [FEWNODE, "classify", *files]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", default="3k,100k,1m")
    parser.add_argument("--only", default="", help="keep the rows whose title starts with one of these")
    parser.add_argument("--python", action="store_true")
    arguments = parser.parse_args()
    only = tuple(arguments.only.split(","))
    if arguments.python:
        return time_functions(arguments.sizes.split(","), only)
    print_header("Work", "Nodes", "Seconds", "CPU seconds", "Peak GB", "Accuracy")
    for size in arguments.sizes.split(","):
        awkward = shapes(size) if "shape".startswith(only) else ()
        for title, folder, command in (*commands(size), *awkward):
            if title.startswith(only):
                if scored := command[-2:] == ["--out", folder / "out.csv"]:
                    (folder / "out.csv").unlink(missing_ok=True)
                (folder / "scratch.csv").unlink(missing_ok=True)
                timed = run(*command)
                right = f"{accuracy(folder, folder / 'out.csv'):.1f}" if scored else ""
                print_row(
                    title,
                    size,
                    f"{timed.seconds:.1f}",
                    f"{timed.cpu_seconds:.1f}",
                    f"{timed.gigabytes:.2f}",
                    right,
                )


if __name__ == "__main__":
    main()
