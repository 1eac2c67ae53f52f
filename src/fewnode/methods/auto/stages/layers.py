"""The small networks that the stages are made of. None of them sees a feature or a class's name."""

import torch
from torch import Tensor, nn

HIDDEN = 32
# In standard deviations. A task far outside those of the training is read as the nearest one inside.
FURTHEST = 4.0


class Standardise(nn.Module):
    """Scales the last dimension by the mean and variance that training has met."""

    moments: Tensor
    seen: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("moments", torch.stack([torch.zeros(width), torch.ones(width)]))
        self.register_buffer("seen", torch.zeros(()))

    def forward(self, values: Tensor) -> Tensor:
        if self.training and values.numel():
            flat = values.detach().flatten(0, -2)
            self.moments.lerp_(torch.stack([flat, flat.square()]).mean(1), 1 / self.seen.add_(1))
        mean, square = self.moments
        return ((values - mean) * (square - mean.square() + 1e-4).rsqrt()).clamp(-FURTHEST, FURTHEST)


class Gate(nn.Module):
    """Gives each member of a set a score, from its measures, the others' and the task's context."""

    def __init__(self, start: Tensor, n_measures: int, n_context: int) -> None:
        super().__init__()
        self.start = nn.Parameter(start)
        self.identity = nn.Parameter(torch.randn(len(start), HIDDEN) * 0.3)
        self.standardise = Standardise(n_measures)
        self.measures = nn.Linear(2 * n_measures, HIDDEN, bias=False)
        self.context = standardised_linear(n_context, HIDDEN)
        self.own = nn.Linear(HIDDEN, HIDDEN)
        self.others = nn.Linear(HIDDEN, HIDDEN, bias=False)
        self.out = near_zero(nn.Linear(HIDDEN, 1))

    def forward(self, measures: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        """From measures (b, m, k): the members' scores (b, m), and an embedding of the set (b, HIDDEN)."""
        measures = self.standardise(measures)
        measures = torch.cat([measures, measures - measures.mean(1, keepdim=True)], 2)
        hidden = (self.measures(measures) + self.context(context)[:, None] + self.identity).tanh()
        hidden = (self.own(hidden) + self.others(hidden.mean(1, keepdim=True))).tanh()
        return self.start + self.out(hidden)[..., 0], hidden.mean(1)


def standardised_linear(n_inputs: int, n_outputs: int) -> nn.Sequential:
    return nn.Sequential(Standardise(n_inputs), nn.Linear(n_inputs, n_outputs))


def perceptron(n_inputs: int, n_outputs: int, hidden: int = HIDDEN) -> nn.Sequential:
    """One hidden layer, on standardised inputs."""
    return standardised_linear(n_inputs, hidden).extend([nn.Tanh(), near_zero(nn.Linear(hidden, n_outputs))])


def near_zero(layer: nn.Linear) -> nn.Linear:
    """Start a last layer near zero, so that training begins from the plain ensemble."""
    with torch.no_grad():
        for weight in layer.parameters():
            weight.mul_(0.05)
    return layer
