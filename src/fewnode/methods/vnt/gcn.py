"""The two-layer GCN that the paper's ablation puts in the transformer's place."""

from torch import Tensor, nn

from fewnode.methods.vnt.nodes import Nodes
from fewnode.methods.vnt.settings import Pretraining
from fewnode.methods.vnt.transformer import Reader
from fewnode.nn.field import Field
from fewnode.nn.inputs import glorot


class GCNEncoder(nn.Module):
    """Â relu(Â X W1) W2, on the attributes alone. It has no use for prompts."""

    def __init__(self, settings: Pretraining, nodes: Nodes):
        super().__init__()
        width = settings.width
        self.first, self.second = glorot(nodes.attributes.shape[1], width), glorot(width, width)

    def footprint(self, nodes: Nodes, n_rows: int, n_virtual: int) -> int:
        return n_rows * len(self.second) * (1 + nodes.adjacency.nnz // len(nodes.inputs))

    def reader(self, nodes: Nodes, rows: Tensor) -> Reader:
        operators = [nodes.operator, nodes.operator[rows.flatten().cpu().numpy()]]
        field = Field.of(operators, nodes.attributes, rows.device)

        def read(prompts: Tensor) -> Tensor:
            embeddings = (field.hops[1] @ field.first_layer(self.first).relu()) @ self.second
            return embeddings.view(len(rows), 1, rows.shape[1], -1).expand(-1, prompts.shape[1], -1, -1)

        return read
