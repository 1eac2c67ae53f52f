"""Processor time and peak memory of reading each table format, and of encoding wide tables.

python benchmarks/readers.py [--rows 1000000]
"""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from fewnode.features.encoder import Encoder
from fewnode.io.read import read_graph

EXCEL_ROWS, WIDE_ROWS, WIDE_COLUMNS = 50_000, 300, 2_000


def measure(edges: Path | None, nodes: Path | None, encode: bool) -> tuple[float, float]:
    before, start = psutil.Process().memory_info().rss, time.process_time()
    graph = read_graph(edges, nodes)
    if encode:
        Encoder.fit_transform(graph)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return time.process_time() - start, (peak - before) / 1e6


def write(folder: Path, n_rows: int) -> None:
    rng, n_nodes = np.random.default_rng(0), n_rows // 5
    words = np.array([f"word{number}" for number in range(1000)], dtype=object)
    edges = pd.DataFrame(rng.integers(0, n_nodes, (n_rows, 2)), columns=["source", "target"])
    nodes = pd.DataFrame(
        {
            "id": np.arange(n_nodes),
            "title": (rng.choice(words, (n_nodes, 6)) + " ").sum(axis=1),
            "brand": rng.choice(words[:20], n_nodes),
            "price": rng.lognormal(3, 1, n_nodes).round(2),
            "added": (np.datetime64("2020-01-01") + rng.integers(0, 999, n_nodes)).astype(str),
        }
    )
    for name, table in (("edges", edges), ("nodes", nodes)):
        table.to_csv(folder / f"{name}.csv", index=False)
        table.to_json(folder / f"{name}.jsonl", orient="records", lines=True)
    nodes[:EXCEL_ROWS].to_excel(folder / "nodes.xlsx", index=False)
    shape = (WIDE_ROWS, WIDE_COLUMNS)
    levels = words[rng.integers(0, 5, shape) + np.arange(WIDE_COLUMNS) % 995]
    for name, cells in (("numbers", rng.normal(size=shape).round(4)), ("categories", levels)):
        pd.DataFrame(cells).add_prefix("c").to_csv(folder / f"{name}.csv", index_label="id")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="edges; there are a fifth as many nodes")
    n_rows = parser.parse_args().rows
    # Each job has a new process, so that the peak is its own.
    with (
        tempfile.TemporaryDirectory() as name,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        folder = Path(name)
        pool.submit(write, folder, n_rows).result()
        jobs = {
            "Edges and nodes, CSV": (folder / "edges.csv", folder / "nodes.csv", False),
            "Edges and nodes, JSON Lines": (folder / "edges.jsonl", folder / "nodes.jsonl", False),
            f"{min(EXCEL_ROWS, n_rows // 5):,} nodes, Excel": (None, folder / "nodes.xlsx", False),
            f"{WIDE_COLUMNS:,} number columns, encoded": (None, folder / "numbers.csv", True),
            f"{WIDE_COLUMNS:,} category columns, encoded": (None, folder / "categories.csv", True),
        }
        for title, job in jobs.items():
            seconds, megabytes = pool.submit(measure, *job).result()
            print(f"{title:36}{seconds:6.2f} s{megabytes:7.0f} MB", flush=True)


if __name__ == "__main__":
    main()
