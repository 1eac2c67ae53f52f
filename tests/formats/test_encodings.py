import pytest

from fewnode.core.errors import InputError
from fewnode.io import source
from fewnode.io.read import read_graph

EDGES = "source,target\nBesançon,Zoë’s\n"
NODES = "id,city\nBesançon,€\nZoë’s,München\n"
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]


@pytest.mark.parametrize("first", ENCODINGS)
@pytest.mark.parametrize("second", ENCODINGS)
def test_each_file_is_decoded_on_its_own(put, first, second):
    graph = read_graph(put("e.csv", EDGES.encode(first)), put("n.csv", NODES.encode(second)))
    assert graph.ids.text.to_pylist() == ["Besançon", "Zoë’s"]
    assert graph.columns["city"].to_pylist() == ["€", "München"]
    assert sum("read as windows-1252" in note for note in graph.notes) == (first, second).count("cp1252")


@pytest.mark.parametrize(
    ("encoding", "name"), [("cp1250", "Łódź"), ("shift_jis", "東京"), ("utf-16-le", "Łódź")]
)
def test_the_option_leaves_unicode_files_alone(put, encoding, name):
    edges, nodes = put("e.csv", f"from,to\n{name},b\n"), put("n.csv", f"id\n{name}\nb\n".encode(encoding))
    assert read_graph(edges, nodes, encoding=encoding).ids.text.to_pylist() == [name, "b"]


def test_xml_may_declare_its_encoding(put):
    text = '<?xml version="1.0" encoding="ISO-8859-2"?><graphml><graph><node id="Łódź"/></graph></graphml>'
    assert read_graph(put("g.graphml", text.encode("iso8859-2"))).ids.text.to_pylist() == ["Łódź"]


def test_a_large_file_shows_its_encoding_late(put, monkeypatch):
    monkeypatch.setattr(source, "_CHUNK", 64)
    rows = b"a,b\n" * 50_000
    assert "é" in read_graph(put("e.csv", b"from,to\n" + rows + b"\xe9,c\n")).ids.text.to_pylist()
    with pytest.raises(InputError, match="row 50003: this is damaged, or not in the encoding"):
        read_graph(put("e.csv", "from,to\né,c\n".encode() + rows + b"\xe9,c\n"))
