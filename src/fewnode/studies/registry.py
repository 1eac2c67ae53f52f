"""Studies by name. A module is imported only when its study is run."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from importlib import import_module
from typing import TYPE_CHECKING

from fewnode.core.errors import InputError

if TYPE_CHECKING:
    from fewnode.studies.lab import Lab
    from fewnode.studies.page import Part

# Each name has its function, as module:name, and its title.
STUDIES = {
    "leaderboard": ("leaderboard:leaderboard", "Every method on the same few labels"),
    "costs": ("costs:costs", "The CPU time of every method on Cora"),
    "contrastive": ("contrastive_check:public_split", "The contrastive baselines on the public splits"),
    "vnt-table-1": ("vnt.comparison:table_1", "VNT and its rivals on episodes (Table 1)"),
    "vnt-prompts": ("vnt.controls:prompts", "VNT: the prompts' gain over frozen controls"),
    "vnt-evolution": ("vnt.controls:evolution", "VNT: the gain of prompt evolution"),
    "vnt-few-labels": ("vnt.controls:few_labels", "VNT and its controls on the suite"),
    "vnt-table-2": ("vnt.tables:table_2", "VNT, Table 2: the ablation"),
    "vnt-grid": ("vnt.grid:ablation", "VNT: prompts and GPPE by width, depth and position"),
    "vnt-table-6": ("vnt.tables:table_6", "VNT, Table 6: prototype starts and the ensemble"),
    "vnt-clusters": ("vnt.embeddings:clusters", "VNT, Tables 3 and 7 and Figure 2: NMI, ARI and t-SNE"),
    "vnt-virtual-nodes": ("vnt.embeddings:virtual_nodes", "VNT, Figure 3 and Table 4: the virtual nodes"),
    "vnt-figure-4": ("vnt.figures:transfer", "VNT, Figure 4: prompt transfer"),
    "vnt-figure-5": ("vnt.figures:source_tasks", "VNT, Figure 5: the number of source tasks"),
    "vnt-figure-6": ("vnt.grid:scale", "VNT, Figure 6: width and depth"),
    "vnt-figure-7": ("vnt.figures:alpha", "VNT, Figure 7: the number of virtual nodes"),
    "gil-table-2": ("gil.comparison:table_2", "GIL and its rivals on the public splits (Table 2)"),
    "gil-public-split": ("gil.tables:public_split", "GIL: both presets on the public splits"),
    "gil-table-3": ("gil.tables:table_3", "GIL, Table 3: meta-optimisation, layers and pooling"),
    "gil-modules": ("gil.tables:modules", "GIL: the module analysis"),
    "gil-steps": ("gil.figures:by_steps", "GIL: accuracy by steps from the nearest label"),
    "gil-label-rates": ("gil.figures:label_rates", "GIL: accuracy by label rate"),
    "gil-iterations": ("gil.figures:by_iteration", "GIL: validation error by iteration"),
}


def study_function(name: str) -> "Callable[[Lab], Iterable[Part]]":
    module, _, attribute = STUDIES[name][0].partition(":")
    return getattr(import_module(f"fewnode.studies.{module}"), attribute)


def matching_studies(name: str) -> list[str]:
    """The study of that name, those of a family such as `vnt`, or `all`."""
    found = [name] if name in STUDIES else [key for key in STUDIES if name in ("all", key.split("-")[0])]
    if not found:
        near = get_close_matches(name.lower(), STUDIES, n=1)
        hint = f"Did you mean {near[0]!r}? " if near else ""
        raise InputError(f"There is no study {name!r}. {hint}`fewnode reproduce` lists them.")
    return found
