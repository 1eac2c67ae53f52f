"""Clusterings of the nodes, coarse and fine, made before any label is seen."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from fewnode.methods.auto.views.catalogue import NAMES
from fewnode.ops.cluster import soft_k_means

# How many clusters each clustering of a view has. The views err apart, and so do the sizes.
SIZES = {"kernel": (4, 8, 16, 32), "diffused_denoised": (3, 6, 12, 24), "denoised_features": (5, 10, 20)}
CLUSTERINGS = [(view, size) for view, sizes in SIZES.items() for size in sizes]
CLUSTERED, STEPS = 2_048, 6
# From cosines to memberships: while the centres are found, and then.
FITTING_SHARPNESS, SHARPNESS = 20, 10


@dataclass(frozen=True, eq=False)
class Clusters:
    """`centres` (k, w) holds the clusters of all CLUSTERINGS, one after another."""

    centres: Tensor

    @classmethod
    def fit(cls, sample: Tensor) -> "Clusters":
        """`sample` (n, v, w) is in random order."""
        centres = []
        for view, size in CLUSTERINGS:
            points = sample[:, NAMES.index(view)].contiguous()
            start = points[torch.arange(size, 2 * size, device=points.device) % len(points)]
            centres.append(soft_k_means(points, start, sharpness=FITTING_SHARPNESS, steps=STEPS))
        return cls(torch.cat(centres))

    @cached_property
    def clustering(self) -> Tensor:
        """One-hot (k, clusterings): the clustering that each cluster is part of."""
        sizes = torch.tensor([size for _, size in CLUSTERINGS])
        return one_hot(torch.repeat_interleave(sizes)).to(self.centres)

    def cosines(self, points: Tensor) -> Tensor:
        """(..., k, r), of unit rows (..., r, v, w)."""
        by_view = zip(SIZES, self.centres.split([sum(sizes) for sizes in SIZES.values()]), strict=True)
        return torch.cat([own @ points[..., NAMES.index(view), :].mT for view, own in by_view], -2)

    def memberships(self, cosines: Tensor) -> Tensor:
        """(..., k, r): a softmax within each clustering."""
        odds = (SHARPNESS * cosines).exp_()
        for own in odds.split([size for _, size in CLUSTERINGS], -2):
            own /= own.sum(-2, keepdim=True)
        return odds
