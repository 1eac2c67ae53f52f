"""CSV, TSV and lists separated by spaces. Arrow reads the cells, all as text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fewnode.core.errors import InputError
from fewnode.io.dialect import Dialect
from fewnode.io.layout import (
    SAMPLE_ROWS,
    IsNode,
    Layout,
    Row,
    filled_rows,
    find_layout,
    is_blank,
    is_comment,
    usual_width,
)
from fewnode.io.source import Content, Source
from fewnode.tables.columns import TEXT, text_bytes, trimmed
from fewnode.tables.numbers import shown_decimal
from fewnode.tables.sheet import Sheet

_MAX_ROW_BYTES = 2**23
_SAMPLE_BYTES = 2**17
_SEPARATORS = "\t;,|"
_NO_SEPARATOR = "\x1f"
_SPACES = ""
_QUOTED = '[^"]*(?:""[^"]*)*'
# TSV has no quoting of its own. A quote is a spreadsheet's only if it closes at the end of a cell, and does
# not swallow a row on the way: it may span tabs or lines, but not both.
_WITHOUT = '[^"{0}]*(?:""[^"{0}]*)*"(?![^\t\r\n])'.format
_ODD_TSV_QUOTE = re.compile(
    '"(?<![^\t\r\n]")(?!{})(?:(?P<sound>{}|{})|[^\t\r\n]*)'.format(
        *map(_WITHOUT, ("\t\r\n", "\t", "\r\n"))
    ).encode()
)
_ORANGE_ROLES = re.compile(r"((class|meta|ignore|weight|[cmiw]|\S+=\S+) ?)*")


def read_delimited(source: Source, dialect: Dialect, is_node: IsNode, role: str) -> Sheet:
    sample = _sample(source)
    if role == "edges" and re.match(r"\S+ \S+ \{('.*)?\}\s", sample):
        source = _without_dictionaries(source)
        sample = _sample(source)
    # These may be a list of names, in which spaces separate nothing.
    one_column = role == "candidates" or (role == "nodes" and source.ending in (".csv", ".tsv"))
    separator = _choose_separator(sample, one_column)
    source = _requoted(source, separator, padded=f'{separator} "' in sample)
    grid = _grid(sample, separator, SAMPLE_ROWS)
    if re.match(r"sep=.[\r\n]", sample):
        grid[0] = []
    layout = find_layout(
        grid, source.name, dialect.header, is_node, role, expect_header=separator not in (_SPACES, " ")
    )
    orange = source.ending == ".tab" and _has_orange_header(grid, layout)
    reader = _Reader(
        source, separator, layout.start + 2 * orange, layout.names, ["", "?"] if orange else [""]
    )
    batches = reader.batches()
    comments = " ".join(re.findall(r"^#.*", sample[:2000], re.M)).lower()
    return Sheet(
        source.name,
        next(batches, None) or pa.table(dict.fromkeys(layout.names, pa.array([], TEXT))),
        batches,
        reader.place,
        layout.has_header,
        typed=True,
        decimal=dialect.decimal or _file_decimal(grid[layout.start :], separator),
        directed=bool(re.search(r"\bdirected\b", comments)) and "undirected" not in comments,
        notes=layout.notes,
        two_mode=bool(re.match(r"%\s*bip\s", sample)),
    )


@dataclass(eq=False)
class _Reader:
    """Python goes through the file again only to find the row for a message."""

    source: Source
    separator: str
    start: int
    names: list[str]
    blanks: list[str]

    def batches(self) -> Iterator[pa.Table]:
        spans_lines = False
        try:
            for batch in self._by_arrow():
                spans_lines = spans_lines or any(map(_has_line_break, batch.columns))
                if len(batch := _without_blank_rows(batch)):
                    yield batch
        except pa.ArrowInvalid as error:
            self._find_fault()
            cause = (
                f"a row is longer than {_MAX_ROW_BYTES >> 20} MB, the limit"
                if "straddl" in str(error)
                else error
            )
            raise InputError(
                f"{self.source.name} cannot be read as a table: {cause}. Export it again."
            ) from error
        if spans_lines:
            # Arrow lets a quote that is never closed swallow the rows after it.
            self._check_quotes()

    def place(self, index: int) -> str:
        number, _ = next(islice(self._records(), index, None))
        return f"row {number}"

    def _by_arrow(self) -> Iterator[pa.Table]:
        spaces = self.separator == _SPACES
        names = ["line"] if spaces else self.names
        stream = self.source.arrow()
        stream.seek(max((end for end, _ in islice(self._rows(), self.start)), default=0))
        if stream.tell() == self.source.size:
            return
        reader = pa.csv.open_csv(
            stream,
            pa.csv.ReadOptions(column_names=names, block_size=_MAX_ROW_BYTES),
            pa.csv.ParseOptions(
                delimiter=self.separator or _NO_SEPARATOR,
                quote_char=False if spaces else '"',
                newlines_in_values=not spaces,
                invalid_row_handler=self._skip_or_stop,
            ),
            pa.csv.ConvertOptions(
                column_types=dict.fromkeys(names, TEXT), null_values=self.blanks, strings_can_be_null=True
            ),
        )
        for batch in reader:
            yield self._split_lines(batch["line"]) if spaces else pa.Table.from_batches([batch])

    def _split_lines(self, lines: pa.Array) -> pa.Table:
        lines, width = pc.ascii_trim_whitespace(lines), len(self.names)
        skipped = pc.equal(lines, "")
        if np.isin(np.frombuffer(b"#%`", np.uint8), text_bytes(lines)[0], kind="table").any():
            skipped = pc.or_(skipped, pc.match_substring_regex(lines, r"^([#%](\s|$)|```)"))
        cells = pc.ascii_split_whitespace(lines.filter(pc.invert(skipped)))
        if (odd := pc.not_equal(pc.list_value_length(cells), width)).true_count:
            if not all(is_comment(row, width) for row in cells.filter(odd).to_pylist()):
                raise pa.ArrowInvalid("its rows differ in length")
            cells = cells.filter(pc.invert(odd))
        return pa.table([pc.list_element(cells, column) for column in range(width)], names=self.names)

    def _skip_or_stop(self, row: "pa.csv.InvalidRow") -> str:
        cells = row.text.split(self.separator or None)
        return "skip" if is_blank(cells) or is_comment(cells, len(self.names)) else "error"

    def _rows(self) -> Iterator[tuple[int, Row]]:
        return _split(self.source.view(), self.separator)

    def _records(self) -> Iterator[tuple[int, Row]]:
        """The data rows, numbered as a spreadsheet would."""
        for number, (_, row) in enumerate(self._rows(), 1):
            if number > self.start and not is_blank(row) and not is_comment(row, len(self.names)):
                yield number, row

    def _find_fault(self) -> None:
        """Raise for the first bad row, if there is one."""
        if self.separator != _SPACES:
            self._check_quotes()
        for number, row in self._records():
            where = f"{self.source.name}, row {number}"
            if re.search("[\udc80-\udcff]", "".join(row)):
                raise self.source.undecodable(where)
            if len(row) != len(self.names):
                raise InputError(
                    f"{where}: expected {len(self.names)} cells but found {len(row)}, in "
                    f"{(self.separator or ' ').join(row)[:60]!r}. Add the missing cells, or put double "
                    "quotes around a cell that holds the separator."
                )

    def _check_quotes(self) -> None:
        """Text may follow a closing quote, but not in a cell of several lines."""
        edge = rf"{re.escape(self.separator)}\r\n"
        for cell in re.finditer(rf'"(?<![^{edge}]")({_QUOTED})("?)([^{edge}]*)'.encode(), self.source.view()):
            if not cell[2] or (cell[3] and re.search(rb"[\r\n]", cell[1])):
                number = sum(end <= cell.start() for end, _ in self._rows()) + 1
                raise InputError(
                    f"{self.source.name}, row {number}: a double quote opens a cell and is "
                    'not closed. Close it; inside a quoted cell, write a quote twice ("").'
                )


def _sample(source: Source) -> str:
    """The first whole lines: enough bytes of them, and enough lines."""
    start = source.start(_SAMPLE_BYTES)
    if start.count(b"\n") < 20:
        start = source.start(_MAX_ROW_BYTES)
    if len(start) < source.size:
        start = start[: max(start.rfind(b"\n"), start.rfind(b"\r")) + 1]
        if not start:
            raise InputError(
                f"{source.name}, row 1: it passes the limit of {_MAX_ROW_BYTES >> 20} MB. Is this a table?"
            )
    return Source(source.path, start).text()


def _without_dictionaries(source: Source) -> Source:
    """networkx ends each line of an edge list with the edge's attributes: `a b {'weight': 2}`."""
    text = re.sub(r" \{.*'weight': (?:np\.\w+\()?([^,})]+).*\}", r" \1", source.text())
    return replace(source, content=re.sub(r" \{.*\}", " 1", text).encode())


