"""Progress of long loops, and notes on the way. The library is silent; the command line listens."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")
Tracker = Callable[[Sequence[Any], str], Iterable[Any]]

_tracker: ContextVar[Tracker | None] = ContextVar("tracker", default=None)
listener: ContextVar[Callable[[Iterable[str]], None]] = ContextVar("listener", default=lambda notes: None)
# Rewrites a message that goes into a page. The command line puts its flags in place of Python's options.
spelling: ContextVar[Callable[[str], str]] = ContextVar("spelling", default=str)


def announce(notes: Iterable[str]) -> None:
    """Pass on notes that should not wait for the slow work to end."""
    listener.get()(notes)


def track(steps: Sequence[T], description: str) -> Iterable[T]:
    """Iterate over `steps`, reporting to the current tracker if there is one."""
    tracker = _tracker.get()
    return steps if tracker is None else tracker(steps, description)


@contextmanager
def tracking(tracker: Tracker | None) -> Iterator[None]:
    token = _tracker.set(tracker)
    try:
        yield
    finally:
        _tracker.reset(token)
