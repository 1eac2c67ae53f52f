"""Progress of long loops on standard error: bars in a terminal, an occasional line in a log."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from fewnode.cli.console import console, note
from fewnode.core.progress import Tracker, tracking

SECONDS_BEFORE_A_BAR = 0.5
SECONDS_BETWEEN_LINES = 20


@contextmanager
def showing_progress() -> Iterator[None]:
    if sys.stderr.isatty():
        with _bars() as tracker, tracking(tracker):
            yield
    else:
        with tracking(_lines()):
            yield


def _lines() -> Tracker:
    last = time.monotonic()

    def track(steps: Sequence[Any], description: str) -> Iterator[Any]:
        nonlocal last
        start = time.monotonic()
        for done, step in enumerate(steps, 1):
            yield step
            if time.monotonic() - max(start, last) > SECONDS_BETWEEN_LINES:
                last = time.monotonic()
                left = (last - start) / done * (len(steps) - done)
                note(f"{description}: {done:,} of {len(steps):,}, about {left:,.0f} s left")

    return track


@contextmanager
def _bars() -> Iterator[Tracker]:
    from rich import progress

    class SlowTasks(progress.Progress):
        def get_renderables(self) -> Iterable[Any]:
            yield self.make_tasks_table(t for t in self.tasks if (t.elapsed or 0) > SECONDS_BEFORE_A_BAR)

    bars = SlowTasks(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )

    def track(steps: Sequence[Any], description: str) -> Iterator[Any]:
        bars.start()
        task = bars.add_task(description, total=len(steps))
        try:
            for step in steps:
                yield step
                bars.advance(task)
        finally:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()

    try:
        yield track
    finally:
        bars.stop()