def _choose_separator(sample: str, one_column: bool) -> str:
    """The one under which most rows agree on their width."""
    if said := re.match(r"sep=([ -~\t])[\r\n]", sample):
        return said[1]
    agreement = {mark: _agreement(sample, mark) for mark in _SEPARATORS if mark in sample}
    best = max(agreement, key=agreement.__getitem__, default=",")
    if one_column or (agreement.get(best) and best != "\t"):
        return best
    spaces = " " if '"' in sample else _SPACES
    return spaces if _agreement(sample, spaces) > agreement.get(best, 0) else best


def _agreement(sample: str, separator: str) -> float:
    rows = list(filled_rows(_grid(sample, separator, 200)).values())
    width = usual_width(rows)
    return sum(len(row) == width for row in rows) / len(rows) if width > 1 else 0.0


def _file_decimal(grid: list[Row], separator: str) -> str:
    cells = {cell for row in grid for cell in row if "," in cell or "." in cell}
    if separator == "," and any("," in cell for cell in cells):
        return "."
    return shown_decimal(trimmed(pa.array(sorted(cells), TEXT))) if cells else ""


def _grid(sample: str, separator: str, n_rows: int) -> list[Row]:
    content = _requoted(Source(Path(), sample.encode()), separator, padded=' "' in sample).view()
    return [row for _, row in islice(_split(content, separator), n_rows)]


