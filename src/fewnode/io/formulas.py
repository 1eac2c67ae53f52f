"""Keeping a spreadsheet from running a CSV cell as a formula.

A cell that begins with `=`, `+`, `-` or `@` gets an apostrophe in front, unless it is a number, a
handle such as `@alice`, or the sign alone. A cell that already looks guarded gets one more, so that
taking one off always gives back what was typed.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.tables.columns import matches, text_bytes

_RISKY = r"^'*(\s*[=+@-]|[\t\r])"
_HARMLESS = r"^([-+]|[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|@\w+)$"


def guarded(cells: pa.Array) -> pa.Array:
    data, bounds = text_bytes(cells)
    if not np.isin(data[bounds[:-1][np.diff(bounds) > 0]], list(b"'=+-@ \t\r\n\f"), kind="table").any():
        return cells
    risky = matches(cells, _RISKY) & ~matches(cells, _HARMLESS)
    return pc.if_else(risky, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)


def unguarded(cells: pa.Array) -> pa.Array:
    if not pc.starts_with(cells, "'").true_count:
        return cells
    bare = pc.utf8_slice_codeunits(cells, 1)
    was_guarded = matches(cells, "^'") & matches(bare, _RISKY) & ~matches(bare, _HARMLESS)
    return pc.if_else(was_guarded, bare, cells)
