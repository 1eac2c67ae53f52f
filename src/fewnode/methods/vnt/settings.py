"""VNT's settings, each with its value in the two presets."""

from dataclasses import dataclass, fields

from fewnode.core.errors import InputError
from fewnode.methods.settings import Checked, setting


@dataclass(frozen=True, kw_only=True)
class Pretraining(Checked):
    """The settings that decide the pretrained encoder. docs/vnt.md describes each."""

    preset: str = setting("default", among=("default", "paper"))

    encoder: str = setting("transformer", among=("transformer", "gcn"))
    attributes: str = setting("components", paper="raw", among=("components", "raw"))
    position: str = setting("diffusion", paper="graph-bert", among=("diffusion", "graph-bert", "none"))
    width: int = setting(128, paper=64, low=1)
    depth: int = setting(1, paper=3, low=1)
    heads: int = setting(4, low=1)
    attention: str = setting("subgraph", among=("subgraph", "graph"))
    neighbours: int = setting(7)
    pretext: str = setting("prompted", paper="links", among=("prompted", "positions", "links"))
    pretrain_steps: int = setting(500, paper=300)
    pretrain_rate: float = setting(0.01, paper=0.0015)
    batch_size: int = setting(48, paper=128, low=1)

    @property
    def pretraining(self) -> tuple:
        return tuple(getattr(self, each.name) for each in fields(Pretraining))


@dataclass(frozen=True, kw_only=True)
class Settings(Pretraining):
    frozen: bool = True
    alpha: float = setting(1.0)
    prompts_per_class: int = setting(5, paper=0)
    start: str = setting("prototype", paper="random", among=("prototype", "random"))
    ensemble: int = setting(1, low=1)
    noise: float = setting(0.3)
    objective: str = setting("leave-one-out", paper="support", among=("leave-one-out", "support"))
    tune_steps: int = setting(10, paper=20)
    tune_rate: float = setting(0.05, paper=0.015)
    refine_centres: bool = setting(True, paper=False)
    classifier: str = setting("logistic", among=("logistic", "svm", "mlp"))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % self.heads:
            raise InputError(f"The width ({self.width}) must be a multiple of the heads ({self.heads}).")
        if self.pretext != "links" and (self.attributes, self.position) != ("components", "diffusion"):
            raise InputError(
                f"The pretext {self.pretext!r} recovers the views of attributes=components and "
                "position=diffusion. Keep those, or set pretext=links."
            )
        if self.encoder == "gcn" and self.alpha:
            raise InputError("A GCN has no attention through which to see virtual nodes. Set alpha=0.")
