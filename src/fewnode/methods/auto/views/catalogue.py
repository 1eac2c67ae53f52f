"""The views. To add one, write a function like these and train the gates again.

X (n, d) are the reduced features, P is the random walk and PPR personalised PageRank. Each view is the
leading principal components of what its docstring says. They are built in order, and may read earlier ones.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from fewnode.core import shards
from fewnode.methods.auto.views.maps import kernel_map, with_fourier_features
from fewnode.methods.auto.views.signals import Signals
from fewnode.methods.auto.views.store import Rows, Slot
from fewnode.ops.sparse import product_rows, random_walk

# The diffused view's components are weighted by their variance to this power.
DIFFUSED_POWER = 0.15
# Added to the variances of X, which sum to 1, before whitening by them.
WHITENING_FLOOR = 5e-4
# The weight of the structure view beside the diffused one, in the kernel.
KERNEL_STRUCTURE = 0.6

Builder = Callable[[Slot, Signals], None]


@dataclass(frozen=True)
class View:
    """`kind` is what the view is said to rely on. It takes up `span` times the usual width."""

    build: Builder
    kind: str
    span: int


VIEWS: dict[str, View] = {}


def view(kind: str, span: int = 1) -> Callable[[Builder], View]:
    return lambda build: VIEWS.setdefault(build.__name__, View(build, kind, span))


@view("structure")
def structure(out: Slot, signals: Signals) -> None:
    """PPR of the regularised adjacency's leading eigenvectors."""
    out.write_components(signals.diffuse(signals.take("spectral"), restart=0.03, steps=6).__getitem__)


@view("columns")
def columns(out: Slot, signals: Signals) -> None:
    """Degrees, and a table's numbers and categories at equal weight."""
    table = torch.cat([signals.take("degrees"), signals.take("columns")], 1)
    out.write_components(lambda rows: with_fourier_features(table[rows]))


@view("features", span=2)
def features(out: Slot, signals: Signals) -> None:
    """X, which is in principal components already."""
    out.write(lambda rows: signals.features[rows, : out.values.shape[1]], normalize)


@view("features")
def denoised_features(out: Slot, signals: Signals) -> None:
    """X, averaged over its nearest neighbours."""
    out.write_denoised("features")


@view("near")
def one_step(out: Slot, signals: Signals) -> None:
    """P X, out and in apart if directed. Without the node itself, it serves where linked nodes differ too."""
    links, walks = signals.graph.links, [signals.walk]
    if signals.graph.directed:
        walks = [random_walk(way, signals.device, signals.dtype) for way in (links, shards.transposed(links))]
    means = [product_rows(way, signals.features) for way in walks]
    out.write_components(lambda rows: torch.cat([mean(rows) for mean in means], 1))


@view("near")
def two_steps(out: Slot, signals: Signals) -> None:
    """P P X."""
    out.write_components(product_rows(signals.take("walk"), out.store.copy("one_step")))


@view("far")
def diffused(out: Slot, signals: Signals) -> None:
    """PPR X, which takes the place of X."""
    signals.diffuse(signals.features, restart=0.1 / signals.reach, steps=7)
    out.write_components(signals.features.__getitem__, DIFFUSED_POWER)


@view("far")
def diffused_whitened(out: Slot, signals: Signals) -> None:
    """PPR of whitened X: the directions on which linked nodes agree most, however little they vary."""
    diffused, whitening = signals.take("features"), (signals.variances + WHITENING_FLOOR).rsqrt()
    out.write_components(lambda rows: diffused[rows].float() * whitening, DIFFUSED_POWER)


@view("far")
def diffused_twice(out: Slot, signals: Signals) -> None:
    """PPR of the diffused view."""
    out.write_components(signals.diffuse(out.store.to_diffuse("diffused"), restart=0.1, steps=4).__getitem__)


@view("far")
def diffused_denoised(out: Slot, signals: Signals) -> None:
    """PPR of the sum of X and its denoised view."""
    both = out.store.to_diffuse("denoised_features").add_(out.store.to_diffuse("features"))
    out.write_components(signals.diffuse(both, restart=0.1, steps=4).__getitem__)


@view("far")
def kernel(out: Slot, signals: Signals) -> None:
    """Kernel features of the diffused and structure views, for a class that has several parts."""

    def both(rows: Rows) -> Tensor:
        parts = [out.store.read("diffused", rows), KERNEL_STRUCTURE * out.store.read("structure", rows)]
        return normalize(torch.cat(parts, 1))

    out.write(both, kernel_map(out.store.sampled(both), out.store.width))


# The name and kind of each place along the views' dimension.
NAMES = [name for name, each in VIEWS.items() for _ in range(each.span)]
KINDS = [VIEWS[name].kind for name in NAMES]
# The places that, side by side, stand for a node where there is no label to choose by.
EMBEDDED = [NAMES.index(name) for name in ("diffused", "diffused_twice", "diffused_denoised")]
