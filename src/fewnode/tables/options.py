"""What a user can say about the tables of a graph."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fewnode.core.errors import InputError
from fewnode.core.graph import RULES
from fewnode.tables.sheet import Sheet

_EDGE_COLUMNS = ("source", "target", "weight", "edge_type_column")


@dataclass(frozen=True)
class ReadOptions:
    """Those of `read_graph`. None leaves a choice to the tables."""

    directed: bool | None = None
    source: str | None = None
    target: str | None = None
    weight: str | None = None
    id_column: str | None = None
    edge_types: Sequence[str] = ()
    edge_type_column: str | None = None
    node_type_column: str | None = None
    id_spaces: bool | None = None
    rules: int = RULES

    def __post_init__(self) -> None:
        if self.rules not in range(1, RULES + 1):
            raise InputError(f"The rules of reading have the editions 1 to {RULES}, not {self.rules!r}.")

    @property
    def wanted_types(self) -> list[str]:
        types = self.edge_types
        return [str(name).strip() for name in ([types] if isinstance(types, str) else types)]

    def for_edges(self, sheet: Sheet, among: Sequence[Sheet]) -> "ReadOptions":
        return self._without_others(sheet, among, _EDGE_COLUMNS)

    def for_nodes(self, sheet: Sheet, among: Sequence[Sheet]) -> "ReadOptions":
        return self._without_others(sheet, among, ["id_column"])

    def _without_others(self, sheet: Sheet, among: Sequence[Sheet], options: Sequence[str]) -> "ReadOptions":
        """Of several tables, an option that names a column is meant for those that have it."""
        named = {option: name for option in options if (name := getattr(self, option)) is not None}
        elsewhere = (
            o for o, name in named.items() if not sheet.has(name) and any(s.has(name) for s in among)
        )
        return replace(self, **dict.fromkeys(elsewhere))  # type: ignore[arg-type]


def says_none(option: str | None) -> bool:
    return option is not None and option.casefold() == "none"
