"""Why a job cannot be divided."""

from fewnode.core.errors import InputError


class NeedsWholeGraph(InputError):
    """Divided, this job might not give what one process does. The argument says why, as half a sentence."""

    def __str__(self) -> str:
        return f"The job cannot be divided among the cluster's workers: {self.args[0]}."
