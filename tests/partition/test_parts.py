"""A table in several files, read by one process."""

from pathlib import Path

import pytest

from fewnode import read_graph
from fewnode.core.errors import InputError


@pytest.fixture
def parts(files):
    for name in ("edges", "nodes"):
        Path(name).mkdir()
        Path(name, "_SUCCESS").write_text("done")
        Path(name, "part-3.csv").touch()
        for number, rows in enumerate((slice(0), slice(100), slice(100, None))):
            getattr(files, name)[rows].to_csv(f"{name}/part-{number}.csv", index=False)


def test_a_folder_or_a_pattern_is_one_table(parts):
    whole, joined = read_graph("edges.csv", "nodes.csv"), read_graph("edges", "nodes/part-*.csv")

    assert joined.ids.text == whole.ids.text
    assert (joined.adjacency != whole.adjacency).nnz == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("source,target\nn1,n2\nn3,\n", "edges, row 3 of part-4.csv: the id in column 'target' is empty"),
        ("node,label\nn1,red\n", "part-4.csv has the columns 'node', 'label', but the table's first part"),
    ],
)
def test_a_fault_names_its_part(content, message, parts):
    Path("edges/part-4.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        read_graph("edges", "nodes")
