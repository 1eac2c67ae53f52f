"""`fewnode benchmark`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from fewnode.cli.comparing import (
    RUNNING,
    Cache,
    MethodSettings,
    RayAddress,
    comma_list,
    exit_on,
    make_methods,
    resuming,
)
from fewnode.cli.console import notes, table
from fewnode.cli.options import METHOD, OUTPUT, Device, option
from fewnode.core.errors import InputError

if TYPE_CHECKING:
    from fewnode.evaluation import Protocol

DRAWS, EPISODES, PUBLIC = "Draws", "Episodes", "Public split"
USUAL_SPLITS = 5


@dataclass(frozen=True)
class DrawOptions:
    """The options of all three settings. Those that were not given are None, and keep their defaults."""

    shots: Annotated[str | None, option(DRAWS, "K,...", "Labels a class (default: 5; in episodes 1).")] = None
    repeats: Annotated[int | None, option(DRAWS, "N", "Draws or seeds, outside episodes (10).")] = None
    seed: Annotated[int | None, option(DRAWS, "N", "Of the draws, the same for every method (0).")] = None
    replay: Annotated[Path | None, option(DRAWS, "FILE", "Use the draws of --save-draws.")] = None
    ways: Annotated[int | None, option(EPISODES, "N", "Run episodes of N classes.")] = None
    queries: Annotated[int | None, option(EPISODES, "R", "Queries a class (10).")] = None
    episodes: Annotated[int | None, option(EPISODES, "N", "Episodes in all (500).")] = None
    joint: Annotated[
        bool | None, option(EPISODES, "", "Judge the queries jointly, not alone.", "--joint")
    ] = None
    skewed: Annotated[bool | None, option(EPISODES, "", "Unequal queries a class.", "--skewed")] = None
    class_sets: Annotated[int | None, option(EPISODES, "N", "The most sets of classes to cover (100).")] = (
        None
    )
    splits: Annotated[
        int | None, option(EPISODES, "N", "Splits into base, validation and novel classes (5, if needed).")
    ] = None
    class_split: Annotated[str | None, option(EPISODES, "B,V,N", "The number of classes of each kind.")] = (
        None
    )
    source_tasks: Annotated[int | None, option(EPISODES, "M", "Base labels of M episodes, not all.")] = None
    min_class_size: Annotated[int | None, option(EPISODES, "N", "Leave out smaller classes (15).")] = None
    public_split: Annotated[bool | None, option(PUBLIC, "", "Use the published split.", "--public-split")] = (
        None
    )
    random_splits: Annotated[
        bool | None, option(PUBLIC, "", "Use random splits of the same sizes.", "--random-splits")
    ] = None
    validation: Annotated[
        str | None, option(PUBLIC, "USE", "Its labels: stop (default), train (all methods do) or none.")
    ] = None

    def protocols(self, needs_base_labels: bool) -> "list[Protocol]":
        from fewnode.evaluation import Episodes, FewLabels, PublicSplit, read_draws

        given = {name: value for name, value in asdict(self).items() if value is not None}
        if self.replay is not None:
            _refuse(given.keys() - {"replay"}, "--replay, whose file fixes the draws")
            return list(read_draws(self.replay))
        kind: Any = FewLabels
        setting = "few labels; add --ways for episodes, or --public-split"
        if self.ways is not None:
            kind, setting = Episodes, "episodes (--ways)"
            if needs_base_labels or self.source_tasks is not None or self.class_split:
                given.setdefault("splits", USUAL_SPLITS)
        elif self.public_split or self.random_splits:
            kind, setting = PublicSplit, "the public split or random splits"
            _refuse(
                {"public_split"} if self.public_split and self.random_splits else set(), "--random-splits"
            )
            given["random"] = given.pop("random_splits", None) or not given.pop("public_split")
        _refuse(given.keys() - kind.__dataclass_fields__.keys(), setting)
        if self.class_split:
            given["class_split"] = tuple(_numbers(self.class_split, "--class-split", "3,2,2", count=3))
        if self.shots is None:
            return [kind(**given)]
        return [kind(**given | {"shots": shots}) for shots in _numbers(self.shots, "--shots", "1,5")]


def benchmark(
    datasets: Annotated[
        list[str], Argument(metavar="DATASET...", help="See `fewnode datasets`; 'suite' is fifteen of them.")
    ],
    draws: DrawOptions,
    methods: Annotated[
        str, option(METHOD, "NAME,...", "The others are compared with the first (default: auto).")
    ] = "auto",
    settings: MethodSettings = None,
    device: Device = "auto",
    out: Annotated[
        Path | None, option(OUTPUT, "FILE", "Results as .json or .csv. An interrupted run then resumes.")
    ] = None,
    save_draws: Annotated[Path | None, option(OUTPUT, "FILE", "Write the draws as JSON.")] = None,
    cache: Cache = None,
    prepare_once: Annotated[
        bool, option(RUNNING, "", "Repeats of a split share one preparation.", "--prepare-once")
    ] = False,
    ray_address: RayAddress = None,
) -> None:
    """Compare methods on public graphs, on the same draws: few labels, episodes or the public split."""
    from fewnode import evaluation
    from fewnode.datasets import SUITE, load_dataset
    from fewnode.datasets.catalogue import canonical_name
    from fewnode.evaluation.records import check_destination
    from fewnode.io.write import check_outputs

    check_destination(out)
    check_outputs([out, save_draws], [draws.replay])
    named = make_methods(methods, settings, device=device)
    protocols = draws.protocols(any(method.abilities.uses_base_labels for method in named.values()))
    names = [SUITE if name == "suite" else [canonical_name(name)] for name in comma_list(*datasets)]
    loaded = [load_dataset(name) for name in dict.fromkeys(name for group in names for name in group)]
    if save_draws is not None:
        evaluation.write_draws(save_draws, loaded, protocols)
    with resuming(cache, out) as folder:
        results = evaluation.benchmark(
            loaded, named, protocols, cache=folder, prepare_once=prepare_once, ray_address=ray_address
        )
        for title, header, rows in results.tables():
            table(header, rows, title=title)
            print()
        if out is not None:
            results.save(out)
    notes([*results.notes, "Scores are in percent, ± half the 95% interval; differences are paired."])
    exit_on(results.failures)


def _refuse(names: set[str], setting: str) -> None:
    if names:
        flags = ", ".join(f"--{name.replace('_', '-')}" for name in sorted(names))
        raise InputError(f"{flags} cannot go with {setting}.")


def _numbers(text: str, flag: str, example: str, count: int | None = None) -> list[int]:
    parts = [part.strip() for part in text.split(",")]
    if not all(part.isdecimal() for part in parts) or count not in (None, len(parts)):
        raise InputError(f"{flag} takes whole numbers, as in {example}, not {text!r}.")
    return [int(part) for part in parts]
