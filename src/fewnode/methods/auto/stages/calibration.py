"""Stage 4: a temperature for each node, which makes its top probability the chance of being right.

p = softmax(logits exp MLP(task, node))      (b, c, r)
"""

import torch
from torch import Tensor, nn

from fewnode.methods.auto.stages.gate import near_zero
from fewnode.methods.auto.stages.propagation import MEMBERS, N_SUMMARY


def node_features(logits: Tensor, members: Tensor, degrees: Tensor) -> Tensor:
    """(b, r, m + 2): how clear the winner is, the node's degree, and each member's support for the winner."""
    chances = logits.softmax(1)
    winner = (logits * 20).softmax(1)
    support = ((members * winner[:, None]).sum(2) / 2).tanh()
    return torch.cat([2 * chances.amax(1, keepdim=True) - 1, degrees, support], 1).mT


class Calibrator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.task = nn.Linear(N_SUMMARY, 12)
        self.node = nn.Linear(len(MEMBERS) + 2, 12, bias=False)
        self.out = near_zero(nn.Linear(12, 1))

    def forward(self, logits: Tensor, nodes: Tensor, summary: Tensor) -> Tensor:
        """The logits (b, c, r), rescaled. No node's class changes."""
        hidden = (self.task(summary)[:, None] + self.node(nodes)).tanh()
        return logits * self.out(hidden).mT.exp()
