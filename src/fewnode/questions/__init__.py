"""The questions that users ask, each answered with any method's `fit_many`."""

from fewnode.core.labels import Task
from fewnode.methods.model import Fitted, Prepared
from fewnode.questions.ranking import Ranking, find, hide_markers, refuse_markers

__all__ = ["Ranking", "answer", "find", "hide_markers", "refuse_markers"]


def answer(prepared: Prepared, task: Task) -> Fitted:
    """Fit any task. The result's `fit` is None where it rests on several fits of the method."""
    if task.labels.multi_label and len(task.labels):
        from fewnode.questions.multi_label import fit_multi_label

        return fit_multi_label(prepared, task)
    if task.descriptions is not None:
        from fewnode.questions.names import fit_names

        return fit_names(prepared, task)
    return prepared.fit_many([task])[0]