def _requoted(source: Source, separator: str, padded: bool) -> Source:
    """With no space before an opening quote, and with each stray quote of a TSV file kept in its cell."""
    if padded and separator.strip(" "):
        spaced = rf'(?<![^{re.escape(separator)}\r\n]) *("{_QUOTED}"?)'
        source = replace(source, content=re.sub(spaced.encode(), rb"\1", source.view()))
    if separator == "\t" and source.view().find(b'"') >= 0 and _ODD_TSV_QUOTE.search(source.view()):
        source = replace(source, content=_ODD_TSV_QUOTE.sub(_as_quoted, source.view()))
    return source


def _as_quoted(cell: re.Match[bytes]) -> bytes:
    return cell[0] if cell["sound"] else b'"%b"' % cell[0].replace(b'"', b'""')


def _split(content: Content, separator: str) -> Iterator[tuple[int, Row]]:
    """The byte after each row, and its cells. `csv` reads long cells only under a process-wide setting."""
    mark = re.escape(separator)
    cell = rf'(?:"({_QUOTED})"?)?([^{mark}\r\n]*)'
    line = rf"{cell}(?:{mark}{cell})*" if separator else r"[^\r\n]*"
    for found in re.finditer(rb"(?!\Z)(%b)(?:\r\n?|\n|\Z)" % line.encode(), content):
        text = found[1].decode(errors="surrogateescape")
        if separator:
            row = [
                quoted.replace('""', '"') + rest for quoted, rest in re.findall(mark + cell, separator + text)
            ]
        else:
            row = [text] if re.match(r"\s*[#%](\s|$)", text) else re.findall(r"\S+", text, re.A)
        yield found.end(), row


def _has_orange_header(grid: list[Row], layout: Layout) -> bool:
    """Orange follows the names with a row of types and a row of roles."""
    roles = grid[layout.start + 1 : layout.start + 2]
    return bool(roles) and all(_ORANGE_ROLES.fullmatch(cell.strip()) for cell in roles[0])


def _has_line_break(column: pa.ChunkedArray) -> bool:
    data = (text_bytes(chunk)[0] for chunk in column.chunks if len(chunk))
    return any(part.min(initial=32) < 32 and ((part == 10) | (part == 13)).any() for part in data)


def _without_blank_rows(batch: pa.Table) -> pa.Table:
    first = batch.column(0).combine_chunks()
    if not len(batch) or (not first.null_count and text_bytes(first)[0].min(initial=33) > 32):
        return batch
    blank = trimmed(first).is_null()
    for column in batch.columns[1:]:
        if not blank.true_count:
            return batch
        blank = pc.and_(blank, trimmed(column).is_null())
    return batch.filter(pc.invert(blank))
