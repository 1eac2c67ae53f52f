"""GraphML and GEXF, of any version or namespace. Entities are refused, so nothing is expanded or fetched."""

from contextlib import suppress
from dataclasses import dataclass, field
from xml.parsers import expat

from fewnode.core.errors import InputError
from fewnode.io.formats.document import Document, Records
from fewnode.io.source import Source

# The XML attributes that are cells, and their columns. `labels` is Neo4j's.
_OWN_CELLS = {
    "node": {"id": "id", "label": "label", "labels": ":LABEL"},
    "edge": {name: name for name in ("source", "target", "weight", "label", "kind")},
}
_OWNERS = ("graph", "node", "edge", "port")
_DRAWN = ("color", "position", "size")
# Where yEd and yFiles keep the name of a node.
_YED_LABELS = ("NodeLabel", "Label.Text")


@dataclass(slots=True)
class _Element:
    """An element that has begun and not ended. `cells` and `weights` are those of a node or an edge."""

    tag: str
    attributes: dict[str, str]
    line: int
    text: list[str] = field(default_factory=list)
    cells: dict[str, str] = field(default_factory=dict)
    weights: list[str] = field(default_factory=list)


def read_xml(source: Source) -> Document:
    reader = _Reader(source.name, expat.ParserCreate("utf-8"))
    with source.parsing("well-formed XML", expat.ExpatError), source.open() as file:
        reader.parser.ParseFile(file)
    if reader.directed is None:
        raise InputError(f"{source.name} has no <graph> element. Export it as GraphML or GEXF.")
    nodes = reader.records["node"].sheet(source.name, reader.titles["node"])
    return Document(nodes, reader.records["edge"].sheet(source.name, reader.titles["edge"], reader.directed))


class _Reader:
    """The two formats differ in the names of their elements, and no name has two meanings."""

    def __init__(self, name: str, parser: expat.XMLParserType) -> None:
        self.name, self.parser = name, parser
        self.directed: bool | None = None
        self.records = {"node": Records("id"), "edge": Records("source", "target")}
        self.titles: dict[str, dict[str, str]] = {"node": {}, "edge": {}}
        self.defaults: dict[str, dict[str, str]] = {"node": {}, "edge": {}}
        self.declared_for, self.declared = "node", ""
        self.open = [_Element("", {}, 0)]
        # The open nodes, edges, ports and graphs: data belongs to the innermost.
        self.owners = [self.open[0]]
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = lambda text: self.open[-1].text.append(text)
        parser.EntityDeclHandler = lambda *_: self._refuse("XML entities are refused. Remove the DOCTYPE")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        tag, owner = tag.rpartition(":")[2], self.owners[-1]
        self.open.append(element := _Element(tag, attributes, self.parser.CurrentLineNumber))
        if tag in _OWN_CELLS:
            element.cells = self._own_cells(tag, attributes, owner)
        elif tag == "attvalue":
            self._put(owner, attributes.get("for", attributes.get("id")), attributes.get("value", ""))
        elif tag == "Label" and owner.tag == "node" and "Text" in attributes:
            owner.cells.setdefault("label", attributes["Text"])
        elif tag in _DRAWN:
            owner.cells.update({f"viz:{tag}.{key}": value for key, value in attributes.items()})
        elif tag in ("key", "attribute", "attributes"):
            self._declare(tag, attributes)
        elif tag == "graph" and not owner.tag:
            if self.directed is not None:
                self._refuse("a second graph begins. Keep one graph in the file")
            self.directed = attributes.get("edgedefault", attributes.get("defaultedgetype")) == "directed"
        elif tag == "hyperedge":
            self._refuse("hyperedges cannot be read. Make each a node, joined to its ends")
        if tag in _OWNERS:
            self.owners.append(element)

    def _end(self, _: str) -> None:
        element, owner = self.open.pop(), self.owners[-1]
        tag, text = element.tag, "".join(element.text)
        if element is owner:
            self.owners.pop()
        if tag in _OWN_CELLS:
            self.records[tag].add(element.line, self.defaults[tag] | element.cells)
        elif tag == "data" and (text.strip() or not text):
            self._put(owner, element.attributes.get("key"), text)
        elif tag in _YED_LABELS and owner.tag == "node" and text.strip():
            owner.cells.setdefault("label", text.strip())
        elif tag == "default" and text.strip():
            for kind in self._declared_kinds():
                self.defaults[kind][self._column(kind, self.declared)] = text

    def _own_cells(self, tag: str, attributes: dict[str, str], graph: _Element) -> dict[str, str]:
        cells = {column: attributes[key] for key, column in _OWN_CELLS[tag].items() if key in attributes}
        nested = graph.attributes.get("edgedefault") if len(self.owners) > 2 else None
        if tag == "edge" and (said := attributes.get("type", attributes.get("directed", nested))):
            cells["direction"] = "directed" if said in ("directed", "true", "1") else "undirected"
        return cells

    def _column(self, kind: str, key: str | None) -> str:
        """Declared attributes get an "@", to keep one called `id` apart from the element's own."""
        title = self.titles.get(kind, {}).get(f"@{key}", key or "")
        return "weight" if kind == "edge" and title.lower() == "weight" else f"@{key}"

    def _put(self, owner: _Element, key: str | None, value: str) -> None:
        """Dynamic GEXF has a value for each period: weights add up, and of others the last counts."""
        if (column := self._column(owner.tag, key)) == "weight":
            owner.weights.append(value)
            with suppress(ValueError):
                value = str(sum(map(float, owner.weights)))
        owner.cells[column] = value

    def _declare(self, tag: str, attributes: dict[str, str]) -> None:
        if tag != "attribute":
            self.declared_for = attributes.get("for", attributes.get("class", "all"))
        self.declared = attributes.get("id", "")
        for kind in self._declared_kinds():
            self.titles[kind][f"@{self.declared}"] = (
                attributes.get("attr.name") or attributes.get("title") or self.declared
            )

    def _declared_kinds(self) -> list[str]:
        return [kind for kind in self.records if self.declared_for in (kind, "all")]

    def _refuse(self, fault: str) -> None:
        raise InputError(f"{self.name}, line {self.parser.CurrentLineNumber}: {fault}.")
