"""Stage 3: classes and labels are passed along the edges and through shared words, then mixed node by node.

    members = [Z, forest, log P Q, log P P Q, P Q H, PPR Y, P (Y - Q), W Q, P W Q]        each (n, c)
    logits = sum_m a_m members_m + MLP(members, node, class, task)

Z are stage 2's logits, Q their softmax with the labels Y put in, P the random walk, H the classes'
affinity, and W the graph of shared words.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import hardtanh

from fewnode.methods.auto.batch import Batch, centred, mean_over_nodes
from fewnode.methods.auto.stages.layers import HIDDEN, Gate, near_zero, perceptron
from fewnode.methods.auto.stages.messages import Messages
from fewnode.methods.auto.stages.self_training import N_STATE, SelfTrained
from fewnode.methods.auto.stages.supervised import Supervised

# Each member's weight where training starts.
MEMBERS = {
    "own": 0.9,
    "forest": 0.1,
    "one step": 0.0,
    "two steps": 0.05,
    "kinds of link": 0.1,
    "labels nearby": 0.1,
    "errors nearby": 0.1,
    "shared words": 0.15,
    "neighbours' words": 0.05,
}
N_MEASURES, N_CLASS_FEATURES, N_NODE_FEATURES, NODE_HIDDEN = 3, 9, 2, 12
N_SUMMARY = N_STATE + 2 * HIDDEN
# The members are compared on this many nodes of the pool.
COMPARED = 1_024


@dataclass(frozen=True, eq=False)
class Mix:
    """The members' `weights` (b, m), and each class's biases (b, 1 + NODE_HIDDEN, c, 1) of logit and MLP."""

    weights: Tensor
    by_class: Tensor


class PropagationStage(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gate = Gate(torch.zeros(len(MEMBERS)), N_MEASURES, N_STATE + HIDDEN)
        self.classes = perceptron(N_CLASS_FEATURES + N_SUMMARY, 1 + NODE_HIDDEN)
        self.node = nn.Linear(len(MEMBERS) + N_NODE_FEATURES + 1, NODE_HIDDEN, bias=False)
        self.out = near_zero(nn.Linear(NODE_HIDDEN, 1, bias=False))

    def weigh(self, batch: Batch, start: Supervised, trained: SelfTrained, messages: Messages) -> Mix:
        at_labels, in_pool = (
            _left_out_members(batch, start, messages),
            messages.members(batch.pool[..., :COMPARED]),
        )
        size = (mean_over_nodes(in_pool.square()).mean(2) + 1e-2).sqrt()
        agreement = mean_over_nodes((in_pool * in_pool[:, :1].softmax(2)).sum(2))
        measures = (
            torch.stack([batch.true_class_score(at_labels) / size, agreement / size], 2) * batch.margin_scale
        )
        context = torch.cat([trained.state, trained.embedding], 1)
        weights, embedding = self.gate(torch.cat([measures.asinh(), size.log()[..., None]], 2), context)

        summary = torch.cat([context, embedding], 1)
        classes = _class_features(batch, start, trained, messages, in_pool)
        by_class = self.classes(torch.cat([classes, summary[:, None].expand(-1, classes.shape[1], -1)], 2))
        return Mix(weights.new_tensor(list(MEMBERS.values())) + weights / 4, by_class.mT[..., None])

    def forward(self, members: Tensor, nodes: Tensor, mix: Mix) -> Tensor:
        """Logits (b, c, r) from the members' scores (b, m, c, r) and the nodes' features (b, k, r)."""
        size, _, n_classes, _ = members.shape
        logits = (mix.weights[:, None] @ members.flatten(2)).view_as(members[:, 0]) + mix.by_class[:, 0]
        nodes = nodes[:, :, None].expand(-1, -1, n_classes, -1)
        inputs = torch.cat([members / 2, 2 * logits.softmax(1)[:, None], nodes], 1).flatten(2)
        hidden = (self.node.weight.expand(size, -1, -1) @ inputs).unflatten(2, logits.shape[1:])
        hidden = hardtanh(hidden + mix.by_class[:, 1:]).flatten(2)
        return logits + (self.out.weight.expand(size, -1, -1) @ hidden).view_as(logits)


def _left_out_members(batch: Batch, start: Supervised, messages: Messages) -> Tensor:
    """(b, m, c, checked): the members' scores at the labels, as nearly without each own label as is cheap."""
    members = messages.members(batch.rows[:, batch.checked])
    fitted = centred(torch.stack([start.left_out, start.out_of_bag], 1)[..., batch.checked], 2)
    # These two are mostly the label's own echo.
    honest = members.new_tensor([name not in ("two steps", "labels nearby") for name in MEMBERS])
    return torch.cat([fitted, members[:, 2:]], 1) * honest[:, None, None]


def _class_features(
    batch: Batch, start: Supervised, trained: SelfTrained, messages: Messages, in_pool: Tensor
) -> Tensor:
    """(b, c, N_CLASS_FEATURES): hints at each class's share, and at how well it is known."""
    counts, names = batch.counts[..., 0], list(MEMBERS)
    voters = in_pool[:, [names.index(name) for name in ("own", "one step", "labels nearby")]]
    shares = (voters.softmax(2).sum(3) + 1).log().unbind(1)
    # The views are centred on the graph, so the larger a class, the nearer to 0 is its mean.
    length = (batch.totals.square().sum((2, 3)) / counts.square() + 1e-2).log()
    recall = (start.left_out.softmax(1) * batch.labels).sum(2) / (counts + 2)
    features = [
        *shares,
        trained.share_test.errors(shares[0].softmax(1)[..., None])[..., 0],
        counts.log(),
        length,
        recall,
        start.rule.bias[..., 0],
        messages.affinity.diagonal(0, 1, 2),
    ]
    return centred(torch.stack(features, 2))
