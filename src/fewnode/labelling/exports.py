"""The files that the page offers: the result, the report and the model."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from fewnode.core.errors import InputError
from fewnode.io.write import prediction_table, write_table
from fewnode.labelling.learner import Result
from fewnode.report.page import write_report
from fewnode.report.ranking import write_ranking_report
from fewnode.storage import save


def export(result: Result, name: str, read_with: Mapping[str, Any]) -> bytes:
    """The content of the file `name`. `read_with` are the options that the graph was read with."""
    with TemporaryDirectory() as folder:
        path = Path(folder) / Path(name).name
        if name in ("ranking.csv", "ranking.html"):
            _write_ranking(result, path)
        elif result.fitted is None or result.prediction is None:
            raise InputError("There is no result yet. Label nodes of at least two classes.")
        elif name == "classes.csv":
            write_table(prediction_table(result.prediction), path)
        elif name == "report.html":
            write_report(result.fitted, path, result.prediction)
        elif name == "model.zip":
            save(result.fitted, path.with_suffix(""), keep_encoding=False, read_with=read_with)
            shutil.make_archive(str(path.with_suffix("")), "zip", folder, path.stem)
        else:
            raise InputError(f"There is no file {name!r} to export.")
        return path.read_bytes()


def _write_ranking(result: Result, path: Path) -> None:
    if (ranking := result.ranking) is None:
        raise InputError("There is no ranking yet. Choose a class to find, and label a node of it.")
    if path.suffix == ".html":
        write_ranking_report(ranking, path)
    else:
        write_table(pa.Table.from_pandas(ranking.to_frame(), preserve_index=False), path)
