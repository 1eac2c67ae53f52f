"""Mixed precision for training loops whose time goes into large matrix products."""

import torch


def mixed_precision(device: torch.device) -> torch.autocast:
    """Products in bfloat16 where the hardware has instructions for it. Elsewhere it would be slower."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        # Older releases of PyTorch do not tell.
        native = hasattr(torch.cpu, "get_capabilities") and bool(
            torch.cpu.get_capabilities().get("avx512_bf16")
        )
    return torch.autocast(device.type, torch.bfloat16, enabled=native)
