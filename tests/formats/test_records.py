"""JSON tables and workbooks."""

import datetime
import io
import json
import zipfile

import openpyxl
import pandas as pd
import pytest

from fewnode.core import limits
from fewnode.core.errors import InputError
from fewnode.io.dialect import AS_SHOWN
from fewnode.io.formats import records
from fewnode.io.source import Source
from fewnode.io.tables import open_table


def rows_of(path):
    return open_table(Source.at(path), AS_SHOWN, "nodes").read().to_pylist()


@pytest.mark.parametrize("block", [1, 100, 2**20])
def test_json_lines_keep_every_value_in_blocks_of_any_size(put, monkeypatch, block):
    monkeypatch.setattr(records, "_BLOCK_BYTES", block)
    rows = [
        {"day": "2024-01-01", "id": 1, "size": 1, "more": {"days": ["2024-01-02"]}},
        {"day": "2024-01-01T10:00:00", "id": 2**63 + 1, "size": 2.5},
        {"day": "soon", "id": "x", "size": None, "late": True},
    ]
    table = pd.DataFrame(rows_of(put("n.jsonl", "\n".join(map(json.dumps, rows)))), dtype=object)
    assert table.to_dict("list") == {
        "day": ["2024-01-01", "2024-01-01T10:00:00", "soon"],
        "id": ["1", str(2**63 + 1), "x"],
        "size": [1, 2.5, None],
        "more.days": [["2024-01-02"], None, None],
        "late": [None, None, True],
    }
    with pytest.raises(InputError, match="row 4: expected an object"):
        rows_of(put("n.jsonl", '{"a": 1}\n\n{"a": 2}\n3\n'))


@pytest.mark.parametrize("orient", ["records", "columns", "table"])
def test_json_tables_from_pandas(put, orient):
    frame = pd.DataFrame({"id": ["a", "b"], "size": [1, 2]})
    text = frame.to_json(orient=orient, **({"index": False} if orient == "table" else {}))
    assert rows_of(put("n.json", text)) == frame.to_dict("records")


def workbook(cells):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for place, value in cells.items():
        book.active[place] = value
    book.save(content)
    return content.getvalue()


def test_cells_of_a_workbook_are_text(put):
    values = [7, 1.607, True, datetime.datetime(2024, 1, 31), "#N/A", " 007"]
    cells = {"B3": "id", "C3": "value"}
    for row, value in enumerate(values, 5):
        cells |= {f"B{row}": f"n{row}", f"C{row}": value}
    sheet = open_table(Source.at(put("n.xlsx", workbook(cells))), AS_SHOWN, "nodes")
    assert sheet.head["value"].to_pylist() == ["7", "1.607", "True", "2024-01-31", "#N/A", " 007"]
    assert (sheet.place(1), sheet.decimal) == ("row 6", ".")


def test_a_small_workbook_that_unfolds_past_the_memory_is_refused(put, monkeypatch):
    monkeypatch.setattr(limits, "free_memory", lambda: 2**28)
    with pytest.raises(InputError, match="GB of memory"):
        rows_of(put("far.xlsx", workbook({"A1": "id", "CV900000": 1})))
    repeated = io.BytesIO()
    with zipfile.ZipFile(repeated, "w") as book:
        book.writestr("xl/workbook.xml", "<workbook/>")
        book.writestr("xl/sharedStrings.xml", f"<sst><si><t>{'a' * 2**20}</t></si></sst>")
        cells = "".join(f'<row><c r="A{row}" t="s"><v>0</v></c></row>' for row in range(1, 1000))
        book.writestr("xl/worksheets/sheet1.xml", f"<worksheet><sheetData>{cells}</sheetData></worksheet>")
    with pytest.raises(InputError, match="GB of memory"):
        rows_of(put("long.xlsx", repeated.getvalue()))
