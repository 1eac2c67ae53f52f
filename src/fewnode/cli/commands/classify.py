from typing import Annotated

from fewnode.cli.graph_options import GraphOptions
from fewnode.cli.label_options import CandidateOptions, ClassOptions, LabelOptions
from fewnode.cli.method_options import BaseLabels, MethodOptions, Model, SaveOptions
from fewnode.cli.on_cluster import RayAddress, classified_on_cluster
from fewnode.cli.options import LABELS, option
from fewnode.cli.results import ResultOptions


def classify(
    source: GraphOptions,
    given: LabelOptions,
    declared: ClassOptions,
    scope: CandidateOptions,
    results: ResultOptions,
    keep: SaveOptions,
    choice: MethodOptions,
    base_labels: BaseLabels = None,
    validation: Annotated[
        str | None, option(LABELS, "FILE", "More labels, to stop and select on; gil trains on them.")
    ] = None,
    model: Model = None,
    ray_address: RayAddress = None,
) -> None:
    """Give every node a class and a confidence, from a few labels.

    Example: fewnode classify edges.csv --nodes nodes.csv --labels labels.csv --out classes.csv
    """
    if declared.classes is None:
        given.require()
    results.check(
        [*source.paths, *given.paths, *declared.paths, scope.candidates, base_labels, validation], keep.save
    )
    if ray_address is not None:
        undivided = {"model": model, "base_labels": base_labels, "validation": validation, "save": keep.save}
        if classified_on_cluster(ray_address, source, given, declared, scope, results, choice, undivided):
            return

    from fewnode.api import fit

    saved = choice.open(model)
    method = choice.make() if saved is None else saved.method
    keep.check(method)
    source = source.following(saved)
    graph = source.read()
    asked = declared.read()
    labels = given.read(source, graph, asked["classes"])
    graph = graph.named_like(labels)
    results.check_against(graph)
    nodes = scope.read(source, graph)
    fitted = fit(
        graph,
        labels,
        method=saved or method,
        candidates=nodes,
        base_labels=given.read_files(base_labels, source, graph),
        validation=given.read_files(validation, source, graph),
        text_model=choice.text_model,
        keep_spelling=given.keep_spelling,
        **asked,
    )
    keep.write(fitted, source)
    results.write(fitted, graph, nodes)
