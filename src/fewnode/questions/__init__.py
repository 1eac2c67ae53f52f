"""The questions that users ask, each answered with any method's `fit_many`."""

from fewnode.core.labels import Task
from fewnode.methods.model import Fitted, Prepared


def answer(prepared: Prepared, task: Task) -> Fitted:
    return prepared.fit_many([task])[0]
