from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor, nn

from fewnode.methods.baselines.contrastive.bootstrap import follow, frozen_copy, head
from fewnode.methods.baselines.contrastive.losses import nce, one_way_nce, sample_nodes
from fewnode.methods.baselines.contrastive.pretraining import Contrastive, Convolutions, Objective
from fewnode.methods.baselines.contrastive.views import Diffusion, View, add_edges, drop_edges, mask_columns
from fewnode.methods.contract import Inputs
from fewnode.ops.sparse import gcn_operator


@dataclass(frozen=True, kw_only=True)
class MERIT(Contrastive):
    """Contrast across views, and across an online and a moving-average network (Jin et al., IJCAI 2021).

    One view rewires edges, the other is personalised PageRank; both zero some feature columns. With U the
    online network's predictions and T the target's projections, the loss is β NCE(U1, U2, 1) + (1 - β) C,
    where C is the mean of -log[e(U1_i, T2_i) / sum_j e(U1_i, T2_j)] over i and both directions.
    The embedding is GCN(X, Â) + GCN(X, P). PageRank is iterated, not inverted; a step convolves the whole
    graph and scores `sample` random nodes, where the authors cut a window of consecutive ones.
    The defaults are the authors' for CiteSeer, but for `hidden`, `sample`, `steps` and `learning_rate`.
    Theirs (4096, 2000, 2000, 0.0003) take over two hours on one core.
    """

    seconds_on_cora = 34
    tiny_settings: ClassVar = {**Contrastive.tiny_settings, "hidden": 32}

    width: int = 512
    hidden: int = 512
    steps: int = 100
    learning_rate: float = 1e-3
    balance: float = 0.6
    momentum: float = 0.8
    rewire: float = 0.4
    drop_columns: float = 0.4
    restart: float = 0.05
    diffusion_steps: int = 20
    sample: int = 512

    def objective(self, inputs: Inputs) -> Objective:
        return _Siamese(inputs, self)


class _Branch(nn.Module):
    def __init__(self, n_features: int, width: int, hidden: int) -> None:
        super().__init__()
        self.encoder = Convolutions([n_features, width])
        self.projector = head(width, hidden, batch_norm=True)

    def forward(self, view: View, rows: Tensor) -> Tensor:
        return self.projector(self.encoder(view).index_select(0, rows))


class _Siamese(Objective):
    def __init__(self, inputs: Inputs, method: MERIT) -> None:
        super().__init__(inputs)
        self.method = method
        self.diffusion = Diffusion(self.operator, method.restart, method.diffusion_steps)
        self.online = _Branch(self.n_features, method.width, method.hidden)
        self.target = frozen_copy(self.online)
        self.predictor = head(method.width, method.hidden, batch_norm=True)

    def loss(self) -> Tensor:
        method, share = self.method, self.method.rewire / 2
        rewired = add_edges(drop_edges(self.adjacency, share), int(share * self.adjacency.nnz / 2))
        operators = (gcn_operator(rewired, self.device), self.diffusion)
        views = [mask_columns(each, self.features, method.drop_columns, self.device) for each in operators]
        rows = sample_nodes(self.n_nodes, method.sample, self.device)
        t1, t2 = (self.target(view, rows) for view in views)
        u1, u2 = (self.predictor(self.online(view, rows)) for view in views)
        across_networks = (one_way_nce(u1, t2) + one_way_nce(u2, t1)) / 2
        return method.balance * nce(u1, u2, 1.0) + (1 - method.balance) * across_networks

    def after_step(self, progress: float) -> None:
        follow(self.target, self.online, self.method.momentum)

    def embeddings(self) -> Tensor:
        return self.online.encoder(self.clean) + self.online.encoder(View(self.diffusion, self.features))
