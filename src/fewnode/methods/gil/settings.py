"""GIL's settings, each with its value in the two presets."""

from dataclasses import dataclass

from fewnode.methods.settings import Checked, setting


@dataclass(frozen=True, kw_only=True)
class Settings(Checked):
    """A setting that is not given takes the preset's value. A cap of 0 is no cap."""

    preset: str = setting("default", among=("default", "paper"))

    # The paper's three modules: f_e, f_P and f_r.
    representation: bool = True
    reachability: bool = True
    relation: bool = True

    # Features are reduced to `rank` columns (0 keeps them as given), then diffused for `diffusion` steps.
    rank: int = setting(256, paper=0)
    diffusion: int = setting(10, paper=0)
    # The length of the rows of features that are kept as given.
    row_length: float = setting(1.0, paper=4.0)
    # Layer l has width x 2^(l-1) channels and sums `order` Chebyshev polynomials, T_0 first.
    layers: int = setting(1, paper=2, among=(1, 2, 3))
    width: int = setting(64, paper=128, low=1)
    order: int = setting(2, low=1)
    pooling: str = setting("mean", among=("mean", "max"))
    # Mean pooling keeps this share for the node itself, and averages the rest.
    own_share: float = setting(0.75, paper=0.0, below=1)
    # Start the classifier and the polynomials after T_0 at zero, so that they add no noise.
    quiet_start: bool = setting(True, paper=False)
    dropout: float = setting(0.5, below=1)
    # Drop features too, and not only each layer's output.
    input_dropout: bool = setting(False, paper=True)

    # Caps on dp, on the references (shared out among the classes, each keeping at least one),
    # on the labelled queries, and on the neighbours that a node has in training.
    max_path_steps: int = setting(4, paper=0)
    max_references: int = setting(512, paper=0)
    max_queries: int = setting(4096, paper=0)
    max_neighbours: int = setting(10, paper=0)

    # Add the walks from the query to the reference.
    symmetric: bool = False
    # Let the relation compare the query with its references, and see how well they reach it.
    compare: bool = setting(True, paper=False)
    loss: str = setting("cross-entropy", among=("cross-entropy", "squared"))

    optimiser: str = setting("adam", paper="sgd", among=("adam", "sgd"))
    batch_size: int = setting(160, paper=100, low=1)
    weight_decay: float = setting(5e-3, paper=1.5e-2)
    pretrain_steps: int = setting(30, paper=200)
    pretrain_rate: float = setting(0.01, paper=0.05)
    meta_steps: int = setting(60, paper=1200)
    inner_steps: int = setting(1)
    alpha: float = setting(0.01, paper=0.001)
    beta: float = setting(0.015, paper=0.001)
    # Let β fall in a line to zero.
    anneal: bool = setting(True, paper=False)
    second_order: bool = False
    # Treat validation labels as more labels: references too, and on both sides of the meta-step.
    merge_validation: bool = setting(True, paper=False)
    # Unlabelled candidates whose confident predictions serve as further queries.
    pseudo_queries: int = setting(1024, paper=0)

    @property
    def depth(self) -> tuple[int, int]:
        """The layers and the polynomials in use."""
        return (self.layers, self.order) if self.representation else (0, 1)
