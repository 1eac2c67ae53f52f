"""A model's folder: `model.json`, and the safetensors files that it names with their checksums.

A file's name holds the start of its checksum, so a new model's files can lie beside an old one's.
Replacing `model.json` is then the one step that switches from the old model to the new.
The encoding is only a shortcut: a model is whole without it, and releases that do not know it pass it by.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from xxhash import xxh3_128

from fewnode.core.errors import InputError

FORMAT = "fewnode-model"
FORMAT_VERSION = 2
MANIFEST = "model.json"
ENCODING = "encoding"
_PART = re.compile(r"(encoder|weights|graph|encoding)-[0-9a-f]{12}\.safetensors")


def check_destination(folder: Path, has_labels: bool) -> None:
    """Refuse anything but a new folder, an empty one, or a model that would not lose its labels."""
    if not folder.absolute().parent.is_dir():
        raise InputError(f"Cannot save to {folder}: there is no folder {folder.parent}. Make it first.")
    try:
        TemporaryDirectory(
            prefix=".fewnode-", dir=folder if folder.is_dir() else folder.absolute().parent
        ).cleanup()
    except OSError as error:
        raise InputError(f"Cannot save to {folder}: {error.strerror}. Choose another place.") from None
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    try:
        fitted = _parsed_manifest(folder).get("task") is not None
    except InputError:
        raise InputError(
            f"{folder} exists and is not a fewnode model, so it is left as it is. Save under another name."
        ) from None
    if fitted and not has_labels:
        raise InputError(
            f"The model {folder} holds labels, which a model that is only prepared would erase. "
            "Save under another name."
        )


def write_folder(folder: Path, content: dict[str, Any], parts: Mapping[str, Callable[[Path], None]]) -> None:
    """Each of `parts` writes one safetensors file to the path that it is given."""
    check_destination(folder, content["task"] is not None)
    folder = folder.resolve()
    with TemporaryDirectory(prefix=".fewnode-", dir=folder if folder.exists() else folder.parent) as scratch:
        staged = Path(scratch, "model")
        staged.mkdir()
        checksums = {}
        for part, write in parts.items():
            write(staged / part)
            checksums[part] = _checksum(part, staged / part)
            (staged / part).rename(staged / _file_name(part, checksums[part]))
        shortcuts = {ENCODING: checksums.pop(ENCODING)} if ENCODING in checksums else {}
        manifest = {"format": FORMAT, "format_version": FORMAT_VERSION, **content}
        manifest |= {"files": checksums, "shortcuts": shortcuts}
        manifest["checksum"] = _manifest_checksum(manifest)
        (staged / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")
        for file in staged.iterdir():
            # safetensors makes files that only their owner can read, whatever the umask.
            shutil.copymode(staged / MANIFEST, file)
            with file.open("rb+") as written:
                os.fsync(written.fileno())
        if folder.exists():
            _swap(staged, folder)
        else:
            staged.rename(folder)


def read_manifest(folder: Path) -> dict[str, Any]:
    """Checked against its own checksum."""
    manifest = _parsed_manifest(folder)
    version = manifest.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"The model {folder} has format version {version}, but this fewnode reads up to "
            f"{FORMAT_VERSION}. Install a newer fewnode."
        )
    if manifest.pop("checksum", None) != _manifest_checksum(manifest):
        raise _damaged(folder, f"{MANIFEST} was altered")
    return manifest


def checked_file(folder: Path, part: str, checksum: str) -> Path:
    file = folder / _file_name(part, checksum)
    if not (_PART.fullmatch(file.name) and file.is_file()):
        raise _damaged(folder, f"{file.name} is missing")
    if _checksum(part, file) != checksum:
        raise _damaged(folder, f"{file.name} was cut short or altered")
    return file


def _swap(staged: Path, folder: Path) -> None:
    names = {file.name for file in staged.iterdir()}
    for name in [*names - {MANIFEST}, MANIFEST]:
        (staged / name).replace(folder / name)
    for file in folder.iterdir():
        if _PART.fullmatch(file.name) and file.name not in names:
            file.unlink()


def _parsed_manifest(folder: Path) -> dict[str, Any]:
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not a model: there is no {folder / MANIFEST}. Make one with `save=`.")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except ValueError:
        raise _damaged(folder, f"{MANIFEST} was cut short or altered") from None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise InputError(f"{folder} is not a fewnode model: its {MANIFEST} is of another format.")
    return manifest


def _file_name(part: str, checksum: str) -> str:
    return f"{part}-{checksum[:12]}.safetensors"


def _checksum(part: str, file: Path) -> str:
    """SHA-256 of an encoding would take a good part of the time that it saves."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, xxh3_128 if part == ENCODING else "sha256").hexdigest()


def _manifest_checksum(manifest: dict[str, Any]) -> str:
    """Of the content, so that new line endings or indentation do no harm."""
    return hashlib.sha256(json.dumps(manifest).encode()).hexdigest()


def _damaged(folder: Path, how: str) -> InputError:
    return InputError(f"The model {folder} is damaged: {how}. Copy it again, or save it again.")
