"""What the page may ask of a session. Each change is answered with the new state."""

import json
from collections.abc import Callable, Sequence
from inspect import signature
from typing import Any

from fewnode.core.errors import InputError
from fewnode.labelling.cards import Json, card
from fewnode.labelling.lists import doubts, history, search, sure
from fewnode.labelling.session import Session
from fewnode.labelling.views import places, scatter, state

# A page's request for news is held this long. Then the label file is looked at again.
SECONDS_HELD = 1.0
# The type of each field of a request. A list stands for a list of its one type.
_SETTINGS = {"kind": str, "find": str | None, "multi_label": bool, "only_checks": bool}
_FIELDS: dict[str, Any] = {
    **dict.fromkeys(("row", "start", "after"), int),
    **dict.fromkeys(("query", "name", "to", "how"), str),
    "rows": [int],
    "unticked": [int],
    "classes": [str],
    **_SETTINGS,
}


def perform(session: Session, name: str, body: bytes) -> Any:
    """Call the action `name` with the fields of the JSON object `body`."""
    try:
        fields = {field: _checked(value, _FIELDS[field]) for field, value in json.loads(body).items()}
        signature(_ACTIONS[name]).bind(session, **fields)
    except (KeyError, ValueError, TypeError, AttributeError):
        raise InputError("The page sent a request that the server does not know. Reload it.") from None
    return _ACTIONS[name](session, **fields)


def news(session: Session, after: int) -> Json | None:
    session.wait(after, SECONDS_HELD)
    return state(session) if session.version > after else None


def answer(
    session: Session, rows: list[int], classes: list[str], how: str = "answer", unticked: Sequence[int] = ()
) -> Json:
    with session.changed:
        session.answer(rows, classes, how if how in ("grid", "review") else "answer", unticked)
        return state(session)


def undo(session: Session) -> Json:
    """`undone` tells one row from several, and names the one."""
    with session.changed:
        return {"undone": session.undo()[:2], **state(session)}


def configure(session: Session, **settings: Any) -> Json:
    session.configure(**{name: value for name, value in settings.items() if name in _SETTINGS})
    return state(session)


def add_class(session: Session, name: str) -> Json:
    with session.changing() as book:
        name = book.add_class(name)
    return {"named": name, **state(session)}


def rename_class(session: Session, name: str, to: str) -> Json:
    with session.changing() as book:
        book.rename_class(name, to)
    return state(session)


def remove_class(session: Session, name: str) -> Json:
    with session.changing() as book:
        book.remove_class(name)
    return state(session)


def _checked(value: Any, kind: Any) -> Any:
    if isinstance(kind, list):
        return [_checked(each, kind[0]) for each in _checked(value, list)]
    if not isinstance(value, kind):
        raise TypeError
    return value


_LOOKS = (news, card, scatter, places, search, sure, doubts, history)
_CHANGES = (answer, undo, configure, add_class, rename_class, remove_class)
_ACTIONS: dict[str, Callable[..., Any]] = {action.__name__: action for action in (*_LOOKS, *_CHANGES)}
