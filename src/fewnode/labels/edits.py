"""What a person has typed into a table that fewnode wrote."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.errors import InputError, some
from fewnode.core.prediction import Status
from fewnode.io.outputs import COLUMNS, edited_rows, has_check_digits, written_statuses
from fewnode.labels.sheets import as_typed
from fewnode.labels.spelling import spelling_key
from fewnode.tables.columns import TEXT, trimmed, usual_column
from fewnode.tables.numbers import read_numbers
from fewnode.tables.sheet import Sheet

# What `suggest` and `find` fill in, beside the nodes' own columns.
WRITTEN = (
    *("node", "kind", "guess", "confidence", "links", "linked to"),
    *("rank", "score", "reason", "explanation"),
)
# So few predictions of unknown origin are named in the summary, where the user sees each.
_MOST_NAMED = 5
_STATUSES = pa.array([status.name.lower() for status in Status], TEXT)


def predictions_in(sheet: Sheet) -> pa.Table | None:
    """The sheet with `node`, `label`, `confidence` and `status` under those names, if it is an output.

    Check digits stand in for statuses that were deleted.
    """
    names = {name: usual_column(sheet.names, [name]) for name in COLUMNS}
    if names["status"] is None and names["confidence"] is None:
        return None
    columns = {name: as_typed(sheet, name) for name in sheet.names if name not in names.values()}
    columns |= {
        key: as_typed(sheet, name) if name else pa.nulls(len(sheet.head), TEXT) for key, name in names.items()
    }
    status = pc.utf8_lower(trimmed(columns["status"]))
    columns["confidence"] = read_numbers(columns["confidence"], sheet.decimal).values
    results = pa.table(columns | {"status": status.fill_null("given")})
    if status.null_count and not pc.equal(status, "predicted").true_count:
        restored = pa.table(columns | {"status": pc.coalesce(status, written_statuses(results))})
        if has_check_digits(restored, strictly=True):
            return restored
    return results if pc.is_in(status, _STATUSES).true_count else None


def typed_rows(owner: str, results: pa.Table, filled: np.ndarray) -> tuple[np.ndarray, str]:
    """The rows whose label a person gave, and a remark. A row that was left without one counts too."""
    predicted = pc.equal(results["status"], "predicted").to_numpy() & filled
    if not predicted.any():
        return filled, ""
    if has_check_digits(results):
        edited = predicted & edited_rows(results)
        remark = f"{edited.sum():,} of them edited; skipped {(predicted & ~edited).sum():,} predictions"
        return filled & (edited | ~predicted), remark
    if predicted.sum() <= _MOST_NAMED:
        skipped = some(results["node"].filter(predicted).to_pylist(), _MOST_NAMED)
        return filled & ~predicted, f"skipped {skipped}, whose status is 'predicted' and not 'given'"
    chances = results["confidence"].to_numpy()
    # Whoever has changed the status of some prediction is marking their corrections.
    if np.isfinite(chances[predicted]).any() and not (chances[filled & ~predicted] < 1).any():
        raise InputError(
            f"{owner} cannot show which labels were corrected, since its confidences are not as fewnode "
            "writes them, with nine decimals. Set the status of each corrected row to 'given', or delete "
            "the other predictions."
        )
    return filled & ~predicted, "skipped all with the status 'predicted'; set it to 'given' on an edited row"


def refuse_stray_labels(sheet: Sheet, node_columns: Collection[str], known: Collection[str]) -> None:
    """Classes in a column that was added to an output may be corrections, or the truth to compare with."""
    written = [usual_column(sheet.names, [name]) for name in ("label", "guess")]
    if "node" not in sheet.names or "confidence" not in sheet.names or written[0] is None:
        return
    classes = {*known, *(key for name in written if name for key in _keys(sheet, name))}
    for name in sheet.names:
        if name in (*COLUMNS, *WRITTEN, *written) or name.removesuffix(" of node") in node_columns:
            continue
        keys = _keys(sheet, name)
        if not name.startswith("p(") and 2 * len(keys & classes) >= len(keys) > 0:
            raise InputError(
                f"{sheet.name} has classes in the column {name!r}, beside {written[0]!r}. "
                "Name the one to read with `class_column=`."
            )


def _keys(sheet: Sheet, name: str) -> set[str]:
    return set(map(spelling_key, trimmed(sheet.head[name]).drop_null().unique().to_pylist()))
