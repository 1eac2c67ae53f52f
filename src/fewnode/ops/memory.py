"""Large arrays, held as the operating system serves them best."""

import mmap
from math import prod

import numpy as np
import torch
from torch import Tensor

# NumPy asks for huge pages from this many bytes on.
HUGE = 2**22
CACHE_LINE = 64


def large_empty(*shape: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """`torch.empty` in huge pages, which NumPy asks Linux for and PyTorch does not.

    They are quicker to fill, and rows scattered over them are read in two thirds of the time.
    """
    size = prod(shape) * dtype.itemsize
    if device.type != "cpu" or size < HUGE:
        return torch.empty(shape, dtype=dtype, device=device)
    room = np.empty(size + CACHE_LINE, dtype=np.uint8)
    start = -room.ctypes.data % CACHE_LINE
    return torch.from_numpy(room[start : start + size]).view(dtype).view(shape)


def release(array: object) -> None:
    """If `array` is a file mapped for reading only, stop holding its pages. They come back when read."""
    while isinstance(array, np.ndarray):
        array = array.base
    if isinstance(array, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        with memoryview(array) as content:
            if content.readonly:
                array.madvise(mmap.MADV_DONTNEED)
