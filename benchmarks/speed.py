"""fewnode and its peers side by side, whole process. Usage: speed.py [WORKLOAD ...] [OPTIONS]."""

import argparse
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from timeit import repeat

import numpy as np
from pyarrow import csv
from timing import FEWNODE, accuracy, graph_arguments, print_header, print_row, run
from workloads import workload, write_table

import fewnode

HERE = Path(__file__).parent
EPOCHS = 200
# The peer's long trainings are worked out from a few epochs. Ten million nodes are beyond its memory.
PEER_EPOCHS = {"100k": 20, "1m": 5, "10m": 0}


def compare(name, methods):
    folder = workload(name)
    out, repeats = folder / "out.csv", 1 if name in PEER_EPOCHS else 3
    peer_seconds = None
    if epochs := PEER_EPOCHS.get(name, EPOCHS):
        peer = run(sys.executable, HERE / "peer_gcn.py", folder, out, epochs, repeats=repeats)
        training = float(peer.printed[0]) * EPOCHS / epochs
        peer_seconds = peer.seconds - float(peer.printed[0]) + training
        right = f"{accuracy(folder, out):.1f}" if epochs == EPOCHS else f"({epochs} epochs run)"
        print_row(
            name,
            f"PyG GCN (training {training:.1f} s)",
            f"{peer_seconds:.1f}",
            "1x",
            f"{peer.gigabytes:.2f}",
            right,
        )

    commands = {"scikit-network": [sys.executable, HERE / "peer_diffusion.py", folder, out]} if epochs else {}
    for method in methods:
        files = [*graph_arguments(folder), "--labels", folder / "labels.csv", "--out", out]
        commands[f"fewnode {method}"] = [FEWNODE, "classify", *files, "--method", method]
    for tool, command in commands.items():
        # fewnode refuses to replace a table of labels that another program wrote.
        out.unlink(missing_ok=True)
        timed = run(*command, repeats=repeats)
        ratio = f"{peer_seconds / timed.seconds:.1f}x" if peer_seconds else ""
        print_row(
            name,
            tool,
            f"{timed.seconds:.1f}",
            ratio,
            f"{timed.gigabytes:.2f}",
            f"{accuracy(folder, out):.1f}",
        )


def second_task(name):
    """Other labels on a prepared graph, beside a first run: as whole processes, and within one."""
    folder = workload(name)
    files, truth = graph_arguments(folder), np.load(folder / "truth.npy")
    rows = np.concatenate([np.flatnonzero(truth == number)[:5] for number in range(truth.max() + 1)])
    with TemporaryDirectory(dir=folder) as scratch:
        labels, model, outs = (
            Path(scratch, "labels.csv"),
            Path(scratch, "model"),
            (Path(scratch, f"{n}.csv") for n in range(3)),
        )
        write_table(labels, node=csv.read_csv(files[2])["node"].take(rows), label=truth[rows])
        commands = {
            "first run": ["classify", *files, "--labels", labels, "--out", next(outs)],
            "prepare": ["prepare", *files, "--save", model],
            "second, with the files": [
                "classify",
                *files,
                "--model",
                model,
                "--labels",
                labels,
                "--out",
                next(outs),
            ],
            "second, without": ["classify", "--model", model, "--labels", labels, "--out", next(outs)],
        }
        print(
            f"\n{name}:",
            "; ".join(f"{title} {run(FEWNODE, *each).seconds:.1f} s" for title, each in commands.items()),
        )
        print(
            "The same file each time:", len({file.read_bytes() for file in Path(scratch).glob("?.csv")}) == 1
        )
        started = time.perf_counter()
        graph = fewnode.read_graph(*files[::2])
        fitted = fewnode.fit(graph, fewnode.read_labels(folder / "labels.csv", graph))
        fitted.predict().to_frame()
        halfway = time.perf_counter()
        fewnode.classify(fitted.prepared, fewnode.read_labels(labels, graph)).to_frame()
        print(f"In Python: first {halfway - started:.1f} s; second {time.perf_counter() - halfway:.1f} s")


def refit_and_episodes():
    """On Cora: a new fit on a prepared graph, and 500 episodes as a whole process."""
    folder = workload("cora")
    graph = fewnode.read_graph(folder / "edges.csv", folder / "nodes.csv", folder / "features.npz")
    prepared, labels = fewnode.Auto().prepare(graph), fewnode.read_labels(folder / "labels.csv", graph)
    fit = median(repeat(lambda: prepared.fit(labels), number=1, repeat=21))
    episodes = run(FEWNODE, "benchmark", "cora", "--methods", "auto", "--ways", 2, "--shots", 1, repeats=3)
    print(f"cora: a new fit {1000 * fit:.0f} ms; 500 episodes {episodes.seconds:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["cora", "pubmed", "coauthor_cs", "1m"])
    parser.add_argument("--methods", default="auto")
    parser.add_argument("--second", action="store_true", help="time a second task, and not the peers")
    arguments = parser.parse_args()
    if arguments.second:
        for name in arguments.workloads:
            second_task(name)
        return
    helped, imported = run(FEWNODE, "--help", repeats=3), run(sys.executable, "-c", "import torch", repeats=3)
    print(f"fewnode --help: {helped.seconds:.2f} s; import torch: {imported.seconds:.2f} s")
    refit_and_episodes()
    print_header("Graph", "Tool", "Seconds", "Speed", "Peak GB", "Accuracy")
    for name in arguments.workloads:
        compare(name, arguments.methods.split(","))


if __name__ == "__main__":
    main()
