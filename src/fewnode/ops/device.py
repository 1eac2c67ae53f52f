"""Where the maths runs."""

import torch

from fewnode.core.errors import InputError


def pick_device(name: str) -> torch.device:
    """`auto` is the CPU: a GPU is used only on request, since that path has not been measured."""
    name = "cpu" if name == "auto" else name
    kind, _, number = name.partition(":")
    if name != "cpu" and not (kind == "cuda" and (number or "0").isdigit()):
        raise InputError(f"Unknown device {name!r}. Use auto, cpu, cuda or cuda:N.")
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise InputError(f"PyTorch finds no device {name!r} on this machine. Use cpu.")
    return torch.device(name)
