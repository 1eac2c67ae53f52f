"""The four stages of a fit, and their weights, which `training/` makes."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from fewnode.methods.auto.batch import Batch
from fewnode.methods.auto.stages.calibration import Calibrator, node_features
from fewnode.methods.auto.stages.propagation import Messages, PropagationStage, pass_messages
from fewnode.methods.auto.stages.self_training import SelfTrained, SelfTrainingStage
from fewnode.methods.auto.stages.supervised import Supervised, SupervisedStage

WEIGHTS = Path(__file__).with_name("weights.safetensors")


@dataclass(frozen=True, eq=False)
class Solution:
    """What the stages have worked out for a batch, from which any node's logits can be read."""

    batch: Batch
    start: Supervised
    trained: SelfTrained
    messages: Messages
    mix: Tensor
    summary: Tensor


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.supervise = SupervisedStage()
        self.self_train = SelfTrainingStage()
        self.propagate = PropagationStage()
        self.calibrate = Calibrator()

    def solve(self, batch: Batch) -> Solution:
        start = self.supervise(batch)
        trained = self.self_train(batch, start)
        messages = pass_messages(batch, trained)
        return Solution(
            batch, start, trained, messages, *self.propagate.weigh(batch, start, trained, messages)
        )

    def raw_logits(self, solution: Solution, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Logits (b, c, r) at rows (b, r) or (r,), and the node features that their calibration reads."""
        members = solution.messages.read(rows)
        degrees = (solution.batch.views.degrees[rows].log1p().clamp(max=6) / 2 - 1).expand(len(members), -1)
        context = torch.cat([solution.summary, solution.trained.embedding], 1)
        logits = self.propagate(members, degrees[:, None], solution.mix, context)
        return logits, node_features(logits, members, degrees[:, None])

    def chances(self, solution: Solution, rows: Tensor) -> Tensor:
        """Calibrated probabilities, (b, c, r)."""
        return self.calibrate(*self.raw_logits(solution, rows), solution.summary).softmax(1)


@cache
def load_network(path: Path, device: torch.device) -> Network:
    network = Network()
    network.load_state_dict(load_file(path))
    return network.requires_grad_(False).to(device)
