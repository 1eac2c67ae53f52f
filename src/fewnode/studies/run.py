"""Run studies and write their pages."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fewnode.core.errors import InputError
from fewnode.core.progress import track
from fewnode.ops.parallel import cluster
from fewnode.studies.lab import Lab
from fewnode.studies.page import write_page
from fewnode.studies.registry import STUDIES, matching_studies, study_function

QUICK_WARNING = "**Quick mode: every data set is one tiny generated graph, and these figures mean nothing.**"


@dataclass(frozen=True)
class Reproduction:
    """The Markdown pages written, and the errors of any methods that failed on the way."""

    pages: list[Path]
    failures: list[str]


def reproduce(
    studies: str | Iterable[str],
    out: str | os.PathLike[str] = "reproduced",
    *,
    quick: bool = False,
    datasets: Sequence[str] = (),
    methods: Sequence[str] = (),
    cache: str | os.PathLike[str] | None = None,
    cached_only: bool = False,
    device: str = "auto",
    ray_address: str | None = None,
) -> Reproduction:
    """Write each study's page, tables and figures in `out`. A name may be a family, as `vnt`, or `all`.

    Every run is kept in `cache` (by default `out`/cache), so studies share their runs and resume.
    `datasets` replace a study's own. With `methods`, the others appear only if they are in the cache.
    Quick mode writes in `out`/quick, so that it never replaces a real result.
    """
    wanted = [studies] if isinstance(studies, str) else studies
    names = list(dict.fromkeys(name for each in wanted for name in matching_studies(each)))
    folder = Path(out) / "quick" if quick else Path(out)
    lab = Lab(Path(cache or folder / "cache"), quick, cached_only, datasets, methods, device)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}. Choose another.") from error
    pages = []
    with cluster(ray_address):
        for name in track(names, "Studies"):
            known = len(lab.failures)
            parts = [QUICK_WARNING] * quick + list(study_function(name)(lab))
            pages.append(write_page(folder, name, STUDIES[name][1], parts + lab.failures[known:]))
    return Reproduction(pages, lab.failures)
