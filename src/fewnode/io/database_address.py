"""The address of a database server, and how its password is kept out of everything but the driver."""

import re
from urllib.parse import quote, unquote

from fewnode.core.errors import InputError

# People paste passwords that hold `@`, `#` and `/`, so the password is whatever stands before a sound host.
_SERVER = re.compile(
    r"(?s)(?P<scheme>[A-Za-z][\w+:]+)://?(?:(?P<user>[^:/#]*?)(?::(?P<password>.*?))?@)??"
    r"(?P<place>(?:[\w.%-]*|\[[\w:.%]+\])(?::\d+)?(?:/[^?#@]*)?)(?:\?(?P<settings>[^#]*))?"
    r"(?:#(?P<part>(?![^\s@]*@).*))?"
)
ADDRESS = re.compile(r"[A-Za-z][\w+:]+:/")
_SECRET_SETTING = r"(?i)((?:password|pwd)\s*=\s*)([^&]*)"
_CONNECT_SECONDS = 10
# Whole addresses, by the forms that `put_aside` gave out for them.
_aside: dict[str, str] = {}


def put_aside(argument: str) -> str:
    """A command's argument without the password of an address in it, which only `login` finds again.

    An address that was given to the wrong option then leaks into no message or file name either.
    """
    if (found := re.search(r"(?is)(jdbc:)?postgres[\w+]*://.*", argument)) is None:
        return argument
    _aside[harmless := without_password(found[0])] = found[0]
    return argument[: found.start()] + harmless


def login(text: str) -> tuple[str, str, str, tuple[str, ...]]:
    """The server's title, what follows the #, the address for the driver, and the secrets in that."""
    found = _SERVER.fullmatch(_aside.get(text, text))
    if found is None or "postgres" not in found["scheme"].lower():
        raise InputError(
            f"Cannot read {without_password(text)}. Give a file, or an address such as "
            "postgresql://user:password@host:5432/database#table."
        )
    user, password = (unquote(found[key] or "") for key in ("user", "password"))
    settings = found["settings"] or ""
    account = f"{quote(user, safe='')}:{quote(password, safe='')}@" if user or password else ""
    address = f"postgresql://{account}{found['place']}?connect_timeout={_CONNECT_SECONDS}&{settings}"
    given = [password, *(secret for _, secret in re.findall(_SECRET_SETTING, settings))]
    secrets = tuple(form for secret in given if secret for form in (quote(secret, safe=""), secret))
    return _title(found), found["part"] or "", address.rstrip("&"), secrets


def without_password(text: str) -> str:
    if not ADDRESS.match(text):
        # A mistyped address, as with a space before it or no scheme.
        return re.sub(_SECRET_SETTING, r"\1***", re.sub(r"(?s):(?![/\\]).*@", ":***@", text))
    found = _SERVER.fullmatch(text)
    return (
        f"{text.partition(':')[0]}://***"
        if found is None
        else _title(found) + f"#{found['part']}" * bool(found["part"])
    )


def _title(found: re.Match[str]) -> str:
    return f"{found['scheme']}://{found['user'] + '@' if found['user'] else ''}{found['place']}"
