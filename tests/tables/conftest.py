import pandas as pd
import pytest

from fewnode import read_graph


@pytest.fixture
def read(tmp_path):
    """Reads tables that are given as text or frames: edges and nodes, each alone or by their files' names."""

    def saved(tables, default):
        tables = tables if isinstance(tables, dict) else {default: tables}
        for name, table in tables.items():
            text = table.to_csv(index=False) if isinstance(table, pd.DataFrame) else table
            (tmp_path / name).write_text(text, encoding="utf-8")
        return [tmp_path / name for name in tables]

    def read(edges=None, nodes=None, **options):
        paths = (
            None if t is None else saved(t, name) for t, name in ((edges, "e.csv"), (nodes, "nodes.csv"))
        )
        return read_graph(*paths, **options)

    return read
