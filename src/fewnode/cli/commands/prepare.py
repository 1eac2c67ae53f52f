from typing import Annotated

from fewnode.cli.console import note
from fewnode.cli.graph_options import GraphOptions
from fewnode.cli.label_options import LabelOptions, caution_without_labels
from fewnode.cli.method_options import BaseLabels, MethodOptions, SaveOptions
from fewnode.cli.on_cluster import RayAddress, note_running_alone
from fewnode.cli.options import LABELS, METHOD, option
from fewnode.core.errors import InputError


def prepare(
    source: GraphOptions,
    given: LabelOptions,
    keep: SaveOptions,
    choice: MethodOptions,
    base_labels: BaseLabels = None,
    base_validation: Annotated[
        str | None, option(LABELS, "FILE", "Labels of yet other classes, to stop and select on.")
    ] = None,
    ways: Annotated[int | None, option(METHOD, "N", "Classes in the tasks to come.", min=2)] = None,
    shots: Annotated[int | None, option(METHOD, "K", "Labels a class in those tasks.", min=1)] = None,
    ray_address: RayAddress = None,
) -> None:
    """Do a method's slow work once, for the --model of classify, find, label and suggest to reuse.

    Nothing is learned from --labels or --label-column here: they only keep their column out of the features.

    Example: fewnode prepare edges.csv --nodes nodes.csv --method vnt --save encoder
    """
    if keep.save is None:
        raise InputError("Say where to keep the model, as --save DIR.")

    from fewnode import api

    method = choice.make()
    keep.check(method, has_labels=False)
    if ray_address is not None:
        note_running_alone("a prepared model holds the whole graph")
    graph = source.read()
    base, held = (given.read_files(path, source, graph) for path in (base_labels, base_validation))
    labels = given.read(source, graph)
    prepared = api.prepare(
        graph,
        labels,
        method=method,
        base_labels=base,
        base_validation=held,
        ways=ways,
        shots=shots,
        text_model=choice.text_model,
    )
    caution_without_labels(prepared.graph, labels.labels or base.labels)
    keep.write(prepared, source)
    note(f"Next: fewnode classify {'GRAPH ' * keep.without_graph}--model {keep.save} --labels FILE")
