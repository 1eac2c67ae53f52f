from dataclasses import dataclass

from torch import Tensor, nn

from fewnode.methods.baselines.contrastive.losses import nce, sample_nodes
from fewnode.methods.baselines.contrastive.pretraining import Contrastive, Convolutions, Objective
from fewnode.methods.baselines.contrastive.views import drop_view
from fewnode.methods.contract import Inputs


@dataclass(frozen=True, kw_only=True)
class GRACE(Contrastive):
    """Tell each node from all others across two views (Zhu et al., ICML 2020 workshop).

    The loss is NCE(g(Z1), g(Z2), τ), where Z is a two-layer GCN on a view that drops edges and feature
    columns, and g is a two-layer projector. Each step's loss takes `sample` nodes, not all pairs.
    Rows of X have unit length, not unit sum, with which training takes far longer to start.
    """

    seconds_on_cora = 90

    width: int = 256
    steps: int = 200
    weight_decay: float = 1e-5
    temperature: float = 0.5
    drop_edges: tuple[float, float] = (0.2, 0.4)
    drop_columns: tuple[float, float] = (0.3, 0.4)
    sample: int = 2048

    def objective(self, inputs: Inputs) -> Objective:
        return TwoViews(inputs, self)


class TwoViews(Objective):
    def __init__(self, inputs: Inputs, method: GRACE) -> None:
        super().__init__(inputs, norm=2)
        self.method = method
        self.encoder = Convolutions([self.n_features, 2 * method.width, method.width])
        self.projector = projector(method.width)

    def loss(self) -> Tensor:
        rows = sample_nodes(self.n_nodes, self.method.sample, self.device)
        rates = zip(self.method.drop_edges, self.method.drop_columns, strict=True)
        views = (drop_view(self.adjacency, self.features, *pair, self.device) for pair in rates)
        return self.contrast(*(self.encoder(view).index_select(0, rows) for view in views))

    def contrast(self, first: Tensor, second: Tensor) -> Tensor:
        return nce(self.projector(first), self.projector(second), self.method.temperature)

    def embeddings(self) -> Tensor:
        return self.encoder(self.clean)


def projector(width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, width), nn.ELU(), nn.Linear(width, width))
