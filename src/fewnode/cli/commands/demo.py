import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from fewnode.cli.commands.classify import classify
from fewnode.cli.console import note
from fewnode.cli.graph_options import GraphOptions
from fewnode.cli.label_options import CandidateOptions, ClassOptions, LabelOptions
from fewnode.cli.method_options import MethodOptions, SaveOptions
from fewnode.cli.options import Seed
from fewnode.cli.results import ResultOptions
from fewnode.core.errors import InputError


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="Where to leave the files.")] = Path("fewnode-demo"),
    seed: Seed = 0,
) -> None:
    """Sort a generated shop's products into departments. Downloads nothing."""
    from fewnode.datasets.shop import generate_shop
    from fewnode.report.scorecard import score

    shop = generate_shop(seed=seed)
    texts = {
        out / f"{name}.csv": frame.to_csv(index=False, lineterminator="\n")
        for name, frame in vars(shop).items()
    }
    _write_unless_edited({path: text.encode() for path, text in texts.items()})
    edges, nodes, labels, truth = texts
    predictions, report = out / "predictions.csv", out / "report.html"

    sizes = ", ".join(f"{count:,} {kind}s" for kind, count in shop.nodes.type.value_counts().items())
    note(f"A generated shop: {sizes}. {len(shop.labels)} products are labelled.", "bold")
    inputs = [edges, "--nodes", nodes, "--labels", labels]
    note(f"{_command('classify', *inputs, '--out', predictions, '--report', report)}\n", "cyan")
    classify(
        GraphOptions([str(edges)], [str(nodes)]),
        LabelOptions([str(labels)]),
        ClassOptions(),
        CandidateOptions(),
        ResultOptions(predictions, report),
        SaveOptions(),
        MethodOptions(),
    )
    note(f"\n{_command('score', predictions, truth)}", "cyan")
    print(f"{score(predictions, truth)}, against the hidden truth.", flush=True)
    note(f"\nOpen {report} in a browser. The CSV files in {out} are a template for your own.")
    note("To label more products in a browser, and watch the classes follow:")
    note(_command("label", *inputs, "--labels", out / "answers.csv"), "cyan")


def _command(*words: object) -> str:
    return f"$ fewnode {shlex.join(map(str, words))}"


def _write_unless_edited(files: dict[Path, bytes]) -> None:
    """The files are a template, so one that differs may hold someone's own data."""
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(
                f"{path} is not this demo's file, so it is left as it is. Give --out a new folder."
            )
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
