"""The class that every method extends."""

from dataclasses import dataclass

from fewnode.core.labels import LabelMapping, Labels
from fewnode.methods.contract import Encoding, Fit, Hooks
from fewnode.methods.model import Prepared
from fewnode.tables.graph import Graph


@dataclass(frozen=True, kw_only=True)
class Method(Hooks[Encoding, Fit]):
    """Settings as fields, and the `Hooks` that `prepare`, `fit` and `predict` are made of."""

    def prepare(
        self,
        graph: Graph,
        *,
        base_labels: LabelMapping | Labels | None = None,
        validation_labels: LabelMapping | Labels | None = None,
        ways: int | None = None,
        shots: int | None = None,
        text_model: str | None = None,
    ) -> Prepared:
        """Do all the work that needs no label of the task.

        `base_labels` and `validation_labels` are of other classes than the task's; `ways` and `shots`
        are the shape of the episodes that a method may cut from them.
        """
        return Prepared.build(self, graph, base_labels, validation_labels, ways, shots, text_model)
