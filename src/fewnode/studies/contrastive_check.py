"""A check on the contrastive baselines: their linear probes on the public splits, beside reported figures."""

from collections.abc import Iterator

from fewnode.evaluation import PublicSplit
from fewnode.studies.lab import Lab
from fewnode.studies.page import Beside, Part, Table
from fewnode.studies.vnt.common import graphs

DATASETS = ("cora", "citeseer")
# Second hand: from DGL's and GammaGL's examples, and for SUGRL from a later paper's run of it.
REPORTED: dict[str, tuple[float, ...]] = {
    "mvgrl": (86.8, 73.3),
    "graphcl": (),
    "grace": (81.9, 71.2),
    "bgrl": (),
    "merit": (83.1, 74.0),
    "sugrl": (83.5, 73.2),
    "star": (),
}


def public_split(lab: Lab) -> Iterator[Part]:
    names = graphs(lab, *DATASETS)
    protocol = PublicSplit(repeats=1)
    results = lab.benchmark(names, list(REPORTED), protocol)
    yield (
        "Accuracy in percent on the public test nodes, from one seed. Each method has one set of defaults "
        "and reads no validation label, where the reported figures come from settings tuned to each graph."
    )
    rows = []
    for method, figures in REPORTED.items():
        reported = dict(zip(DATASETS, figures, strict=False))
        cells = {name: results.cell(method, name, protocol) for name in names}
        rows.append([method, *(Beside(cell, reported.get(name)) for name, cell in cells.items())])
    yield Table("Linear probes", ["method", *names], rows)
