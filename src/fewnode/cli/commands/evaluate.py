"""`fewnode evaluate`."""

from pathlib import Path
from typing import Annotated

from fewnode.cli.comparing import (
    Cache,
    MethodSettings,
    Positive,
    RayAddress,
    Top,
    exit_on,
    make_methods,
    resuming,
)
from fewnode.cli.console import notes, table
from fewnode.cli.graph_options import GraphOptions
from fewnode.cli.label_options import LabelOptions, read_labelled
from fewnode.cli.options import METHOD, OUTPUT, Device, Seed, option


def evaluate(
    source: GraphOptions,
    given: LabelOptions,
    methods: Annotated[
        str, option(METHOD, "NAME,...", "The one that you prefer first (default: auto,vnt,gil).")
    ] = "auto,vnt,gil",
    folds: Annotated[int, option(METHOD, "N", "Folds of the cross-validation (5).")] = 5,
    positive: Positive = None,
    top: Top = None,
    settings: MethodSettings = None,
    seed: Seed = 0,
    device: Device = "auto",
    out: Annotated[
        Path | None, option(OUTPUT, "FILE", "Results as .json or .csv. An interrupted run then resumes.")
    ] = None,
    cache: Cache = None,
    ray_address: RayAddress = None,
) -> None:
    """Find which method suits your graph, by cross-validation on your labels."""
    given.require()
    from fewnode.evaluation import comparison
    from fewnode.evaluation.records import check_destination
    from fewnode.io.write import check_outputs

    check_destination(out)
    check_outputs([out], source.paths + given.paths)
    named = make_methods(methods, settings, seed=seed, device=device)
    graph, labels = read_labelled(source, given)
    with resuming(cache, out) as folder:
        found = comparison.evaluate(
            graph,
            labels,
            named,
            folds=folds,
            seed=seed,
            positive=positive,
            top=top,
            cache=folder,
            ray_address=ray_address,
        )
        for header, rows in found.tables():
            table(header, rows)
            print()
        print(found.verdict)
        if out is not None:
            found.save(out)
    notes(found.notes)
    exit_on(found.results.failures)
