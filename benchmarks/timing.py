"""Times a whole process, and scores the CSV that it wrote."""

import compileall
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import fewnode
from fewnode.core.printing import markdown_rows, markdown_table

FEWNODE = Path(sys.executable).with_name("fewnode")
# These pin OpenBLAS to an older processor's kernels on some machines.
ENVIRONMENT = {
    key: value for key, value in os.environ.items() if key not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
}
# Linux hands a parent's peak memory down to its child, so a small process of its own does the measuring.
MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
code = subprocess.call(sys.argv[1:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e9)
sys.exit(code)
"""
# pip compiles a package, as it did the peers' libraries, but not an editable one.
compileall.compile_dir(Path(fewnode.__file__).parent, quiet=1)


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    gigabytes: float
    printed: list[str]


def run(*command, repeats=1):
    """The run of median length."""
    runs = []
    for _ in range(repeats):
        done = subprocess.run(
            [sys.executable, "-c", MEASURE, *map(str, command)],
            env=ENVIRONMENT,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            sys.exit(f"{command} failed:\n{done.stderr}")
        *printed, measured = done.stdout.splitlines()
        runs.append(Run(*map(float, measured.split()), printed))
    return sorted(runs, key=lambda each: each.seconds)[repeats // 2]


def graph_arguments(folder):
    return [
        folder / "edges.csv",
        "--nodes",
        folder / "nodes.csv",
        "--features",
        next(folder.glob("features.*")),
    ]


def accuracy(folder, out):
    truth = np.load(folder / "truth.npy")
    return 100 * (pd.read_csv(out, usecols=["label"]).label.to_numpy() == truth)[truth >= 0].mean()


def print_row(*cells):
    print(markdown_rows(cells), flush=True)


def print_header(*cells):
    print(f"\n{markdown_table(cells)}")
