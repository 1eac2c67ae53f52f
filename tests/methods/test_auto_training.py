from importlib import import_module
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch

from fewnode.datasets import SUITE
from fewnode.methods.auto.network import Network, load_network


@pytest.fixture(autouse=True)
def _training_scripts(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "training")


def test_training_moves_every_weight(monkeypatch):
    train = import_module("train")
    monkeypatch.setattr(train, "GENERATED", dict.fromkeys(train.GENERATED, 1))
    monkeypatch.setattr("tasks.MISSING_CLASSES", 1)
    torch.manual_seed(0)
    network, rng = Network(), np.random.default_rng(0)
    before = {name: weight.clone() for name, weight in network.state_dict().items()}
    stream = train.tasks(list(train.examples([])), rng)

    train.train_classifier(network.classifier, stream, steps=4, rate=0.01)
    records = [train.record(network.classifier, *task) for task in islice(stream, 8)]
    train.train_calibrator(network.calibrator, records, rng, steps=4)

    for name, weight in network.named_parameters():
        assert weight.isfinite().all(), name
        assert weight.grad.any(), name
        assert not torch.equal(weight, before[name]), name


def test_each_graph_of_the_suite_has_weights_that_left_it_out():
    folds = import_module("folds").FOLDS
    assert sorted(name for left_out in folds.values() for name in left_out) == sorted(SUITE)
    networks = [load_network(path, torch.device("cpu")) for path in folds]
    assert len({float(network.classifier.supervise.stiffness.sum()) for network in networks}) == len(folds)
