"""How fast the labelling page and the report are, and what killing the server loses.

Usage: labelling_speed.py keys|refits [SIZE ...] | report | kills [TIMES]. `keys` needs chromium.
"""

import json
import multiprocessing
import os
import random
import shutil
import sys
import threading
import time
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, build_opener

import numpy as np
from timing import FEWNODE, graph_arguments, print_header, print_row, run
from workloads import generated, workload

import fewnode
from fewnode.cli.main import run as run_command
from fewnode.labelling import actions
from fewnode.labelling.answer_file import AnswerFile
from fewnode.labelling.server import Server
from fewnode.labelling.start import start_session
from fewnode.labels.table import LabelTable

KEYS, FITS = 30, 3
# Presses a key, and gives the milliseconds until the frame that shows the next node.
PRESS = """() => new Promise((done) => {
  const start = performance.now(), row = asking.card.row;
  document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key: "1", bubbles: true }));
  const look = () => asking.card?.row === row ? requestAnimationFrame(look) : done(performance.now() - start);
  look();
})"""


def chromium(playwright):
    quiet = ("gpu", "quic", "background-networking", "component-update", "sync")
    flags = ["--no-first-run", *(f"--disable-{name}" for name in quiet)]
    return playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


def classify(folder, scratch, *more, repeats=1):
    files = ["--labels", folder / "labels.csv", "--out", scratch / "classes.csv"]
    return run(FEWNODE, "classify", *graph_arguments(folder), *files, *more, repeats=repeats)


def keys(*sizes):
    """Keys come three a second, so on a large graph a fit is always running."""
    from playwright.sync_api import sync_playwright

    print_header("Nodes", "Key to next node: median", "Slowest", "The server's CPU time for it")
    for size in sizes or ("3k", "100k", "1m"):
        data, shots = generated(size, "")
        given = {str(row): str(data.targets[row]) for rows in data.members for row in rows[:shots]}
        with TemporaryDirectory() as scratch, sync_playwright() as playwright:
            file = AnswerFile(Path(scratch) / "answers.csv", data.graph, None, False)
            session, server = start_session(file, LabelTable(given)), Server()
            threading.Thread(target=server.run, args=[session], daemon=True).start()
            tab = chromium(playwright).new_page()
            tab.goto(server.address)
            tab.wait_for_selector(".choice")
            waits, costs = [], []
            for _ in range(KEYS):
                time.sleep(0.3)
                waits.append(tab.evaluate(PRESS))
            for _ in range(KEYS):
                started = time.thread_time()
                json.dumps(actions.answer(session, [session.question.row], ["0"]))
                costs.append(1000 * (time.thread_time() - started))
            server.stop()
            session.close()
        print_row(
            f"{data.graph.n_nodes:,}",
            *(f"{each:.0f} ms" for each in (np.median(waits), max(waits), np.median(costs))),
        )


def refits(*sizes):
    print_header("Nodes", "Answer to results", "`classify`", "Ratio")
    for size in sizes or ("3k", "100k"):
        with TemporaryDirectory() as scratch:
            folder, answers = workload(size), Path(scratch) / "answers.csv"
            whole = classify(folder, Path(scratch)).cpu_seconds
            graph = fewnode.read_graph(*graph_arguments(folder)[::2])
            shutil.copy(folder / "labels.csv", answers)
            session = start_session(AnswerFile(answers, graph, None, False))
            truth, fits = np.load(folder / "truth.npy"), []
            for _ in range(FITS):
                started, row = time.process_time(), session.question.row
                with session.changed:
                    session.answer([row], [str(truth[row])])
                    session.changed.wait_for(lambda session=session: not session.fitting)
                fits.append(time.process_time() - started)
                session.settled()
            session.close()
        fit = np.median(fits)
        print_row(f"{graph.n_nodes:,}", f"{fit:.2f} s", f"{whole:.1f} s", f"{fit / whole:.2f}")


def report():
    with TemporaryDirectory() as name:
        options = ([], ["--report", Path(name) / "report.html"])
        plain, full = (
            classify(workload("cora"), Path(name), *more, repeats=3).cpu_seconds for more in options
        )
    print_header("`classify` on Cora", "With `--report`", "Ratio")
    print_row(f"{plain:.2f} s", f"{full:.2f} s", f"{full / plain:.2f}")


def serve(folder, pipe):
    os.chdir(folder)
    os.dup2(pipe.fileno(), sys.stdout.fileno())
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    run_command(["label", "edges.csv", "--no-browser"])


def kills(times=100):
    """One sitting, resumed after each kill. A client answers, changes and skips as fast as it can."""
    rng, opener, acknowledged, lost, total = random.Random(0), build_opener(ProxyHandler({})), {}, 0, 0
    # A fork server spares each start its imports.
    starter = multiprocessing.get_context("forkserver")
    parts = ("labelling.start", "labelling.server", "cli.main", "methods.auto", "datasets.generated")
    starter.set_forkserver_preload(["pandas", "scipy.sparse.csgraph", *(f"fewnode.{name}" for name in parts)])

    def call(address, name, **fields):
        return json.load(opener.open(f"{address}api/{name}", json.dumps(fields).encode()))

    with TemporaryDirectory() as name:
        folder, size, unsure = Path(name), 300, None
        (folder / "edges.csv").write_text("source,target\n" + "".join(f"{i},{i // 3}\n" for i in range(size)))
        for _ in range(int(times) + 1):
            ours, theirs = starter.Pipe(duplex=False)
            process = starter.Process(target=serve, args=[folder, theirs])
            process.start()
            theirs.close()
            address = open(ours.fileno(), closefd=False).readline().strip()  # noqa: SIM115
            assert address, "The server did not start."
            pages = (call(address, "history", start=start)["nodes"] for start in range(0, size, 100))
            resumed = {node["row"]: node["classes"] for nodes in pages for node in nodes}
            # The answer that was on its way may or may not have arrived.
            lost += sum(
                resumed.get(row) != each and (row, resumed.get(row)) != unsure
                for row, each in acknowledged.items()
            )
            acknowledged = resumed
            killer, last = threading.Timer(rng.uniform(0, 0.05), process.kill), total + rng.randint(1, 8)
            with suppress(OSError, HTTPException):
                while True:
                    row, classes = unsure = rng.randrange(size), rng.sample("abc", rng.random() < 0.9)
                    call(address, "answer", rows=[row], classes=classes)
                    acknowledged[row], total = classes, total + 1
                    if total == last:
                        killer.start()
            process.join()
    print_header("Kills", "Answers acknowledged", "Lost")
    print_row(times, total, lost)


if __name__ == "__main__":
    {"keys": keys, "refits": refits, "report": report, "kills": kills}[sys.argv[1]](*sys.argv[2:])
