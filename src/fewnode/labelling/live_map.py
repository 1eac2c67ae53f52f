"""The page's map, which draws the classes apart as they are learned. It is worked out only when asked for."""

import threading

import numpy as np
import pyarrow.compute as pc

from fewnode.active.describe import Describer
from fewnode.methods.model import Fitted, Prepared
from fewnode.ops.noise import sample_rows
from fewnode.report.layout import MOST_ON_MAP, Layout, map_points

# The nodes move after this many labels, and stand still in between.
LABELS_BETWEEN_MOVES = 3


class LiveMap:
    """A sample `rows` of the nodes `among`. Any other node can be placed among them."""

    def __init__(self, prepared: Prepared, describer: Describer, among: np.ndarray) -> None:
        ids, self._prepared = prepared.graph.ids, prepared
        self.rows = np.sort(among[sample_rows(ids.keys[among], MOST_ON_MAP, prepared.method.seed)])
        self.names = pc.coalesce(describer.names(self.rows), ids.text.take(self.rows)).to_pylist()
        self._lock = threading.Lock()
        self._layout: Layout | None = None
        self._fitted: Fitted | None = None
        self._places: dict[int, list[float]] = {}

    def places(self, rows: list[int], fitted: Fitted | None) -> list[list[float]]:
        """Where `rows` lie, once the map has caught up with `fitted`."""
        with self._lock:
            if self._layout is None or abs(_size(fitted) - _size(self._fitted)) >= LABELS_BETWEEN_MOVES:
                points = map_points(self._prepared, fitted, self.rows)
                self._layout = Layout.of(points) if self._layout is None else self._layout.moved(points)
                self._fitted = fitted
                self._places = dict(
                    zip(self.rows.tolist(), self._layout.places.round(4).tolist(), strict=True)
                )
            if new := [row for row in rows if row not in self._places]:
                places = self._layout.place(map_points(self._prepared, self._fitted, np.array(new)))
                self._places.update(zip(new, places.round(4).tolist(), strict=True))
            return [self._places[row] for row in rows]


def _size(fitted: Fitted | None) -> int:
    return 0 if fitted is None else len(fitted.task.labels.nodes)
