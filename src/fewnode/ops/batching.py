"""Solving many small problems as a few batches."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from fewnode.core.progress import track

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_batches(
    solve: Callable[[list[Item]], Iterable[Result]],
    items: Sequence[Item],
    shape: Callable[[Item], Hashable],
    at_once: Callable[[Item], int],
) -> list[Result]:
    """Call `solve` on items of one `shape`, at most `at_once` of them (or one); keep the items' order."""
    by_shape = defaultdict(list)
    for number, item in enumerate(items):
        by_shape[shape(item)].append(number)
    batches = []
    for alike in by_shape.values():
        size = max(at_once(items[alike[0]]), 1)
        batches += [alike[start : start + size] for start in range(0, len(alike), size)]
    results: dict[int, Result] = {}
    for batch in track(batches, "Fitting") if len(batches) > 1 else batches:
        results.update(zip(batch, solve([items[number] for number in batch]), strict=True))
    return [results[number] for number in range(len(items))]
