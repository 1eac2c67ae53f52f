"""Files and tables that hold both nodes and edges. A new format is one reader and one line here."""

import re
from collections.abc import Callable
from dataclasses import replace

from fewnode.core.errors import InputError
from fewnode.core.limits import require_memory
from fewnode.io.formats.adjacency import matrix_in
from fewnode.io.formats.apoc import export_in
from fewnode.io.formats.document import Document
from fewnode.io.formats.gml import read_gml
from fewnode.io.formats.market import read_market
from fewnode.io.formats.node_link import read_node_link
from fewnode.io.formats.pajek import read_pajek
from fewnode.io.formats.records import is_json_lines
from fewnode.io.formats.sif import read_sif
from fewnode.io.formats.xml import read_xml
from fewnode.io.source import Source
from fewnode.tables.sheet import Sheet

# Each reader's endings, and how its files begin.
_FORMATS: dict[Callable[[Source], Document | None], tuple[tuple[str, ...], bytes]] = {
    read_xml: ((".graphml", ".gexf", ".xml"), rb"<(\?xml|graphml|gexf)"),
    read_gml: ((".gml",), rb"((Creator|Version)\s.*\s*)*graph\s*\["),
    read_market: ((".mtx",), rb"%%MatrixMarket"),
    read_pajek: ((".net", ".paj"), rb"\*(vertices|network)\s"),
    read_node_link: ((".cyjs",), rb'\{\s*"|\[\s*\{\s*"(data|group)"\s*:\s*(\{|"nodes"|"edges")'),
    read_sif: ((".sif",), rb"(?!)"),
}
# These might pass for tables of edges.
_UNREAD = (".gdf", ".tgf", ".dot", ".gv", ".dl", ".adjlist", ".cx", ".cx2")
# Python's objects take about this many times the room of the file.
_EXPANSION = 10


def reader_of(source: Source) -> Callable[[Source], Document | None] | None:
    start = source.opening
    by_content = (reader for reader, (_, begins) in _FORMATS.items() if re.match(begins, start, re.I))
    by_ending = (reader for reader, (endings, _) in _FORMATS.items() if source.ending in endings)
    return next(by_content, None) or next(by_ending, None)


def read_document(source: Source, encoding: str | None) -> Document | None:
    """None if this is no graph file."""
    start, reader = source.opening, reader_of(source)
    if reader is None and source.ending in _UNREAD:
        raise InputError(
            f"{source.name}: {source.ending} files cannot be read. Save it as GraphML or as a table of edges."
        )
    if reader is None or (reader is read_node_link and is_json_lines(source)):
        return None
    require_memory(_EXPANSION * source.size, f"Reading {source.name}", "Save it as CSV or Parquet tables")
    declared = re.match(rb"""<\?xml[^>]*encoding\s*=\s*["'](?!utf)([\w-]+)""", start, re.I)
    source = source.as_utf8(declared[1].decode() if declared else encoding)
    if (document := reader(source)) is None:
        return None
    return replace(document, edges=replace(document.edges, notes=(*source.notes, *document.edges.notes)))


def document_in(sheet: Sheet) -> Document | None:
    """None if this table is no whole graph; then only its `head` has been looked at."""
    return export_in(sheet) or matrix_in(sheet)
