"""What VNT's studies share: the graphs, their episodes, and runs that pretrain each encoder once."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from fewnode.datasets import Dataset
from fewnode.evaluation import Episodes, Protocol, Results
from fewnode.evaluation.draws import Draw
from fewnode.methods.base import Method
from fewnode.methods.model import Fitted, Prepared
from fewnode.methods.vnt.backbone import shared_pretraining
from fewnode.studies.lab import Lab
from fewnode.studies.vnt.comparison import WAYS

T = TypeVar("T")

PRESETS = ("default", "paper")
STAND_INS = "coauthor_cs and uai stand in for the paper's CoraFull and ogbn-arxiv."


def graphs(lab: Lab, *usual: str) -> list[str]:
    return lab.dataset_names(*lab.size(usual, usual[:1]))


def episodes_on(dataset: str, shots: int, **options: Any) -> Episodes:
    """With the number of ways that the paper gives that graph, or the one that it stands in for."""
    return Episodes(ways=WAYS.get(dataset, 5), shots=shots, **options)


def novel_episodes(dataset: str, shots: int, **options: Any) -> Episodes:
    """On five class splits, with the labels of the paper's 48 source tasks."""
    return episodes_on(dataset, shots, **{"splits": 5, "source_tasks": 48, **options})


def run(
    lab: Lab, dataset: str | Dataset, methods: Mapping[str, Method], protocols: Sequence[Protocol]
) -> Results:
    with shared_pretraining():
        return lab.benchmark(dataset, methods, protocols, prepare_once=True)


def cached(lab: Lab, function: Callable[..., T], dataset: str, *arguments: Any) -> T | None:
    with shared_pretraining():
        return lab.cached(
            f"vnt{function.__name__}".replace("_", "-"), function, lab.dataset(dataset), *arguments
        )


def fit_draws(prepared: Prepared, dataset: Dataset, draws: Sequence[Draw]) -> list[Fitted]:
    return prepared.fit_many([draw.task(dataset, prepared.method.abilities) for draw in draws])
