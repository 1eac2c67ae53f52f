"""`fewnode reproduce`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from fewnode.cli.comparing import RUNNING, Cache, RayAddress, comma_list, exit_on
from fewnode.cli.console import note, table
from fewnode.cli.options import METHOD, OUTPUT, Device, option


def reproduce(
    studies: Annotated[
        list[str] | None,
        Argument(metavar="[STUDY]...", help="A study, a family such as vnt, or all. With none, list them."),
    ] = None,
    out: Annotated[
        Path, option(OUTPUT, "DIR", "For the pages, and the cache that resumes a run (default: reproduced).")
    ] = Path("reproduced"),
    quick: Annotated[
        bool, option(RUNNING, "", "Only check that it runs, on a tiny graph.", "--quick")
    ] = False,
    datasets: Annotated[str | None, option(RUNNING, "NAME,...", "In place of the study's own.")] = None,
    methods: Annotated[
        str | None, option(METHOD, "NAME,...", "Run only these; others come from the cache.")
    ] = None,
    cached_only: Annotated[
        bool, option(RUNNING, "", "Run nothing; write what is cached.", "--cached-only")
    ] = False,
    cache: Cache = None,
    device: Device = "auto",
    ray_address: RayAddress = None,
) -> None:
    """Rerun a table or figure of the papers, with the published values beside ours."""
    from fewnode.studies.registry import STUDIES

    if not studies:
        table(["study", "what it shows"], ((name, title) for name, (_, title) in STUDIES.items()))
        return
    from fewnode.studies import run

    done = run.reproduce(
        comma_list(*studies),
        out,
        quick=quick,
        datasets=comma_list(datasets),
        methods=comma_list(methods),
        cache=cache,
        cached_only=cached_only,
        device=device,
        ray_address=ray_address,
    )
    for page in done.pages:
        print(page.read_text(encoding="utf-8"))
        note(f"Wrote {page}")
    exit_on(done.failures)
