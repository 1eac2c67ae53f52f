from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from fewnode.methods.baselines.classic.skip_gram import SkipGram
from fewnode.methods.baselines.probed import Probed
from fewnode.methods.contract import Abilities, Inputs


@dataclass(frozen=True, kw_only=True)
class DeepWalk(Probed):
    """Skip-gram on random walks, then logistic regression (Perozzi, Al-Rfou and Skiena, KDD 2014).

    Maximises log σ(z_u . c_v) for nodes within `window` steps on a walk, and log σ(-z_u . c_w) for random w:
    negative sampling with Adam, where the paper has a hierarchical softmax with SGD.
    That needs a wider window than the 5 of the authors' code. Features are ignored.
    """

    abilities = Abilities(uses_features=False)
    tiny_settings: ClassVar = {"walks": 2, "length": 20, "window": 3, "width": 16}

    width: int = 64
    walks: int = 10
    length: int = 40
    window: int = 15

    def encode(self, inputs: Inputs) -> Tensor:
        model = SkipGram(inputs.graph.undirected, self.width, self.window, self.seed, inputs.device)
        for paths in model.batches(self.walks, self.length):
            model.learn(paths)
        return model.embeddings()
