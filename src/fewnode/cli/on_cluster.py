"""`--ray-address` for the commands that take one graph: the job is divided where it can be."""

from typing import Annotated, Any

from fewnode.cli.console import note
from fewnode.cli.graph_options import GraphOptions
from fewnode.cli.label_options import CandidateOptions, ClassOptions, LabelOptions
from fewnode.cli.method_options import MethodOptions
from fewnode.cli.options import METHOD, option
from fewnode.cli.results import ResultOptions, print_summary

RayAddress = Annotated[
    str | None, option(METHOD, "ADDRESS", "Let classify divide the nodes among a Ray cluster's workers.")
]


def classified_on_cluster(
    address: str,
    source: GraphOptions,
    given: LabelOptions,
    declared: ClassOptions,
    scope: CandidateOptions,
    results: ResultOptions,
    choice: MethodOptions,
    undivided: dict[str, Any],
) -> bool:
    """False, after a line on why, if the job needs the whole graph. So do all of the `undivided` options."""
    from fewnode.ops.parallel import check_answers
    from fewnode.partition.classify import classify_on_cluster
    from fewnode.partition.errors import NeedsWholeGraph

    check_answers(address)
    undivided |= {name: getattr(results, name) for name in ("report", "explain", "rank", "kind")}
    undivided |= {"where": scope.where, "text_model": choice.text_model}
    try:
        if used := [name for name, value in undivided.items() if value]:
            raise NeedsWholeGraph(f"`{used[0]}=` needs the whole graph")
        if results.out is None:
            raise NeedsWholeGraph("the workers need a file to write to (`out=`)")
        summary = classify_on_cluster(
            source.graph,
            source.nodes,
            source.features,
            out=results.out,
            ray_address=address,
            candidates=scope.candidates,
            method=choice.make(),
            other=results.other,
            min_confidence=results.min_confidence,
            precision=results.precision,
            probabilities=results.probabilities,
            with_columns=results.with_column or (),
            **vars(given),
            **declared.read(),
            **source.reading,
        )
    except NeedsWholeGraph as error:
        note_running_alone(error.args[0])
        return False
    print_summary(summary)
    note(f"Wrote {results.out}.")
    return True


def note_running_alone(reason: str) -> None:
    note(f"Running on this machine alone, as {reason}.", "yellow")
