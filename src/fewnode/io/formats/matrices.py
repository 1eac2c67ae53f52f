"""Feature matrices saved by NumPy or SciPy. Nothing is unpickled."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from fewnode.core.errors import InputError, some
from fewnode.io.source import Source
from fewnode.tables.matrices import FeatureMatrix

_READ_ONLY_BYTES = 2**28


def read_matrix(source: Source) -> FeatureMatrix:
    return FeatureMatrix.of(open_matrix(source), source.name)


def open_matrix(source: Source) -> Any:
    """As it was saved. A .npy file is mapped, not read."""
    start = source.start(256)
    if start.startswith(b"PK"):
        source.check_archive()
    elif not start.startswith(b"\x93NUMPY"):
        raise InputError(
            f"{source.name} is not a .npy or .npz matrix (`features=`). Save it with numpy.save or "
            "scipy.sparse.save_npz, or give a table of features as `nodes=`."
        )
    what = "a matrix of plain numbers (pickled objects are never opened)"
    with source.parsing(what, KeyError, TypeError, NotImplementedError), source.open() as file:
        if start.startswith(b"PK"):
            matrix = _from_archive(file, source.name)
        elif source.content is None:
            # The file stays as it is either way. Only pages that cannot have changed can be given back.
            matrix = np.load(source.path, mmap_mode="r" if source.size > _READ_ONLY_BYTES else "c")
        else:
            matrix = np.load(file)
    return matrix


def _from_archive(file: Any, owner: str) -> Any:
    archive = np.load(file)
    if "format" not in archive.files:
        if len(archive.files) != 1:
            raise InputError(
                f"{owner} holds the arrays {some(archive.files)}. Save the features alone, with numpy.save."
            )
        return archive[archive.files[0]]
    file.seek(0)
    matrix = sp.load_npz(file)
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix
