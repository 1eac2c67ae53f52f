from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from fewnode.datasets import Split
from fewnode.datasets.generated import generate_graph
from fewnode.methods.base import Method
from fewnode.methods.contract import Abilities


@pytest.fixture(scope="session")
def toy():
    """Seven classes of 30 nodes, named A to G, with a public split and a class split."""
    dataset = generate_graph(210, 900, 8, 7, signal=0.7)
    parts = zip(*(np.split(rows, [3, 8, 15])[:3] for rows in dataset.members), strict=True)
    split = Split(*map(np.concatenate, parts))
    return replace(dataset, name="toy", class_names=tuple("ABCDEFG"), split=split, class_split=(3, 2, 2))


@pytest.fixture
def spy():
    """Makes a nearest-mean method, as a user would write one, that logs all it is shown.

    `trouble` is called with the number of each fit, and may raise.
    """

    def make(trouble=lambda count: None, **declared):
        log = SimpleNamespace(inputs=[], tasks=[], prepare_seeds=[], fit_seeds=[])

        @dataclass(frozen=True, kw_only=True)
        class NearestMean(Method):
            abilities = Abilities(**declared)
            sharpness: float = 1.0

            def encode(self, inputs):
                log.inputs.append(inputs)
                log.prepare_seeds.append(self.seed)
                return torch.tensor(inputs.features.matrix)

            def adapt(self, points, task):
                trouble(len(log.tasks))
                log.tasks.append(task)
                log.fit_seeds.append(self.seed)
                rows, targets = task.labels.rows, task.labels.targets
                return torch.stack([points[rows[targets == c]].mean(0) for c in range(task.labels.n_classes)])

            def score(self, points, means, rows):
                return (-self.sharpness * torch.cdist(points[rows], means)).softmax(1)

        return NearestMean(), log

    return make
