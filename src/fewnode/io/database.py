"""A table or a query of a SQLite or DuckDB file or a PostgreSQL server, read through ADBC.

The database itself refuses every write. The password goes to the driver and nowhere else.
"""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.errors import InputError, some
from fewnode.core.limits import require_memory
from fewnode.io.database_address import ADDRESS, login
from fewnode.tables.columns import TEXT, plain_name, plain_table, usual_column
from fewnode.tables.sheet import Sheet

_QUERY = re.compile(r"(?is)\s*(\(|--|/\*|(select|with|values|table|from)\W)")
_FILE_MARKS = {"sqlite": rb"SQLite format 3\0", "duckdb": rb"(?s).{8}DUCK[^ -~]"}
_ROLES = ("edges", "nodes", "labels")
_BATCH_BYTES = 2**24


@dataclass(frozen=True)
class Database:
    """`part` is a table or a query; if it is empty, the role of the table decides."""

    engine: str
    title: str
    part: str
    address: str = field(repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)

    @classmethod
    def at(cls, text: str) -> "Database | None":
        """`shop.db#orders` or `postgresql://ann:secret@host/shop#SELECT ...`; None for anything else."""
        text = re.sub(r"^(sqlite|duckdb):///", "", text)
        return cls("postgresql", *login(text)) if ADDRESS.match(text) else cls._in_file(text)

    @classmethod
    def _in_file(cls, text: str) -> "Database | None":
        for end in (len(text), *(found.start() for found in re.finditer("#", text))):
            if os.path.isfile(path := os.path.expanduser(text[:end])):
                with open(path, "rb") as file:
                    start = file.read(16)
                engine = next((engine for engine, mark in _FILE_MARKS.items() if re.match(mark, start)), None)
                return cls(engine, text[:end], text[end + 1 :], os.path.abspath(path)) if engine else None
        return None

    def read(self, role: str) -> Sheet:
        batches = self._batches(role)
        name = f"{self.title} ({'query' if _QUERY.match(self.part) else self.part or role})"
        return Sheet(name, next(batches), batches)

    def _batches(self, role: str) -> Iterator[pa.Table]:
        connect, as_text = _ENGINES[self.engine]
        try:
            from adbc_driver_manager import Error

            try:
                with connect(self.address) as connection, connection.cursor() as cursor:
                    yield from self._rows(cursor, self._query(connection, role), as_text, role)
                return
            except (Error, pa.ArrowException, OSError) as error:
                cause = " ".join(str(error).split())
        except ImportError as error:
            raise InputError(
                "Reading a database needs its drivers: pip install 'fewnode[databases]'."
            ) from error
        for secret in self.secrets:
            cause = cause.replace(secret, "***")
        # Raised out here, so that it does not carry the driver's error, which may quote the address.
        raise InputError(
            f"Cannot read {self.title}: {cause[:300].rstrip('.')}. Check the address and what follows #."
        )

    def _query(self, connection: Any, role: str) -> str:
        """The user's own; else one for the table or view that `part` or the role names, or the only one."""
        if _QUERY.match(self.part):
            return self.part.rstrip("; \t\r\n")
        catalogues = connection.adbc_get_objects(depth="tables").read_all().to_pylist()
        tables = [
            (schema["db_schema_name"] or "", table["table_name"])
            for catalogue in catalogues
            if catalogue["catalog_name"] not in ("system", "temp")
            for schema in catalogue["catalog_db_schemas"] or ()
            for table in schema["db_schema_tables"] or ()
            if table["table_type"].lower() not in ("index", "trigger")
        ]
        names = {".".join(filter(None, table)): table for table in tables}
        known = names | {
            table: (schema, table) for schema, table in tables if schema in ("", "main", "public")
        }
        wanted = self.part or role
        found = known.get(wanted) or known.get(usual_column(list(known), [plain_name(wanted)]) or "")
        if found is None and not self.part and len(tables) == 1 and tables[0][1].lower() not in _ROLES:
            found = tables[0]
        if found is None:
            raise InputError(
                f"{self.title} has no table {wanted!r}. Put a table or a SELECT query after a #, "
                f"as in '{self.title}#orders'. Its tables are: {some(sorted(names), 20) or 'none'}."
            )
        return "SELECT * FROM " + ".".join(map(_quoted, filter(None, found)))

    def _rows(
        self, cursor: Any, query: str, as_text: Callable[[str, pa.Field], str], role: str
    ) -> Iterator[pa.Table]:
        # As a subquery, the user's text is one statement that returns rows.
        cursor.execute(f"SELECT * FROM ({query}\n) AS given LIMIT 0")
        fields = list(cursor.fetch_arrow_table().schema)
        aliases = [f"c{number}" for number in range(len(fields))]
        cells = ", ".join(map(as_text, aliases, fields))
        cursor.execute(f"WITH _given({', '.join(aliases)}) AS ({query}\n) SELECT {cells} FROM _given")
        reader, held = cursor.fetch_record_batch(), 0
        while True:
            batches, size = [], 0
            while size < _BATCH_BYTES and (batch := next(reader, None)) is not None:
                batches.append(batch)
                size += batch.nbytes
            table = pa.Table.from_batches(batches, reader.schema).rename_columns([f.name for f in fields])
            yield plain_table(_blank_as_null(table) if self.engine == "sqlite" else table)
            if size < _BATCH_BYTES:
                return
            held += size
            require_memory(held, f"Reading the {role} of {self.title}", "Select fewer rows or columns")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _blank_as_null(table: pa.Table) -> pa.Table:
    columns = [column.cast(TEXT) for column in table.columns]
    return pa.table([pc.if_else(pc.equal(cells, ""), None, cells) for cells in columns], table.column_names)


def _open_sqlite(path: str) -> Any:
    from adbc_driver_sqlite.dbapi import connect

    return connect(f"{Path(path).as_uri()}?mode=ro")


def _open_duckdb(path: str) -> Any:
    from adbc_driver_duckdb import driver_path
    from adbc_driver_manager.dbapi import connect

    # Without external access, a query reaches no other file and no network.
    settings = {"path": path, "access_mode": "read_only", "enable_external_access": "false"}
    return connect(driver=driver_path(), entrypoint="duckdb_adbc_init", db_kwargs=settings)


def _open_postgresql(address: str) -> Any:
    from adbc_driver_postgresql.dbapi import connect

    connection = connect(address, autocommit=True)
    with connection.cursor() as cursor:
        cursor.executescript("BEGIN READ ONLY")
    return connection


def _sqlite_cells(alias: str, _: pa.Field) -> str:
    """Each cell has its own type, and the driver goes by a column's first rows: so all come as text."""
    return f"CASE typeof({alias}) WHEN 'blob' THEN lower(hex({alias})) ELSE coalesce({alias}, '') || '' END"


def _typed_cells(alias: str, column: pa.Field) -> str:
    """A type that Arrow lacks, such as uuid, numeric or vector, comes as the database prints it."""
    foreign = isinstance(column.type, pa.BaseExtensionType) or b"ARROW:extension:name" in (
        column.metadata or {}
    )
    return f"CAST({alias} AS text)" if foreign else alias


_ENGINES = {
    "sqlite": (_open_sqlite, _sqlite_cells),
    "duckdb": (_open_duckdb, _typed_cells),
    "postgresql": (_open_postgresql, _typed_cells),
}
