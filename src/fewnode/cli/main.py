"""The `fewnode` command: registers the subcommands and turns failures into messages and exit codes."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from io import TextIOWrapper
from typing import Annotated

import typer

import fewnode
from fewnode.cli.console import note, notes
from fewnode.cli.flags import with_flags
from fewnode.cli.groups import with_groups
from fewnode.cli.progress import showing_progress
from fewnode.core.errors import InputError
from fewnode.core.progress import listener, spelling
from fewnode.io.database_address import put_aside

YOUR_GRAPH, RESEARCH = "Your own graph", "Compare methods"

# Each is the function of that name in the module of that name.
COMMANDS = {
    "demo": YOUR_GRAPH,
    "classify": YOUR_GRAPH,
    "label": YOUR_GRAPH,
    "find": YOUR_GRAPH,
    "suggest": YOUR_GRAPH,
    "score": YOUR_GRAPH,
    "prepare": YOUR_GRAPH,
    "predict": YOUR_GRAPH,
    "evaluate": YOUR_GRAPH,
    "benchmark": RESEARCH,
    "reproduce": RESEARCH,
    "methods": RESEARCH,
    "datasets": RESEARCH,
}


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"fewnode {fewnode.__version__}")
        raise typer.Exit


def _root(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option(
            "--version", metavar="", callback=_print_version, is_eager=True, help="Show the version."
        ),
    ] = False,
) -> None:
    """Classify the nodes of a graph from a handful of labels. Start with `fewnode demo`."""
    context.with_resource(showing_progress())
    context.call_on_close(partial(listener.reset, listener.set(notes)))
    context.call_on_close(partial(spelling.reset, spelling.set(with_flags)))
    # Here a full disk or a closed pipe is still reported as such.
    context.call_on_close(sys.stdout.flush)


def run(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit code."""
    # No message, of Typer or of fewnode, can then repeat a password.
    arguments = [put_aside(argument) for argument in arguments]
    app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["--help", "-h"]})
    app.callback()(_root)
    for name in [arguments[0]] if arguments and arguments[0] in COMMANDS else COMMANDS:
        command = getattr(import_module(f"fewnode.cli.commands.{name}"), name)
        app.command(name, rich_help_panel=COMMANDS[name])(with_groups(command))
    try:
        # Typer itself ends quietly on Ctrl-C and on a closed pipe.
        typer.main.get_command(app).main(list(arguments) or ["--help"], prog_name="fewnode")
    except SystemExit as done:
        return int(done.code or 0)
    except (InputError, OSError) as error:
        note(f"Error: {error}", "red")
        return 2
    return 0


def main() -> None:
    code = 1

    # Registered first, this runs after every other exit handler. It skips only the taking apart of
    # the loaded modules, which with PyTorch among them is a quarter of a small run.
    @atexit.register
    def leave() -> None:
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(code)

    # Importing PyTorch makes several hundred thousand objects that live to the end. At its default
    # threshold, the collector walks them again and again.
    gc.set_threshold(1_000_000)
    # Unwind when told to stop, so that no half-written file or worker is left behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Outputs are UTF-8 everywhere. A Windows code page could not hold every id and class.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    code = run(sys.argv[1:])
    sys.exit(code)
