"""The one error that users are meant to see."""

from collections.abc import Iterable
from itertools import islice


class InputError(ValueError):
    """Input that fewnode cannot use. The message says what, where, and how to mend it.

    A message or note names an option as Python spells it, in backticks: `id_column=` or `header=False`.
    The command line respells these as its flags.
    """


def some(values: Iterable[object], limit: int = 5) -> str:
    """Quote the first few values for a message."""
    first = [repr(value) for value in islice(values, limit + 1)]
    return ", ".join(first[:limit]) + (", ..." if len(first) > limit else "")
