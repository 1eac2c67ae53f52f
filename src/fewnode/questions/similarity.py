"""How like some examples each node is, in the views where the examples agree."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from fewnode.methods.model import Prepared
from fewnode.questions.views import ScaledViews, blocks_of, standardised

# A view's log weight is its separation, times this, times the root of the number of examples less one.
SHARPNESS = 3.0
_SMALLEST = 1e-6


def similarity(
    prepared: Prepared, like: np.ndarray, rows: np.ndarray, sample: np.ndarray
) -> tuple[np.ndarray, float]:
    """The standardised cosine to the examples' mean at `rows`, and the best view's lead.

    That is the log of how much more weight the best view has than the method's own embedding would.
    """
    views = ScaledViews.of(prepared, sample)
    if views is None:
        return np.zeros(len(rows), dtype=np.float32), 0

    examples, sharpness = views.at(like), SHARPNESS * (len(like) - 1) ** 0.5
    separation, spread = _separation(examples, views.at(sample))
    weights = examples.mean(0) * ((sharpness * separation).softmax(0) / spread)[:, None]
    tested = views.times(rows, weights[None])[:, 0].cpu().numpy()

    # One example cannot test a view, so the method's own embedding counts as much as one.
    own = _embedded(prepared, like)
    plain = torch.cat([_embedded(prepared, block) @ own.mean(0) for block in blocks_of(rows)]).numpy()
    lead = float(separation.max()) - float(_separation(own[:, None], _embedded(prepared, sample)[:, None])[0])
    return standardised((len(like) - 1) * standardised(tested) + standardised(plain)), sharpness * max(
        lead, 0
    )


def contrast(prepared: Prepared, like: np.ndarray, unlike: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """At `rows`, the mean cosine to the examples less that to the counter-examples."""
    direction = _embedded(prepared, like).mean(0) - _embedded(prepared, unlike).mean(0)
    return torch.cat([_embedded(prepared, block) @ direction for block in blocks_of(rows)]).numpy()


def _embedded(prepared: Prepared, rows: np.ndarray) -> Tensor:
    return normalize(torch.from_numpy(prepared.embed_rows(rows)))


def _separation(examples: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
    """For each view of (nodes, v, w): how far left-out examples score above the others, and their spread."""
    left_out = ((examples.sum(0) - examples) * examples).sum(2) / max(len(examples) - 1, 1)
    background = (others * examples.mean(0)).sum(2)
    spread = background.std(0, correction=0) + _SMALLEST
    separation = (left_out.mean(0) - background.mean(0)) / spread.hypot(left_out.std(0, correction=0))
    # An example that outscores every other node leads to none, as where a column only marks the examples.
    return separation * (left_out <= background.amax(0)).float().mean(0), spread
