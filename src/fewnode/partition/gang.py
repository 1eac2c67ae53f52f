"""Workers on a Ray cluster that take each step together, and start again if one is lost."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import cycle, islice
from time import monotonic
from typing import Any, TypeVar

import ray
import torch
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from fewnode import __version__
from fewnode.core.errors import InputError
from fewnode.core.progress import announce, listener
from fewnode.ops.parallel import RETRIES, require_gpus
from fewnode.partition.link import Hub, RayLink
from fewnode.partition.worker import Worker

T = TypeVar("T")
# Has every worker take the step of that name, and gives the result.
Steps = Callable[..., Any]

# The cluster is asked so often to set room aside, for so many seconds each time.
ASKS, SECONDS_AN_ASK = 60, 5
SECONDS_BETWEEN_NOTES = 60


def with_workers(job: Callable[[Steps], T], size: int | None, gpu: bool) -> T:
    """Run `job` with `size` workers, or one on each Ray node. If one is lost, it is run again.

    A worker's rows depend on all the others' at every step, so there is no smaller unit to repeat.
    """
    for retries_left in reversed(range(RETRIES + 1)):
        try:
            with _gang(size, gpu) as steps:
                return job(steps)
        except RayError as error:
            cause = error.cause if isinstance(error, RayTaskError) else error
            if not isinstance(cause, RayError):
                raise cause from (None if isinstance(cause, InputError) else error)
            if getattr(cause, "actor_init_failed", False):
                raise InputError(
                    f"A worker could not start ({str(cause).strip().splitlines()[-1]}). "
                    f"Install fewnode {__version__} on every node of the cluster."
                ) from None
        if retries_left:
            announce(["The cluster lost a worker. Starting again, on the nodes that it has now"])
    raise InputError(
        f"The cluster lost a worker {RETRIES + 1} times, the last with {type(cause).__name__}. "
        "If its nodes run out of memory, add some."
    )


@contextmanager
def _gang(size: int | None, gpu: bool) -> Iterator[Steps]:
    with ExitStack() as stack:
        # Removing the group ends its actors.
        stack.callback(ray.util.remove_placement_group, group := _reserve(size, gpu))

        def start(actor: type, bundle: int, cpus: float, gpus: float) -> Any:
            place = PlacementGroupSchedulingStrategy(group, bundle)
            return ray.remote(num_cpus=cpus, num_gpus=gpus, scheduling_strategy=place)(actor).remote

        bundles, started = group.bundle_specs, monotonic()
        announce([f"Dividing the nodes among the cluster's workers ({len(bundles)})"])
        hub = start(Hub, 0, 0, 0)(len(bundles))
        workers = [
            start(_RayWorker, rank, bundle["CPU"], bundle.get("GPU", 0))(
                hub, rank, len(bundles), bundle["CPU"], __version__
            )
            for rank, bundle in enumerate(bundles)
        ]

        def take(step: str, *arguments: Any) -> Any:
            stored = [ray.put(argument) for argument in arguments]
            pending = results = [worker.take.remote(step, *stored) for worker in workers]
            # The others would wait for ever for one that has failed.
            while pending:
                done, pending = ray.wait(pending, timeout=SECONDS_BETWEEN_NOTES)
                ray.get(done)
                if not done:
                    announce([f"The workers are at the step {step!r}, after {monotonic() - started:,.0f} s"])
            result, notes = ray.get(results[0])
            announce(notes)
            return result

        yield take


def _reserve(size: int | None, gpu: bool) -> Any:
    """A placement group with all of each node's CPUs, or on a busy cluster with fewer."""
    if gpu:
        require_gpus()
    for ask in range(ASKS):
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        nodes = [node for node in nodes if node.get("CPU") and (node.get("GPU") or not gpu)]
        if not nodes:
            raise InputError("No node of the Ray cluster offers a CPU. Start its workers first.")
        sharing = -(-(size or len(nodes)) // len(nodes))
        bundles = [
            {"CPU": _portion(max(node["CPU"] / 2**ask, 1) / sharing)}
            | ({"GPU": _portion(1 / sharing)} if gpu else {})
            for node in islice(cycle(nodes), size or len(nodes))
        ]
        group = ray.util.placement_group(bundles, "STRICT_SPREAD" if sharing == 1 else "SPREAD")
        if group.wait(SECONDS_AN_ASK):
            return group
        ray.util.remove_placement_group(group)
        if ask == 2:
            announce(["Waiting for the cluster to have room"])
    raise InputError(
        f"The Ray cluster had no room for a worker on each node within {ASKS * SECONDS_AN_ASK} s. "
        "Try again when its other jobs have ended."
    )


def _portion(amount: float) -> float:
    """Ray grants whole units, or a fraction of one."""
    return int(amount) or int(100 * amount) / 100


class _RayWorker(Worker):
    def __init__(self, hub: Any, rank: int, size: int, cpus: float, version: str) -> None:
        if version != __version__:
            raise RuntimeError(f"it has fewnode {__version__}")
        super().__init__(RayLink(hub, rank, size))
        torch.set_num_threads(max(int(cpus), 1))

    def take(self, step: str, *arguments: Any) -> tuple[Any, list[str]]:
        """With the notes that were announced on the way."""
        notes: list[str] = []
        listener.set(notes.extend)
        return super().take(step, *arguments), notes
