"""The options that choose a method, and those that keep the model."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from fewnode.cli.console import note
from fewnode.cli.graph_options import GraphOptions
from fewnode.cli.options import (
    LABELS,
    MAX_SEED,
    METHOD,
    OUTPUT,
    Device,
    Settings,
    TextModel,
    option,
    parse_settings,
)
from fewnode.core.errors import InputError

if TYPE_CHECKING:
    from fewnode.methods.base import Method
    from fewnode.methods.model import Fitted, Prepared
    from fewnode.storage import SavedModel

BaseLabels = Annotated[
    str | None, option(LABELS, "FILE", "Labels of other classes, which vnt-gppe learns from.")
]
Model = Annotated[Path | None, option(METHOD, "DIR", "Start from a saved model. GRAPH defaults to its own.")]


@dataclass(frozen=True)
class MethodOptions:
    method: Annotated[
        str | None, option(METHOD, "NAME", "auto (default), vnt, gil, or any of `fewnode methods`.")
    ] = None
    effort: Annotated[str | None, option(METHOD, "LEVEL", "'high' spends more time on accuracy.")] = None
    text_model: TextModel = None
    settings: Settings = None
    seed: Annotated[
        int | None,
        option(METHOD, "N", "The same seed gives the same result. Default 0.", min=0, max=MAX_SEED),
    ] = None
    device: Device = "auto"

    def make(self) -> "Method":
        from fewnode.methods.registry import make_method

        return make_method(self.method or "auto", **{"device": self.device, **self._given()})

    def open(self, folder: Path | None) -> "SavedModel | None":
        """A saved model, whose method and settings these options may repeat but not change."""
        if folder is None:
            return None
        from fewnode.storage import SavedModel

        saved = SavedModel.open(folder, self.device)
        if self.text_model is not None:
            raise InputError(f"The model {folder} encodes text as it did when made. Leave out --text-model.")
        own = {"method": saved.manifest["method"], **vars(saved.method)}
        for name, value in {"method": self.method, **self._given()}.items():
            if value is not None and value != own.get(name):
                raise InputError(
                    f"The model {folder} was made with {name}={own.get(name)!r}, not {value!r}. "
                    "Leave out that option, or make the model again with it."
                )
        return saved

    def _given(self) -> dict[str, Any]:
        named = {"effort": self.effort, "seed": self.seed}
        return {name: value for name, value in named.items() if value is not None} | parse_settings(
            self.settings
        )


@dataclass(frozen=True)
class SaveOptions:
    save: Annotated[Path | None, option(OUTPUT, "DIR", "Keep the model in this folder.")] = None
    without_graph: Annotated[
        bool, option(OUTPUT, "", "With --save: keep no copy of the edges and features.", "--without-graph")
    ] = False

    def check(self, method: "Method", has_labels: bool = True) -> None:
        if self.save is not None:
            from fewnode.storage import check_savable

            check_savable(method, self.save, has_labels)

    def write(self, model: "Prepared | Fitted", source: GraphOptions) -> None:
        if self.save is not None:
            from fewnode.storage import save

            save(model, self.save, keep_graph=not self.without_graph, read_with=source.meaning)
            copy = "" if self.without_graph else ", with a copy of the edges and features"
            note(f"Saved the model in {self.save}{copy}.")
