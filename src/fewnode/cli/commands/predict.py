from pathlib import Path
from typing import Annotated

from typer import Argument

from fewnode.cli.console import notes
from fewnode.cli.graph_options import GraphOptions
from fewnode.cli.label_options import CandidateOptions, ClassOptions, LabelOptions
from fewnode.cli.method_options import SaveOptions
from fewnode.cli.on_cluster import RayAddress, note_running_alone
from fewnode.cli.options import Device
from fewnode.cli.results import ResultOptions


def predict(
    model: Annotated[Path, Argument(metavar="DIR", help="A model that `classify --save` made.")],
    source: GraphOptions,
    given: LabelOptions,
    declared: ClassOptions,
    scope: CandidateOptions,
    results: ResultOptions,
    keep: SaveOptions,
    device: Device = "auto",
    ray_address: RayAddress = None,
) -> None:
    """Classify a graph that has grown, with a saved model and its labels.

    Give the whole graph, old nodes and new, or none for the model's copy. --labels adds to its labels.

    Example: fewnode predict model edges.csv --nodes nodes.csv --out classes.csv
    """
    results.check([*source.paths, *given.paths, *declared.paths, scope.candidates], keep.save)

    from fewnode.storage import SavedModel

    saved = SavedModel.open(model, device)
    keep.check(saved.method)
    source = source.following(saved)
    if ray_address is not None:
        note_running_alone("a saved model holds the whole graph")
    graph = source.read()
    results.check_against(graph)
    nodes = scope.read(source, graph)
    fitted = saved.fitted(
        graph, given.read(source, graph), given.keep_spelling, candidates=nodes, **declared.read()
    )
    notes(fitted.prepared.graph.notes + fitted.prepared.inputs.features.notes)
    keep.write(fitted, source)
    results.write(fitted, graph, nodes)
