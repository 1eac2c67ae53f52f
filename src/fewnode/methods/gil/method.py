"""GIL behind the method contract."""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from fewnode.core.labels import Task
from fewnode.methods.base import Method
from fewnode.methods.contract import Abilities, Inputs, State, prefixed, section
from fewnode.methods.gil.batches import Known
from fewnode.methods.gil.encoding import Encoding
from fewnode.methods.gil.inference import Fit
from fewnode.methods.gil.network import Network
from fewnode.methods.gil.settings import Settings
from fewnode.methods.gil.training import Trainer

WEIGHTS = "weights"


@dataclass(frozen=True, kw_only=True)
class GIL(Settings, Method[Encoding, Fit]):
    """Graph Inference Learning (Xu et al., ICLR 2020): learn to infer a node's class from labelled nodes.

    The score of class c for node j is φ_r(F Σ_i w_ij f_e(i), f_e(j)), summed over the class's
    reference nodes i ≠ j (equations 2 to 4). f_e is Chebyshev convolutions with pooling,
    w_ij = φ_w([P, P^2, ..., P^dp] at (i, j)) with P = D^-1 E, and F = 1 / Σ_i w_ij. After
    pretraining, the weights are meta-optimised from training to validation nodes (equations 6 and 7).

    `preset="paper"` is the paper's network and schedule. The default diffuses the features first,
    has one layer, compares a query with its references, and also learns from its own confident
    predictions. docs/gil.md lists every setting and departure.
    """

    abilities = Abilities(uses_candidates=True, trains_on_validation=True, savable=True)
    tiny_settings: ClassVar = {"width": 16, "pretrain_steps": 10, "meta_steps": 6}

    def encode(self, inputs: Inputs) -> Encoding:
        return Encoding.of(inputs, self, self.seed)

    def adapt(self, encoding: Encoding, task: Task) -> Fit:
        trainer = Trainer.of(Network(self), encoding, task, self.seed)
        trainer.pretrain()
        for _ in trainer.meta_train():
            pass
        return Fit.of(Network(self), encoding, trainer.known, trainer.final_update())

    def score(self, encoding: Encoding, fit: Fit, rows: Tensor) -> Tensor:
        return fit.probabilities[rows]

    def embed(self, encoding: Encoding, fit: Fit | None, rows: Tensor) -> Tensor | None:
        return None if fit is None else fit.embed(Network(self), encoding, rows.cpu().numpy())

    def influence(self, encoding: Encoding, fit: Fit, rows: Tensor) -> Tensor | None:
        return fit.influence(Network(self), encoding, rows) if self.relation else None

    def state(self, encoding: Encoding, fit: Fit | None) -> State:
        weights = {} if fit is None else fit.weights
        return encoding.state | prefixed(WEIGHTS, weights)

    def restore(self, inputs: Inputs, state: State) -> Encoding:
        estimated = {key: value for key, value in state.items() if not key.startswith(f"{WEIGHTS}.")}
        return Encoding.of(inputs, self, self.seed, estimated)

    def restore_fit(self, encoding: Encoding, task: Task, state: State) -> Fit:
        operators = encoding.operators
        weights = {name: value.to(operators.device) for name, value in section(state, WEIGHTS).items()}
        return Fit.of(Network(self), encoding, Known.of(task, operators.keys, self, self.seed), weights)
