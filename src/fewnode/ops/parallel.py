"""Map a function over jobs: in this process, or on the workers of a Ray cluster."""

import os
import socket
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar
from urllib.parse import urlsplit

from fewnode.core.errors import InputError
from fewnode.core.progress import track
from fewnode.ops.device import gpu_is_assigned

T = TypeVar("T")
Job = tuple[Any, ...]
RETRIES = 3
SECONDS_TO_ANSWER = 5

_on_ray: ContextVar[bool] = ContextVar("on_ray", default=False)


def run_jobs(
    function: Callable[..., T],
    jobs: Sequence[Job],
    description: str,
    *,
    lost: Callable[[Job, Exception], T] | None = None,
    on_gpu: Callable[[Job], bool] = lambda job: False,
) -> Iterator[T]:
    """Yield `function(*job)` for each job, in order. Inside `cluster`, Ray's workers compute them.

    An object that several jobs have as an argument travels once, through the object store, and its
    arrays arrive read-only. A job whose worker dies is run again, so it must be safe to repeat.
    If its workers keep dying, `lost` gives its result; without `lost` that is an error.
    A job that runs `on_gpu` asks the cluster for one.
    """
    if not _on_ray.get():
        yield from (function(*job) for job in track(jobs, description))
        return
    import ray

    if any(map(on_gpu, jobs)):
        require_gpus()
    arguments = {id(argument): argument for job in jobs for argument in job}
    uses = Counter(id(argument) for job in jobs for argument in job)
    stored = {key: ray.put(argument) if uses[key] > 1 else argument for key, argument in arguments.items()}
    remote = ray.remote(max_retries=RETRIES)(_call)
    waiting = deque(
        remote.options(num_gpus=int(on_gpu(job))).remote(
            function, *(stored[id(argument)] for argument in job)
        )
        for job in jobs
    )
    for job in track(jobs, description):
        try:
            result = ray.get(waiting.popleft())
        except (ray.exceptions.WorkerCrashedError, ray.exceptions.OutOfMemoryError) as error:
            if lost is None:
                raise
            result = lost(job, error)
        yield result


def _call(function: Callable[..., T], *arguments: Any) -> T:
    gpu_is_assigned.set(True)
    return function(*arguments)


def require_gpus() -> None:
    """Ray would let a task wait for ever."""
    import ray

    if not ray.cluster_resources().get("GPU"):
        raise InputError("No node of the Ray cluster has a GPU. Use `device='cpu'`.")


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Send the jobs of `run_jobs` to the Ray cluster at `address`. `local` starts one; None does nothing.

    If this process has already called `ray.init`, that cluster serves, and is left running.
    """
    if address is None:
        yield
        return
    try:
        import ray
    except ModuleNotFoundError:
        raise InputError("`ray_address=` needs Ray: install fewnode's `ray` extra.") from None
    with ExitStack() as stack:
        if not ray.is_initialized():
            if address == "local":
                stack.enter_context(_kept_to_this_machine())
            check_answers(address)
            stack.callback(ray.shutdown)
            try:
                ray.init(address, logging_level="ERROR", log_to_driver=False)
            except (ConnectionError, ValueError) as error:
                raise _no_cluster(address, error) from None
        stack.callback(_on_ray.reset, _on_ray.set(True))
        yield


def check_answers(address: str) -> None:
    """Ray itself tries a silent address for minutes. `local` and `auto` name no place to try."""
    if address in ("local", "auto"):
        return
    try:
        place = urlsplit(address if "://" in address else f"//{address}")
        if not (place.hostname and place.port):
            raise ValueError("it lacks a host or a port")
        with socket.create_connection((place.hostname, place.port), SECONDS_TO_ANSWER) as connection:
            if os.environ.get("RAY_USE_TLS", "").lower() in ("1", "true"):
                return
            # Ray speaks HTTP/2, whose servers answer this greeting with a frame of settings.
            connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
            with connection.makefile("rb") as answer:
                if answer.read(4)[3:] != b"\x04":
                    raise ValueError("something else does")
    except (OSError, ValueError) as error:
        raise _no_cluster(address, error) from None


def _no_cluster(address: str, error: Exception) -> InputError:
    cause = getattr(error, "strerror", None) or error
    return InputError(
        f"No Ray cluster answers at {address!r} ({cause}). Give the HOST:PORT of its head, or `local`."
    )


@contextmanager
def loopback_cluster(n_nodes: int, **resources: Any) -> Iterator[Any]:
    """Ray's `Cluster` of a head and `n_nodes` nodes on this machine, for tests and measurements.

    This process and its children stay on loopback when they connect to its `address`.
    """
    with _kept_to_this_machine():
        from ray.cluster_utils import Cluster

        nodes = Cluster()
        try:
            nodes.add_node(num_cpus=0, include_dashboard=False)
            for _ in range(n_nodes):
                nodes.add_node(**resources)
            yield nodes
        finally:
            nodes.shutdown()


@contextmanager
def _kept_to_this_machine() -> Iterator[None]:
    """Ray has no public switch for either of these. Should it rename them, `patch` fails before it starts."""
    from unittest.mock import patch

    settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    with (
        patch.dict(os.environ, settings),
        # Otherwise Ray listens on every interface, and runs the code of whoever connects.
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # The dashboard's server queries cloud metadata addresses, even with it and usage statistics off.
        patch("ray._private.services.start_api_server", return_value=("", None)),
    ):
        yield
