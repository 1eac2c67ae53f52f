"""A small network that says how far to trust each member of an ensemble."""

import torch
from torch import Tensor, nn

HIDDEN = 24


class Gate(nn.Module):
    """Reads each member's measures beside the others' and the task's context. It never sees a class."""

    def __init__(self, start: Tensor, n_measures: int, n_context: int) -> None:
        super().__init__()
        self.start = nn.Parameter(start)
        self.identity = nn.Parameter(torch.randn(len(start), HIDDEN) * 0.3)
        self.measures = nn.Linear(n_measures, HIDDEN, bias=False)
        self.context = nn.Linear(n_context, HIDDEN)
        self.own = nn.Linear(HIDDEN, HIDDEN)
        self.others = nn.Linear(HIDDEN, HIDDEN, bias=False)
        self.out = near_zero(nn.Linear(HIDDEN, 1))

    def forward(self, measures: list[Tensor], context: Tensor) -> tuple[Tensor, Tensor]:
        """From measures, each (b, m): the members' weights (b, m), and an embedding (b, HIDDEN)."""
        hidden = (
            self.measures(torch.stack(measures, 2)) + self.context(context)[:, None] + self.identity
        ).tanh()
        hidden = (self.own(hidden) + self.others(hidden.mean(1, keepdim=True))).tanh()
        return self.start + self.out(hidden)[..., 0] / 2, hidden.mean(1)


def near_zero(layer: nn.Linear) -> nn.Linear:
    """Start a last layer near zero, so that training begins from the plain ensemble."""
    with torch.no_grad():
        layer.weight.mul_(0.05)
        if layer.bias is not None:
            layer.bias.zero_()
    return layer
