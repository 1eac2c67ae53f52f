"""What each method costs on one small graph."""

from collections.abc import Iterator

from fewnode.evaluation import Episodes
from fewnode.methods.registry import method_names
from fewnode.studies.lab import Lab
from fewnode.studies.page import Part, Table


def costs(lab: Lab) -> Iterator[Part]:
    yield (
        "CPU seconds to prepare, and to fit and answer one 2-way 5-shot episode of novel classes. "
        "The methods that learn from base classes stop early on the validation classes."
    )
    name = lab.dataset_names("cora")[0]
    results = lab.benchmark(name, method_names(), Episodes(shots=5, episodes=1, splits=1))
    rows = [
        [cell.name, *(cell.seconds(phase, cpu=True) for phase in ("prepare", "fit"))]
        for cell in results.cells
    ]
    yield Table(f"Seconds on {name}", ["method", "prepare", "fit"], rows)
