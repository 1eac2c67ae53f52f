"""Where the maths runs. A GPU gives the same result each time, or leaves the work to the CPU."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import torch

from fewnode.core import shards
from fewnode.core.errors import InputError
from fewnode.core.limits import require_memory
from fewnode.core.progress import announce

T = TypeVar("T")
# How PyTorch, the driver and cuBLAS say what keeps a GPU from the work, and how a note does.
_OBSTACLES = {
    r"out of memory|_STATUS_ALLOC_FAILED": "The GPU has too little free memory",
    r"not have a deterministic implementation": "The GPU would not give the same result twice",
}

# True in a Ray task, which sees only the GPU that it was given, whatever number was asked for.
gpu_is_assigned: ContextVar[bool] = ContextVar("gpu_is_assigned", default=False)


def wants_gpu(name: str) -> bool:
    """`auto` is the CPU: a GPU is used only on request, since that path has not been measured."""
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]*)?", name):
        raise InputError(f"Unknown device {name!r}. Use auto, cpu, cuda or cuda:N.")
    return name.startswith("cuda")


def pick_device(name: str) -> torch.device:
    if not wants_gpu(name):
        return torch.device("cpu")
    device = torch.device("cuda" if gpu_is_assigned.get() else name.rstrip(":"))
    if (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"PyTorch finds no device {name!r} on this machine. Use cpu.")
    # cuBLAS repeats itself only with a fixed workspace, and reads this when it first runs.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    return device


def require_room(device: torch.device, needed: float, work: str, *remedy: str) -> None:
    """`require_memory` on any device. A GPU says at once what it would say once it was full."""
    if device.type == "cpu":
        return require_memory(needed, work, *remedy)
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    if needed > torch.cuda.mem_get_info(device)[0] + cached:
        raise torch.OutOfMemoryError(f"{work} would run out of memory.")


@contextmanager
def deterministic(device: str) -> Iterator[None]:
    """On a GPU, sums such as `index_add` keep one order, and an operation that cannot raises an error.

    The setting is the whole process's, so the caller's is put back afterwards.
    """
    if not wants_gpu(device):
        yield
        return
    before = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode("error")
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(before)


def with_cpu_in_reserve(work: Callable[[str], T], device: str) -> T:
    """`work(device)`, deterministically. If that is a GPU which cannot do it, `work("cpu")`."""
    try:
        with deterministic(device):
            return work(device)
    except RuntimeError as error:
        said = [note for pattern, note in _OBSTACLES.items() if re.search(pattern, str(error))]
        # Shards must keep in step, so it is for their caller to start them all again.
        if not (said and wants_gpu(device) and shards.is_whole()):
            raise
    # Only now has the error let go of the tensors in its frames.
    torch.cuda.empty_cache()
    announce([f"{said[0]}, so the CPU does this work"])
    return work("cpu")
