"""`classify` alone and on Ray nodes of this machine. Usage: cluster.py [WORKLOAD ...] [--nodes 4]."""

import argparse
import os
from collections import defaultdict
from contextlib import contextmanager, suppress
from threading import Event, Thread

import pandas as pd
import psutil
from timing import ENVIRONMENT, FEWNODE, accuracy, graph_arguments, print_header, print_row, run
from workloads import workload

from fewnode.ops.parallel import loopback_cluster

STORE_BYTES = 600_000_000


@contextmanager
def watching_the_cluster():
    """Gives each process's title, peak gigabytes and CPU seconds, as Linux last told them."""
    seen, stop = defaultdict(dict), Event()

    def watch():
        while not stop.wait(0.5):
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error, OSError, StopIteration, IndexError):
                    with open(f"/proc/{process.pid}/status") as status:
                        peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
                    title, seconds = process.cmdline()[0], sum(process.cpu_times()[:2])
                    seen[process.pid] = {"title": title, "peak": peak * 1024 / 1e9, "cpu": seconds}

    (watcher := Thread(target=watch)).start()
    try:
        yield seen
    finally:
        stop.set()
        watcher.join()


def compare(name, n_nodes):
    folder = workload(name)
    outs = alone_out, divided_out = folder / "out.csv", folder / "out-cluster.csv"
    for out in outs:
        out.unlink(missing_ok=True)
    command = [FEWNODE, "classify", *graph_arguments(folder), "--labels", folder / "labels.csv", "--out"]
    alone = run(*command, alone_out)
    print_row(name, "one process", *figures(alone.seconds, alone.cpu_seconds, alone.gigabytes, alone))

    with loopback_cluster(n_nodes, object_store_memory=STORE_BYTES) as nodes, watching_the_cluster() as seen:
        ENVIRONMENT.update({key: value for key, value in os.environ.items() if key.startswith("RAY_")})
        caller = run(*command, divided_out, "--ray-address", nodes.address)
    used = pd.DataFrame(seen.values())
    workers = used[used.title.str.contains("RayWorker")]
    rays = used[used.title.str.contains("raylet|gcs_server|Hub")]
    assert len(workers) == n_nodes, f"Expected {n_nodes} workers, but saw {len(workers)}."
    print_row(name, "the caller", *figures(caller.seconds, caller.cpu_seconds, caller.gigabytes, alone))
    for title, group in ((f"{n_nodes} workers", workers), ("Ray's servers", rays)):
        print_row(name, title, *figures(None, group.cpu.sum(), group.peak.max(), alone))

    one, other = (pd.read_csv(out) for out in outs)
    assert one.node.equals(other.node)
    print(
        f"{name}: {(one.label != other.label).sum():,} of {len(one):,} labels differ, confidences by up to "
        f"{(one.confidence - other.confidence).abs().max():.6f}; accuracy "
        f"{accuracy(folder, alone_out):.2f} and {accuracy(folder, divided_out):.2f}"
    )


def figures(seconds, cpu_seconds, gigabytes, alone):
    shown = "" if seconds is None else f"{seconds:.0f}"
    return shown, f"{cpu_seconds:.0f}", f"{gigabytes:.2f}", f"{gigabytes / alone.gigabytes:.0%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["1m", "10m"])
    parser.add_argument("--nodes", type=int, default=4)
    arguments = parser.parse_args()
    print_header("Graph", "Process", "Seconds", "CPU seconds", "Largest peak, GB", "Of one process")
    for name in arguments.workloads:
        compare(name, arguments.nodes)


if __name__ == "__main__":
    main()
