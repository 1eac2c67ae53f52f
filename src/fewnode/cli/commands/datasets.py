"""`fewnode datasets`."""

from typing import Annotated

from typer import Argument

from fewnode.cli.console import note, table


def datasets(
    names: Annotated[
        list[str] | None, Argument(metavar="[NAME]...", help="Download these if need be, and describe them.")
    ] = None,
) -> None:
    """List the public data sets, or fetch and describe some."""
    from fewnode.datasets import CATALOGUE, SUITE
    from fewnode.datasets.files import data_folder, is_present

    if names:
        table(["data set", "nodes", "edges", "features", "classes", "smallest", "largest"], map(_row, names))
        return
    header = ["data set", "nodes", "classes", "in suite", "on disk", "credit"]
    rows = (
        [
            name,
            f"{entry.nodes:,}",
            entry.classes,
            "yes" * (name in SUITE),
            "yes" * is_present(entry.path),
            entry.credit,
        ]
        for name, entry in CATALOGUE.items()
    )
    table(header, rows)
    note(f"Data folder: {data_folder()}")


def _row(name: str) -> list[str]:
    from fewnode.datasets import load_dataset

    dataset = load_dataset(name)
    graph, sizes = dataset.graph, [len(rows) for rows in dataset.members]
    width = 0 if graph.features is None else graph.features.shape[1]
    counts = (graph.n_nodes, graph.n_edges, width, len(sizes), min(sizes), max(sizes))
    return [dataset.name, *(f"{count:,}" for count in counts)]
