"""Time and memory of each feature, by size. Usage: features.py [--sizes 3k,100k,1m] [--only WORD,...]."""

import argparse
import sys

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet
from timing import FEWNODE, accuracy, graph_arguments, print_header, print_row, run
from workloads import SHAPES, workload, write_table

FROM_PYTHON = """
import fewnode, sys
graph = fewnode.read_graph(sys.argv[1], nodes=sys.argv[3], features=sys.argv[5])
fewnode.classify(graph, fewnode.read_labels(sys.argv[7], graph)).to_frame()
"""
READ = "import fewnode, sys; fewnode.read_graph(sys.argv[1])"
FORMATS = {
    "csv.gz": lambda table, path: csv.write_csv(table, pa.CompressedOutputStream(str(path), "gzip")),
    "parquet": parquet.write_table,
    "jsonl": lambda table, path: table.to_pandas().to_json(path, orient="records", lines=True),
}


def extra_files(folder):
    """The edges in other formats, a node table with text, and labels split into base and new classes."""
    if (folder / "novel.csv").exists():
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
    yield "classify from Python", folder, [sys.executable, "-c", FROM_PYTHON, *graph, *labels]
    yield (
        "classify text",
        folder,
        [FEWNODE, "classify", graph[0], "--nodes", folder / "text.csv", *labels, *out],
    )
    yield "classify and save", folder, [*classify, *scratch, "--save", folder / "model"]
    yield "load and predict", folder, [FEWNODE, "predict", folder / "model", *graph, *out]
    yield "classify and report", folder, [*classify, *scratch, "--report", folder / "report.html"]
    yield "suggest", folder, [FEWNODE, "suggest", *graph, "--count", 20]
    yield "evaluate", folder, [FEWNODE, "evaluate", *graph, *labels, "--methods", "auto,poisson"]
    for method in ("vnt", "gil"):
        yield method, folder, [*classify, *out, "--method", method]
    split = ["--labels", folder / "novel.csv", "--base-labels", folder / "base.csv"]
    yield "vnt-gppe", folder, [FEWNODE, "classify", *graph, *split, *scratch, "--method", "vnt-gppe"]


def shapes(size):
    for shape in SHAPES:
        folder = workload(f"{size}-{shape}")
        files = [*graph_arguments(folder), "--labels", folder / "labels.csv", "--out", folder / "out.csv"]
        yield f"shape: {shape}", folder, [FEWNODE, "classify", *files]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", default="3k,100k,1m")
    parser.add_argument("--only", default="", help="keep the rows whose title starts with one of these")
    arguments = parser.parse_args()
    only = tuple(arguments.only.split(","))
    print_header("Work", "Nodes", "Seconds", "CPU seconds", "Peak GB", "Accuracy")
    for size in arguments.sizes.split(","):
        awkward = shapes(size) if "shape".startswith(only) else ()
        for title, folder, command in (*commands(size), *awkward):
            if title.startswith(only):
                (folder / "out.csv").unlink(missing_ok=True)
                timed = run(*command)
                right = f"{accuracy(folder, folder / 'out.csv'):.1f}" if folder / "out.csv" in command else ""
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
