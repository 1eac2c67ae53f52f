"""What every report has: a sample of the nodes, their map, and one HTML file that needs no other."""

import re
from collections.abc import Callable
from os import PathLike
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

import fewnode
from fewnode.active.describe import Describer
from fewnode.core.prediction import Status
from fewnode.core.progress import spelling
from fewnode.io.write import atomic
from fewnode.methods.model import Prepared
from fewnode.report.layout import MOST_ON_MAP, Layout
from fewnode.report.nodes import describe_nodes
from fewnode.report.outcome import ABSENT, Outcome

MOST_IN_TABLE = 25_000
# Neighbours that the table lacks, such as nodes of another kind, and that can still be opened.
MOST_BESIDE_TABLE = 10_000
_FOLDERS = re.compile(
    # Before the file's name that a note starts with, and in any absolute path.
    r"^(?:\w:)?[^:]*[/\\](?=[^/\\:]*\.\w[^/\\:]*: )|(?<![^\s'\"(])(?:\w:|~)?[/\\](?:[^\s/\\]+[/\\])+"
)


class Frame:
    """The nodes of one report, as sorted `rows`.

    The map is drawn from `among` by what `embed` gives for some rows. Where the map and the table are
    samples, both hold the rows of `shortlists`, and the table also those of `notable`.
    """

    def __init__(
        self,
        prepared: Prepared,
        outcome: Outcome,
        among: np.ndarray,
        embed: Callable[[np.ndarray], np.ndarray],
        shortlists: dict[str, np.ndarray],
        notable: np.ndarray,
    ) -> None:
        self.prepared, graph = prepared, prepared.graph
        listed, keys = np.flatnonzero(outcome.status != ABSENT), graph.ids.keys
        first = np.concatenate(list(shortlists.values()))
        mapped = outcome.sample(among, keys, MOST_ON_MAP, first)
        wanted = np.concatenate([first, mapped[outcome.status[mapped] != ABSENT], notable])
        table = outcome.sample(listed, keys, MOST_IN_TABLE, wanted)
        mentions = np.bincount(graph.undirected[table].indices, minlength=graph.n_nodes)
        mentions[table] = 0
        beside = np.flatnonzero(mentions)
        beside = beside[np.argsort(-mentions[beside], kind="stable")[:MOST_BESIDE_TABLE]]
        self.rows = np.unique(np.concatenate([table, mapped, beside, first]))
        self.sizes = {"all": len(listed), "table": len(table), "map": len(mapped), "among": len(among)}
        self.data: dict[str, Any] = {
            "statuses": [status.name.lower() for status in Status],
            # Ignored columns may be private, and a report is passed on.
            "nodes": describe_nodes(Describer(graph, ("drawing", "ignore")), outcome, self.rows),
            "table": self.places(table),
            "map": {
                "nodes": self.places(mapped),
                "xy": Layout.of(embed(mapped)).places.astype(float).round(4).tolist(),
            },
            "shortlists": {name: self.places(rows) for name, rows in shortlists.items()},
        }

    def places(self, rows: np.ndarray) -> list[int]:
        return np.searchsorted(self.rows, rows).tolist()

    def write(self, template: str, path: str | PathLike, **content: Any) -> None:
        templates = Environment(
            loader=PackageLoader("fewnode.report"), autoescape=True, undefined=StrictUndefined
        )
        templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
        templates.filters |= {"number": "{:,}".format, "percent": "{:.0%}".format, "spelled": spelling.get()}
        graph = self.prepared.graph
        notes = [_FOLDERS.sub("", note) for note in graph.notes + self.prepared.inputs.features.notes]
        page = templates.get_template(template).render(
            content,
            version=fewnode.__version__,
            graph=graph,
            input_notes=notes,
            sizes=self.sizes,
            data=self.data,
        )
        with atomic(path) as temporary:
            temporary.write_text(page, encoding="utf-8")
