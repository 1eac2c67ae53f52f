"""What a user can say about files that do not speak for themselves."""

import codecs
from dataclasses import dataclass

from fewnode.core.errors import InputError


@dataclass(frozen=True)
class Dialect:
    """None means whatever the file shows. `encoding` is that of the files which are not Unicode."""

    encoding: str | None = None
    header: bool | None = None
    decimal: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark (`decimal=`) is '.' or ',', not {self.decimal!r}.")
        try:
            b" ".decode(codecs.lookup(self.encoding or "utf-8").name, "replace")
        except (LookupError, UnicodeError) as error:
            raise InputError(
                f"{self.encoding!r} is no text encoding (`encoding=`). Try utf-8, cp1252 or utf-16."
            ) from error


AS_SHOWN = Dialect()
