"""A user's file, unpacked and decoded, that can be read more than once."""

import bz2
import codecs
import gzip
import io
import lzma
import mmap
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from fewnode.core.errors import InputError
from fewnode.core.limits import check_unpacked, require_memory
from fewnode.io.database import Database
from fewnode.io.database_address import without_password

AnyPath = str | os.PathLike[str]
Content = bytes | bytearray | mmap.mmap

_PACKED: dict[bytes, Callable[[BinaryIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
}
_PACKED_ENDINGS = (".gz", ".gzip", ".bz2", ".xz", ".zst")
_CHUNK = 2**24


@dataclass(frozen=True, eq=False)
class Source:
    """`content` holds the bytes of a file that cannot be read in place: packed, recoded or a pipe.

    A `database` has no bytes; `open_table` asks it for the table.
    """

    path: Path
    content: bytes | bytearray | None = None
    notes: tuple[str, ...] = ()
    database: Database | None = None

    @classmethod
    def at(cls, path: AnyPath) -> "Source":
        if not isinstance(path, str | os.PathLike):
            raise InputError(
                f"Expected the path of a file, not a {type(path).__name__}. "
                "For data in memory, use Graph.from_frames or Graph.from_arrays."
            )
        source = cls(Path(path).expanduser())
        try:
            if database := Database.at(os.fspath(path)):
                return cls(Path(database.title), b"", database=database)
            if not source.path.is_file():
                with source.path.open("rb") as pipe:
                    source = replace(source, content=source._drained(pipe, None))
            start = source.start(8)
        except OSError as error:
            raise InputError(f"Cannot read {shown(path)}: {error.strerror}. Check the path.") from None
        if unpack := next((unpack for magic, unpack in _PACKED.items() if start.startswith(magic)), None):
            with source.parsing("a whole compressed file"), source.open() as file:
                source = replace(source, content=source._drained(unpack(file), file))
        if not source.size:
            raise InputError(f"{source.name} is empty. Export it again.")
        return source

    @property
    def name(self) -> str:
        return self.database.title if self.database else str(self.path)

    @property
    def ending(self) -> str:
        """`.csv` for `edges.CSV.gz`."""
        packed = self.path.suffix.lower() in _PACKED_ENDINGS
        return Path(self.path.stem if packed else self.path).suffix.lower()

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.content is None else len(self.content)

    @property
    def opening(self) -> bytes:
        """The first characters as ASCII, whatever the encoding, by which to tell the format."""
        return self.start(4096).replace(b"\0", b"").lstrip(codecs.BOM_UTF8 + codecs.BOM_UTF16).lstrip()

    def open(self) -> BinaryIO:
        return self.path.open("rb") if self.content is None else io.BufferedReader(self.arrow())

    def arrow(self) -> pa.NativeFile:
        return pa.OSFile(os.fsencode(self.path)) if self.content is None else pa.BufferReader(self.content)

    def view(self) -> Content:
        if self.content is not None:
            return self.content
        with self.open() as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def start(self, count: int) -> bytes:
        with self.open() as file:
            return file.read(count)

    def text(self, encoding: str = "utf-8") -> str:
        require_memory(4 * self.size, f"Decoding {self.name}")
        try:
            return str(self.view(), encoding).removeprefix("\ufeff")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise self.undecodable(f"{self.name}, row {line}") from error

    def as_utf8(self, encoding: str | None) -> "Source":
        """Without a byte-order mark. `encoding` is that of a file which is not Unicode."""
        if not (sample := self._beyond_ascii()):
            return self
        from bs4 import UnicodeDammit

        # UTF-16 without its mark is also valid UTF-8 and Windows-1252, with a zero beside each letter.
        usual = [encoding] if b"\0" in sample[:4] else ["utf-8", encoding, "windows-1252"]
        found = UnicodeDammit(sample, user_encodings=list(filter(None, usual))).original_encoding or "utf-8"
        if found == "utf-8" and self.start(3) != codecs.BOM_UTF8:
            return self
        note = f"{self.name}: not Unicode, so read as {found} (`encoding=` if that is wrong)"
        notes = () if found.lower().startswith("utf") or found == encoding else (note,)
        return replace(self, content=self.text(found).encode(errors="replace"), notes=notes)

    def undecodable(self, where: str) -> InputError:
        return InputError(
            f"{where}: this is damaged, or not in the encoding of the other rows. Save it as UTF-8."
        )

    def check_archive(self) -> None:
        """Refuse an archive that would unpack past the limit; `zipfile` holds members to their sizes."""
        with self.parsing("a whole archive"), self.open() as file, zipfile.ZipFile(file) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        check_unpacked(unpacked, self.size, self.name)
        require_memory(2 * unpacked, f"Unpacking {self.name}")

    @contextmanager
    def parsing(self, what: str, *errors: type[Exception]) -> Iterator[None]:
        """Turn a library's complaint about this file into a message."""
        damage = (
            ValueError,
            OSError,
            EOFError,
            RecursionError,
            zlib.error,
            lzma.LZMAError,
            zipfile.BadZipFile,
        )
        try:
            yield
        except InputError:
            raise
        except MemoryError as error:
            raise InputError(
                f"{self.name} does not fit in memory. Use a smaller file or a larger machine."
            ) from error
        except (*damage, pa.ArrowException, *errors) as error:
            raise InputError(
                f"{self.name} is not {what}: {str(error)[:200].rstrip('.')}. Export it again."
            ) from error

    def _beyond_ascii(self) -> bytes:
        """The first block of whole lines that is more than ASCII, so that UTF-8 is never held whole."""
        with self.open() as file:
            while block := file.read(_CHUNK) + file.readline(_CHUNK):
                if b"\0" in block:
                    return block + file.read()
                if not block.isascii():
                    break
        return block

    def _drained(self, stream: BinaryIO, packed: BinaryIO | None) -> bytearray:
        content = bytearray()
        while chunk := stream.read(_CHUNK):
            content += chunk
            if packed is not None:
                check_unpacked(len(content), packed.tell(), self.name)
            require_memory(len(content), f"Holding {self.name}", "Save it as a plain file")
        return content


def shown(path: AnyPath) -> str:
    """An input as it may be printed or saved: without a password."""
    return without_password(os.fspath(path))
