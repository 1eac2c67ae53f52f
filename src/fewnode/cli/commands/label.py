from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from fewnode.cli.commands.suggest import KindToLabel
from fewnode.cli.console import note
from fewnode.cli.graph_options import GraphOptions
from fewnode.cli.label_options import CandidateOptions, ClassOptions, LabelOptions
from fewnode.cli.method_options import MethodOptions, Model
from fewnode.cli.options import LABELS, OUTPUT, option


def label(
    source: GraphOptions,
    given: LabelOptions,
    declared: ClassOptions,
    scope: CandidateOptions,
    choice: MethodOptions,
    kind: KindToLabel = None,
    find: Annotated[
        str | None, option(LABELS, "CLASS", "Ask first about the nodes most like this class.")
    ] = None,
    port: Annotated[
        int, option(OUTPUT, "N", "The page's port. Default: any free one.", min=0, max=65_535)
    ] = 0,
    browser: Annotated[
        bool, option(OUTPUT, "", "Open the page in a browser.", "--browser/--no-browser")
    ] = True,
    model: Model = None,
) -> None:
    """Label nodes in a page that learns from each answer, and measures when to stop.

    The answers go to the last --labels file, by default answers.csv. The same command resumes.

    Example: fewnode label edges.csv --nodes nodes.csv --labels answers.csv
    """
    import threading
    import webbrowser

    from fewnode.io.write import check_outputs
    from fewnode.labelling.answer_file import AnswerFile
    from fewnode.labelling.server import Server
    from fewnode.labelling.start import start_session

    *earlier, last = given.labels or ["answers.csv"]
    path = Path(last).expanduser()
    check_outputs([path], [*source.paths, *earlier, *declared.paths, scope.candidates])
    saved = choice.open(model)
    method, source = saved or choice.make(), source.following(saved)
    with ExitStack() as stack:
        server = stack.enter_context(closing(Server(port)))
        graph = source.read()
        labels = replace(given, labels=earlier).read(source, graph)
        graph = graph.named_like(labels)
        session = start_session(
            AnswerFile(path, graph, given.class_column, given.keep_spelling),
            labels,
            multi_label=given.multi_label,
            dialect=source.side_dialect,
            candidates=scope.read(source, graph),
            kind=kind,
            find=find,
            method=method,
            text_model=choice.text_model,
            **declared.read(),
        )
        stack.callback(session.close)
        note(f"Each answer is saved in {path} at once. Stop with Ctrl+C. The page is at", "bold")
        print(server.address, flush=True)
        if browser:
            # A browser in the terminal would block until it is closed.
            threading.Thread(target=webbrowser.open, args=[server.address], daemon=True).start()
        with suppress(KeyboardInterrupt):
            server.run(session, source.meaning)
    note(f"\nThe answers are in {path}. Any command takes it as --labels.")
