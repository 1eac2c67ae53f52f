"""Map a function over jobs: in this process, or on the workers of a Ray cluster."""

import os
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from fewnode.core.errors import InputError
from fewnode.core.progress import track

T = TypeVar("T")
Job = tuple[Any, ...]
RETRIES = 3

_on_ray: ContextVar[bool] = ContextVar("on_ray", default=False)


def run_jobs(
    function: Callable[..., T],
    jobs: Sequence[Job],
    description: str,
    *,
    lost: Callable[[Job, Exception], T] | None = None,
) -> Iterator[T]:
    """Yield `function(*job)` for each job, in order. Inside `cluster`, Ray's workers compute them.

    An object that several jobs have as an argument travels once, through the object store, and its
    arrays arrive read-only. A job whose worker dies is run again, so it must be safe to repeat.
    If its workers keep dying, `lost` gives its result; without `lost` that is an error.
    """
    if not _on_ray.get():
        yield from (function(*job) for job in track(jobs, description))
        return
    import ray

    arguments = {id(argument): argument for job in jobs for argument in job}
    uses = Counter(id(argument) for job in jobs for argument in job)
    stored = {key: ray.put(argument) if uses[key] > 1 else argument for key, argument in arguments.items()}
    remote = ray.remote(max_retries=RETRIES)(_call)
    waiting = deque(remote.remote(function, *(stored[id(argument)] for argument in job)) for job in jobs)
    for job in track(jobs, description):
        try:
            result = ray.get(waiting.popleft())
        except (ray.exceptions.WorkerCrashedError, ray.exceptions.OutOfMemoryError) as error:
            if lost is None:
                raise
            result = lost(job, error)
        yield result


def _call(function: Callable[..., T], *arguments: Any) -> T:
    return function(*arguments)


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
            stack.callback(ray.shutdown)
            try:
                ray.init(address, logging_level="ERROR", log_to_driver=False)
            except (ConnectionError, ValueError) as error:
                raise InputError(
                    f"No Ray cluster answers at {address!r} ({error}). Give its HOST:PORT, or `local`."
                ) from None
        stack.callback(_on_ray.reset, _on_ray.set(True))
        yield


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
