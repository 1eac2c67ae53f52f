from pathlib import Path
from typing import Annotated

from fewnode.cli.comparing import RayAddress
from fewnode.cli.console import notes
from fewnode.cli.method_options import BaseLabels, MethodOptions, SaveOptions
from fewnode.cli.options import LABELS, METHOD, CandidateOptions, GraphOptions, LabelOptions, option
from fewnode.cli.results import ResultOptions


def classify(
    source: GraphOptions,
    given: LabelOptions,
    scope: CandidateOptions,
    results: ResultOptions,
    keep: SaveOptions,
    choice: MethodOptions,
    base_labels: BaseLabels = None,
    validation: Annotated[
        Path | None, option(LABELS, "FILE", "More labels, to stop and select on; gil trains on them.")
    ] = None,
    model: Annotated[Path | None, option(METHOD, "DIR", "Start from a model of `fewnode prepare`.")] = None,
    ray_address: RayAddress = None,
) -> None:
    """Give every node a class and a confidence, from a few labels.

    Example: fewnode classify edges.csv --nodes nodes.csv --labels labels.csv --out classes.csv
    """
    given.require()
    results.check([*source.paths, *given.paths, scope.candidates, base_labels, validation], keep.save)

    from fewnode.api import task_shape
    from fewnode.labels.leaks import hide_labels
    from fewnode.ops.parallel import cluster

    saved = None if model is None else choice.open(model)
    method = choice.make() if saved is None else saved.method
    keep.check(method)
    source = source if saved is None else source.following(saved.read_with)
    graph = source.read()
    labels = given.read(source, graph)
    base, held = (given.read_files(path, source, graph) for path in (base_labels, validation))
    nodes = scope.read(source, graph)
    if len(set(labels.values())) < 2:
        # The run is about to be refused, and how the file was read may be the cause.
        notes(labels.notes)
    ways, shots = task_shape(graph, labels.labels)

    with cluster(ray_address):
        if saved is None:
            hidden = hide_labels(graph, labels, base, held)
            notes(hidden.notes)
            prepared = method.prepare(
                hidden, base_labels=base.labels, ways=ways, shots=shots, text_model=choice.text_model
            )
        else:
            prepared = saved.prepared(graph, [labels, base, held], base.labels)
            notes(prepared.graph.notes)
    notes(prepared.inputs.features.notes)
    fitted = prepared.fit(labels.labels, candidates=nodes, validation=held.labels)
    keep.write(fitted, source)
    results.write(fitted, graph, nodes)
