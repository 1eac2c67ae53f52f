from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import elu, leaky_relu
from torch_geometric.utils import softmax

from fewnode.methods.baselines.gnn.message_passing import Linked, MessagePassing, Patch
from fewnode.methods.settings import setting
from fewnode.nn.dropout import dropout
from fewnode.nn.inputs import Operand, glorot, zeros


@dataclass(frozen=True, kw_only=True)
class GAT(MessagePassing):
    """Attention over each node's neighbours (Veličković et al., ICLR 2018).

    h_i' = sum_j softmax_j(LeakyReLU(a . [W h_i, W h_j])) W h_j, with `heads` joined side by side and ELU
    between layers; the last layer has one head. The heads share the dropout of their input.
    """

    hidden: int = 8
    heads: int = 8
    dropout: float = setting(0.6, below=1)
    learning_rate: float = 0.005
    epochs: int = 1000
    patience: int = 100

    def network(self, encoding: Linked, n_classes: int) -> nn.Module:
        return _Attention(encoding.features.shape[1], n_classes, self)


class _Attention(nn.Module):
    def __init__(self, n_features: int, n_classes: int, method: GAT) -> None:
        super().__init__()
        shapes = [(method.heads, method.hidden)] * (method.layers - 1) + [(1, n_classes)]
        widths = [n_features, *(heads * width for heads, width in shapes)]
        self.rate, self.biases = method.dropout, nn.ParameterList(map(zeros, widths[1:]))
        self.weights = nn.ParameterList(glorot(*pair) for pair in pairwise(widths))
        # The halves of a, for the sender and for the receiver.
        self.attention = nn.ParameterList(torch.stack([glorot(*shape), glorot(*shape)]) for shape in shapes)

    def forward(self, patch: Patch) -> Tensor:
        signal: Operand = patch.features
        for layer, (senders, receivers) in enumerate(patch.edges):
            nodes = dropout(signal, self.rate, self.training) @ self.weights[layer]
            nodes = nodes.unflatten(1, self.attention[layer].shape[1:])
            sent, received = (nodes * self.attention[layer][:, None]).sum(3)
            logits = leaky_relu(sent.index_select(0, senders) + received.index_select(0, receivers), 0.2)
            weights = dropout(softmax(logits, receivers, num_nodes=len(nodes)), self.rate, self.training)
            output = patch.gather(layer, weights, nodes).flatten(1) + self.biases[layer]
            signal = elu(output)
        return output
